"""The one loop behind `sweep` and `study`: plan the units, run those not done, gather results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from types import MappingProxyType
from typing import Any

import numpy as np

from fastelm._backend.activation import Activation, CustomActivation, canonical
from fastelm._backend.types import ClassWeight, Json
from fastelm._runtime.progress import progress_bar
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.grid import Grid, WeightScale, in_order, setting_text
from fastelm._sweep.result import SweepResult
from fastelm._sweep.unit import Outcome, Unit

Collector = Callable[[dict[Unit, Outcome]], None]
Advance = Callable[[Unit, float], None]  # hears of each share of a unit that is done
RunUnits = Callable[[Sequence[Unit], Mapping[str, Dataset], Collector, Advance], None]


def units_of(name: str, design: Design) -> list[Unit]:
    """A dataset's units. Names that are one function share theirs."""
    functions = dict.fromkeys(map(canonical, design.activations))
    every = product(range(design.n_repeats), design.weight_scales, functions)
    return [Unit(name, function, scale, repeat) for repeat, scale, function in every]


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
    at_one_scale = {
        f"{label} at weight_scale={setting_text(scale)}": reason
        for (label, scale), reason in result.failed_scales.items()
    }
    for label, reason in (result.failures | at_one_scale).items():
        message = f"{prefix}{label} failed and has no scores: {reason}"
        warnings.warn(message, stacklevel=stacklevel + 1)


def assemble(
    outcomes: Mapping[tuple[str, WeightScale], Sequence[Outcome]],
    metrics: Sequence[str],
    settings: Json,
    constant_scores: np.ndarray,
    splits: Sequence[Sequence[Split]],
    functions: Mapping[str, Activation] = MappingProxyType({}),
    class_weight: ClassWeight | list[tuple[object, float]] = None,
    **sizes: Any,
) -> SweepResult:
    """The result of the outcomes of each label at each weight scale, one a repeat.

    A pair that is missing gets NaN. The other arguments are `Dataset.description`.
    """
    labels = tuple(dict.fromkeys(label for label, _ in outcomes))
    alphas, dropouts = (np.array(settings[name], float, ndmin=1) for name in ("alpha", "dropout"))
    scales = in_order(scale for _, scale in outcomes)
    grid = Grid(np.array(settings["n_hidden"]), alphas, scales, dropouts)
    n_scores = len(metrics) * (1 + settings["return_train_score"])
    of_unit = n_scores, len(grid.n_hidden), len(alphas), len(dropouts)
    scored = (
        each for repeats in outcomes.values() for each in repeats if not isinstance(each, str)
    )
    n_folds = next(
        (each.size // math.prod(of_unit) for each in scored), constant_scores.shape[-1] or 1
    )
    fits = settings["n_repeats"], n_folds
    scores, failed = np.full((n_scores, len(labels), *grid.shape, *fits), np.nan), {}
    for (label, scale), repeats in outcomes.items():
        # A mean over only the repeats that survived would flatter the activation.
        if reasons := [outcome for outcome in repeats if isinstance(outcome, str)]:
            failed[label, scale] = reasons[0]
        else:
            own = np.stack([np.reshape(each, (*of_unit, -1)) for each in repeats], axis=-2)
            scores[:, labels.index(label), :, :, scales.index(scale)] = own
    ran = {label for label, _ in outcomes.keys() - failed.keys()}
    shown = scores.reshape(n_scores, len(labels), *map(len, grid.axes.values()), *fits)
    held_out, training = np.split(shown, [len(metrics)])
    return SweepResult(
        activations=labels,
        n_hidden=grid.n_hidden,
        alphas=alphas,
        weight_scales=scales,
        dropouts=dropouts,
        scores=held_out[0],
        other_scores=dict(zip(metrics[1:], held_out[1:], strict=True)),
        train_metrics=dict(zip(metrics, training, strict=False)),
        constant_scores=constant_scores,
        failures={label: reason for (label, _), reason in failed.items() if label not in ran},
        failed_scales={pair: reason for pair, reason in failed.items() if pair[0] in ran},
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
    description, repeats = data.description(), range(design.n_repeats)
    return assemble(
        {
            (str(each), scale): [outcomes[Unit(name, canonical(each), scale, r)] for r in repeats]
            for each, scale in product(design.activations, design.weight_scales)
        },
        [metric.name for metric in data.metrics],
        design.settings() | description.pop("settings"),
        data.constant_scores,
        data.repeats,
        {str(each): each for each in design.activations if isinstance(each, CustomActivation)},
        **description,
    )
