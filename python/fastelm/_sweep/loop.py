"""The one loop behind `sweep` and `study`: plan the units, run those not done, gather results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from fastelm._backend.activation import Activation, CustomActivation, canonical
from fastelm._backend.types import ClassWeight, Json
from fastelm._runtime.progress import progress_bar
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.result import SweepResult
from fastelm._sweep.unit import Outcome, Unit

Collector = Callable[[dict[Unit, Outcome]], None]
Advance = Callable[[Unit, float], None]  # hears of each share of a unit that is done
RunUnits = Callable[[Sequence[Unit], Mapping[str, Dataset], Collector, Advance], None]


def units_of(name: str, design: Design) -> list[Unit]:
    """A dataset's units. Names that are one function share theirs."""
    functions = dict.fromkeys(map(canonical, design.activations))
    return [Unit(name, each, repeat) for repeat in range(design.n_repeats) for each in functions]


def run_sweeps(
    datasets: Mapping[str, Dataset],
    design: Design,
    runner: RunUnits,
    *,
    progress: bool,
    done: Mapping[Unit, Outcome] | None = None,
    commit: Collector | None = None,
) -> dict[str, SweepResult]:
    """Sweep each dataset. Units in `done` are not run again; new outcomes go to `commit`."""
    outcomes = dict(done or {})
    units = [unit for name in datasets for unit in units_of(name, design) if unit not in outcomes]
    if units:
        work = {name: data.unit_work() for name, data in datasets.items()}
        total = sum(work[unit.dataset] for unit in units)
        with progress_bar(total, units[0].dataset, progress) as move_bar:
            left = dict.fromkeys(units, 1.0)

            def advance(unit: Unit, share: float) -> None:
                left[unit] -= share
                move_bar(share * work[unit.dataset], unit.dataset)

            def collect(batch: dict[Unit, Outcome]) -> None:
                if commit is not None:
                    commit(batch)
                outcomes.update(batch)
                for unit in batch:
                    advance(unit, left[unit])

            runner(units, datasets, collect, advance)
    return {name: _gather(name, data, design, outcomes) for name, data in datasets.items()}


def warn_of_failures(result: SweepResult, prefix: str, stacklevel: int) -> None:
    for label, reason in result.failures.items():
        message = f"{prefix}{label} failed and has no scores: {reason}"
        warnings.warn(message, stacklevel=stacklevel + 1)


def assemble(
    outcomes: Mapping[str, Sequence[Outcome]],
    metrics: Sequence[str],
    settings: Json,
    constant_scores: np.ndarray,
    splits: Sequence[Sequence[Split]],
    functions: Mapping[str, Activation] = MappingProxyType({}),
    class_weight: ClassWeight | list[tuple[object, float]] = None,
    **sizes: Any,
) -> SweepResult:
    """The result of each label's outcomes, one a repeat. The rest is `Dataset.description`."""
    n_hidden, alphas = np.array(settings["n_hidden"]), np.array(settings["alpha"], float, ndmin=1)
    grid = len(metrics), len(n_hidden), len(alphas)
    scored = (
        each for repeats in outcomes.values() for each in repeats if not isinstance(each, str)
    )
    n_folds = next(
        (each.size // math.prod(grid) for each in scored), constant_scores.shape[-1] or 1
    )
    scores = np.full((grid[0], len(outcomes), *grid[1:], settings["n_repeats"], n_folds), np.nan)
    failures = {}
    for index, (label, repeats) in enumerate(outcomes.items()):
        # A mean over only the repeats that survived would flatter the activation.
        if reasons := [outcome for outcome in repeats if isinstance(outcome, str)]:
            failures[label] = reasons[0]
        else:
            scores[:, index] = np.stack([np.reshape(each, (*grid, -1)) for each in repeats], axis=3)
    first, *others = scores if len(alphas) > 1 else scores[:, :, :, 0]
    return SweepResult(
        activations=tuple(outcomes),
        n_hidden=n_hidden,
        alphas=alphas,
        scores=first,
        other_scores=dict(zip(metrics[1:], others, strict=True)),
        constant_scores=constant_scores,
        failures=failures,
        scoring=metrics[0],
        task=settings["task"],
        settings=settings,
        _splits=splits,
        _functions=dict(functions),
        _class_weight=dict(class_weight) if isinstance(class_weight, list) else class_weight,
        **sizes,
    )


def _gather(
    name: str, data: Dataset, design: Design, outcomes: Mapping[Unit, Outcome]
) -> SweepResult:
    description = data.description()
    return assemble(
        {
            str(each): [outcomes[Unit(name, canonical(each), r)] for r in range(design.n_repeats)]
            for each in design.activations
        },
        [metric.name for metric in data.metrics],
        design.settings() | description.pop("settings"),
        data.constant_scores,
        data.repeats,
        {str(each): each for each in design.activations if isinstance(each, CustomActivation)},
        **description,
    )
