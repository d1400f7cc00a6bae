"""Timing on a noisy machine.

A busy spell can last for seconds, so nothing is timed in one stretch. Calls take short turns, which
are spread over the whole run, and a gauge tells how busy the machine was beside each.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from fastelm._runtime.blas_threads import blas_libraries, set_counts

_SPINNING = 0.12  # about the seconds for which OpenBLAS's threads stay busy after a call
_GAUGE_ORDER, _GAUGE_PRODUCTS = 128, 16  # about a millisecond
_ENOUGH = 2.5  # seconds, after which a call has had its least turns, however few they were


class Budget(NamedTuple):
    seconds: float  # for all the turns together
    least_turns: int  # even if they take longer
    least_turn: float = 0.01  # seconds; a quicker call is repeated


class Timer:
    """The turns of one call."""

    def __init__(self, call: Callable[[], Any], budget: Budget) -> None:
        self._call, self._budget = call, budget
        self._spent = 0.0
        self.seconds: list[float] = []  # of each turn's quickest call

    def is_behind(self, progress: float) -> bool:
        """Whether it needs a turn now to have its least. `progress` runs from 0 to 1."""
        too_few = len(self.seconds) <= (self._budget.least_turns - 1) * progress
        return too_few and self._spent < _ENOUGH

    def is_due(self, progress: float) -> bool:
        after_next_turn = self._spent + self._spent / len(self.seconds)
        return self.is_behind(progress) or after_next_turn <= self._budget.seconds * progress

    def turn(self) -> Any:
        """Time one turn, and return the call's answer."""
        best, began = math.inf, time.perf_counter()
        while True:
            start = time.perf_counter()
            answer = self._call()
            end = time.perf_counter()
            best = min(best, end - start)
            if end - began >= self._budget.least_turn:
                self.seconds.append(best)
                self._spent += end - began
                return answer
            del answer  # or the next call would pay for freeing it

    def turn_on_pools(self, threads: int, pools: ThreadpoolController) -> Any:
        """The same for a call whose threads are those of BLAS or OpenMP, and no argument."""
        set_counts(dict.fromkeys(blas_libraries(), threads))
        with pools.limit(limits=threads, user_api="openmp"):
            answer = self.turn()
        set_counts(dict.fromkeys(blas_libraries(), 1))
        if threads > 1:
            time.sleep(_SPINNING)
            self._spent += _SPINNING
        return answer


def gauge(threads: int, workers: Executor) -> float:
    """The seconds of a fixed piece of work, on the slowest of that many threads at once."""
    together = threading.Barrier(threads)
    if threads == 1:
        return _fixed_work(together)
    try:
        tasks = [workers.submit(_fixed_work, together) for _ in range(threads)]
        return max(task.result() for task in tasks)
    finally:
        together.abort()  # after Ctrl-C, some would wait for ever


def _fixed_work(together: threading.Barrier) -> float:
    factors = np.ones((_GAUGE_ORDER, _GAUGE_ORDER))
    stack = np.broadcast_to(factors, (_GAUGE_PRODUCTS, *factors.shape))
    products = np.ones(stack.shape)
    together.wait()
    start = time.perf_counter()
    np.matmul(stack, factors, out=products)
    return time.perf_counter() - start
