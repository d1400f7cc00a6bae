"""The one loop behind `sweep` and `study`: plan the units, run those not done, gather results."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fastelm._arrays.activation import canonical
from fastelm._runtime.progress import progress_bar
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.result import SweepResult
from fastelm._sweep.unit import Outcome, Unit

Collector = Callable[[dict[Unit, Outcome]], None]
Runner = Callable[[Sequence[Unit], Mapping[str, Dataset], Collector], None]


def units_of(name: str, design: Design) -> list[Unit]:
    """A dataset's units. Names that are one function share theirs."""
    functions = dict.fromkeys(map(canonical, design.activations))
    return [Unit(name, each, repeat) for repeat in range(design.n_repeats) for each in functions]


def run_sweeps(
    datasets: Mapping[str, Dataset],
    design: Design,
    runner: Runner,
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
        with progress_bar(total, units[0].dataset, progress) as advance:

            def collect(batch: dict[Unit, Outcome]) -> None:
                if commit is not None:
                    commit(batch)
                outcomes.update(batch)
                for unit in batch:
                    advance(work[unit.dataset], unit.dataset)

            runner(units, datasets, collect)
    return {name: _gather(name, data, design, outcomes) for name, data in datasets.items()}


def warn_of_failures(result: SweepResult, prefix: str, stacklevel: int) -> None:
    for label, reason in result.failures.items():
        message = f"{prefix}{label} failed and has no scores: {reason}"
        warnings.warn(message, stacklevel=stacklevel + 1)


def _gather(
    name: str, data: Dataset, design: Design, outcomes: Mapping[Unit, Outcome]
) -> SweepResult:
    shape = len(design.activations), len(design.sizes), design.n_repeats, data.n_folds
    scores, failures = np.full(shape, np.nan), {}
    for index, activation in enumerate(design.activations):
        function = canonical(activation)
        repeats = [outcomes[Unit(name, function, repeat)] for repeat in range(design.n_repeats)]
        # A mean over only the repeats that survived would flatter the activation.
        if reasons := [outcome for outcome in repeats if isinstance(outcome, str)]:
            failures[str(activation)] = reasons[0]
        else:
            scores[index] = np.stack(repeats, axis=1)

    n_rows = len(data.X)
    n_test = np.concatenate([split.test_sizes for split in data.splits()])
    n_train = np.concatenate([len(split.fold_ids) - split.test_sizes for split in data.splits()])
    tested = (np.hstack([split.held_out(n_rows)[1] for split in splits]) for splits in data.repeats)
    return SweepResult(
        activations=tuple(map(str, design.activations)),
        n_hidden=design.sizes.copy(),
        scores=scores,
        failures=failures,
        scoring=data.metric.name,
        task=data.targets.task,
        n_rows=n_rows,
        n_features=data.X.shape[1],
        n_train=float(n_train.mean()),
        n_test=float(n_test.mean()),
        disjoint_folds=all(np.bincount(rows).max() == 1 for rows in tested),
        settings={
            **design.settings(),
            "task": data.targets.task,
            "scoring": data.metric.name,
            "n_groups": None if data.groups is None else int(data.groups.max()) + 1,
        },
    )
