"""Run units on this machine's cores."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fastelm._runtime.budget import Budget
from fastelm._runtime.resources import require_memory, resolve_threads
from fastelm._runtime.team import team
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.unit import Outcome, Unit, run_unit

_POLL_SECONDS = 0.1  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout


def require_unit_memory(data: Dataset) -> None:
    require_memory(
        data.unit_bytes(),
        f"a sweep of {len(data.X):,} rows and {data.targets.n_outputs:,} outputs up to "
        f"{data.design.sizes[-1]:,} neurons",
        "lower the largest n_hidden, or use fewer widths or rows",
    )


def run_on_threads(
    units: Sequence[Unit],
    datasets: Mapping[str, Dataset],
    collect: Callable[[dict[Unit, Outcome]], None],
    *,
    n_threads: int | None,
) -> None:
    """Run `units` in order, and pass their outcomes to `collect` on the calling thread.

    The core releases the GIL, so threads suffice. They take their own next unit, and outcomes are
    collected in batches, so a slow `collect` (a commit to disk) never keeps a core waiting.
    """
    waiting = deque(units)
    finished: queue.SimpleQueue[tuple[Unit, Outcome | BaseException]] = queue.SimpleQueue()
    needs = {name: data.unit_bytes() for name, data in datasets.items()}
    threads = resolve_threads(n_threads)
    n_workers = min(threads, len(units))
    # The pool cannot join a thread whose start Ctrl-C cut short, so none works before all exist.
    all_started = threading.Event()

    def work(budget: Budget) -> None:
        all_started.wait()
        while True:
            try:
                unit = waiting.popleft()
            except IndexError:
                return budget.donate(1)
            try:
                with budget.admit(needs[unit.dataset]) as members:
                    outcome = run_unit(unit, datasets[unit.dataset], members, budget.checkpoint)
            except BaseException as error:
                return finished.put((unit, error))
            finished.put((unit, outcome))

    with team(n_threads) as allowance, ThreadPoolExecutor(n_workers, "fastelm") as pool:
        budget = Budget(allowance)
        budget.donate(threads - n_workers)
        try:
            for _ in range(n_workers):
                pool.submit(work, budget)
            all_started.set()
            remaining = len(units)
            while remaining:
                batch = _drain(finished)
                remaining -= len(batch)
                outcomes = {u: o for u, o in batch.items() if not isinstance(o, BaseException)}
                if outcomes:
                    collect(outcomes)
                for result in batch.values():
                    if isinstance(result, BaseException):
                        raise result
        finally:
            budget.cancel()
            all_started.set()


def _drain(
    finished: queue.SimpleQueue[tuple[Unit, Outcome | BaseException]],
) -> dict[Unit, Outcome | BaseException]:
    batch = []
    with suppress(queue.Empty):
        batch.append(finished.get(timeout=_POLL_SECONDS))
        while True:
            batch.append(finished.get_nowait())
    return dict(batch)
