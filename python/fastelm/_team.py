"""One owner for the threads: the core's team computes, over a BLAS held to one thread."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from fastelm import _core
from fastelm._resources import resolve_threads


@cache
def blas_libraries() -> list[Any]:
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _RunningCalls:
    """The BLAS thread count is process-wide: the first call in saves it, the last out restores."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shares_cores: dict[_core.Team, bool] = {}
        self._saved: list[tuple[Any, int]] = []

    def enter(self, member: _core.Team, shares_cores: bool, blas_threads: int) -> None:
        with self._lock:
            if not self._saved:
                self._saved = [(library, library.get_num_threads()) for library in blas_libraries()]
            self._shares_cores[member] = shares_cores
            for library, _ in self._saved:
                library.set_num_threads(blas_threads if len(self._shares_cores) == 1 else 1)
            if len(self._shares_cores) > 1:
                self._divide_cores()

    def leave(self, member: _core.Team) -> None:
        with self._lock:
            self._shares_cores.pop(member, None)
            if self._shares_cores:
                self._divide_cores()
            else:
                self._restore()

    def forget_other_threads(self) -> None:
        """A forked child inherits their entries and perhaps their lock, but not the threads."""
        self._lock = threading.RLock()
        self._shares_cores.clear()
        self._restore()

    def _divide_cores(self) -> None:
        sharing = [member for member, shares in self._shares_cores.items() if shares]
        for member in sharing:
            member.threads = resolve_threads(None) // len(sharing)

    def _restore(self) -> None:
        for library, threads in self._saved:
            library.set_num_threads(threads)
        self._saved = []


_running = _RunningCalls()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.forget_other_threads)


@contextmanager
def team(n_threads: int | None, *, threaded_blas: bool = False) -> Iterator[_core.Team]:
    """The team that a call into the core takes.

    Concurrent calls with `n_threads=None` divide the cores between them. With `threaded_blas`,
    for work that is one LAPACK call, BLAS gets the threads instead while no other call runs.
    """
    threads = resolve_threads(n_threads)
    on_main_thread = threading.current_thread() is threading.main_thread()
    member = _core.Team(1 if threaded_blas else threads, on_main_thread)
    shares_cores = n_threads in (None, -1) and not threaded_blas
    try:
        _running.enter(member, shares_cores, threads if threaded_blas else 1)
        yield member
    finally:
        _running.leave(member)
