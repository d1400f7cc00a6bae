"""The one scheduler: it runs independent tasks side by side, within the cores and the memory."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from fastelm._core import Team
from fastelm._runtime.budget import Budget
from fastelm._runtime.resources import resolve_threads
from fastelm._runtime.team import team

Key = TypeVar("Key")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout


def run_tasks(
    needs: Mapping[Key, float],
    run: Callable[[Key, Team, Callable[[], None]], Result],
    collect: Callable[[dict[Key, Result]], None],
    n_threads: int | None,
) -> None:
    """Call `run(task, team, checkpoint)` for each task in order, and `collect` on this thread.

    `needs` gives the bytes that each task takes. The core releases the GIL, so threads suffice.
    They take their own next task, and results are collected in batches, so a slow `collect` (a
    commit to disk) never keeps a core waiting.
    """
    waiting = deque(needs)
    finished: queue.SimpleQueue[tuple[Key, Result | BaseException]] = queue.SimpleQueue()
    threads = resolve_threads(n_threads)
    n_workers = min(threads, len(needs))
    # The pool cannot join a thread whose start Ctrl-C cut short, so none works before all exist.
    all_started = threading.Event()

    def work(budget: Budget) -> None:
        all_started.wait()
        while True:
            try:
                task = waiting.popleft()
            except IndexError:
                return budget.donate(1)
            try:
                with budget.admit(needs[task]) as members:
                    outcome = run(task, members, budget.checkpoint)
            except BaseException as error:
                return finished.put((task, error))
            finished.put((task, outcome))

    with team(n_threads) as allowance, ThreadPoolExecutor(n_workers, "fastelm") as pool:
        budget = Budget(allowance)
        budget.donate(threads - n_workers)
        try:
            for _ in range(n_workers):
                pool.submit(work, budget)
            all_started.set()
            remaining = len(needs)
            while remaining:
                batch = _drain(finished)
                remaining -= len(batch)
                outcomes = {t: o for t, o in batch.items() if not isinstance(o, BaseException)}
                if outcomes:
                    collect(outcomes)
                for result in batch.values():
                    if isinstance(result, BaseException):
                        raise result
        finally:
            budget.cancel()
            all_started.set()


def _drain(finished: queue.SimpleQueue[tuple[Key, Result]]) -> dict[Key, Result]:
    batch = []
    with suppress(queue.Empty):
        batch.append(finished.get(timeout=_POLL_SECONDS))
        while True:
            batch.append(finished.get_nowait())
    return dict(batch)
