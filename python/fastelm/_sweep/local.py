"""Run units on this machine's cores."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from fastelm._runtime.resources import require_memory
from fastelm._runtime.tasks import run_tasks
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.unit import Outcome, Unit, run_unit


def require_unit_memory(data: Dataset, n_threads: int | None) -> None:
    require_memory(
        data.unit_bytes(n_threads),
        f"a sweep of {data.n_rows:,} rows and {data.targets.n_outputs:,} outputs up to "
        f"{data.design.sizes[-1]:,} neurons",
        "lower the largest n_hidden, or use fewer widths or rows",
    )


def run_on_threads(
    units: Sequence[Unit],
    datasets: Mapping[str, Dataset],
    collect: Callable[[dict[Unit, Outcome]], None],
    advance: Callable[[Unit, float], None],
    *,
    n_threads: int | None,
) -> None:
    needs = {name: data.unit_bytes(n_threads) for name, data in datasets.items()}
    run_tasks(
        {unit: needs[unit.dataset] for unit in units},
        lambda unit, team, checkpoint: run_unit(
            unit, datasets[unit.dataset], team, checkpoint, partial(advance, unit)
        ),
        collect,
        n_threads,
    )
