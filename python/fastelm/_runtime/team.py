"""One owner for the threads: the core's team computes, over a BLAS held to one thread."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from fastelm import _core
from fastelm._runtime.blas_threads import Counts, hold_to_one_thread, set_counts
from fastelm._runtime.resources import check_threads, require_room_for_a_thread, resolve_threads

# For small work that calls no BLAS, where setting up a team would take longer than the work.
ONE_THREAD = _core.Team(1, False)
_NO_TEAM = nullcontext(ONE_THREAD)
_SMALL_WORK = 1 << 21  # multiply-adds, which are done before other threads would have started


class _RunningCalls:
    """The first call in saves the process-wide BLAS thread counts, and the last out restores."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shares_cores: dict[_core.Team, bool] = {}
        self._saved: Counts = {}

    def enter(self, member: _core.Team, shares_cores: bool, own: Counts) -> None:
        """`own` gets this thread's old counts."""
        with self._lock:
            self._shares_cores[member] = shares_cores
            hold_to_one_thread(self._saved, own)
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
        set_counts(self._saved)
        self._saved = {}


_running = _RunningCalls()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.forget_other_threads)


@contextmanager
def team(n_threads: int | None) -> Iterator[_core.Team]:
    """The team that a call into the core takes.

    Concurrent calls with `n_threads=None` divide the cores between them.
    """
    threads = resolve_threads(n_threads)
    if threads == 1:  # more are granted only where there is room
        require_room_for_a_thread()
    on_main_thread = threading.get_ident() == threading.main_thread().ident
    member = _core.Team(threads, on_main_thread)
    own_counts: Counts = {}
    try:
        _running.enter(member, n_threads in (None, -1), own_counts)
        yield member
    finally:
        set_counts(own_counts)
        _running.leave(member)


def team_for(multiply_adds: int, n_threads: int | None) -> AbstractContextManager[_core.Team]:
    """The same for work that calls no BLAS, at no cost where that work is small."""
    if multiply_adds > _SMALL_WORK:
        return team(n_threads)
    check_threads(n_threads)
    return _NO_TEAM
