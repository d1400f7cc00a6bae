"""Threads and memory, shared between the tasks that run at once in a process."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastelm._core import Cancelled, Team
from fastelm._runtime.resources import MOST_THREADS, available_memory
from fastelm._runtime.team import team

_MEMORY_SHARE = 0.8  # of what is free: estimates are rough, and other programs grow too


class Budget:
    """Admits tasks while their memory fits, and hands idle threads to those that run.

    Each caller of `admit` brings one thread. While it waits for memory, and after `donate`, that
    thread enlarges the running teams, so they never add up to more than was brought. Nor do they
    pass the threads of `allowance`, which fall while other calls in the process share the cores.
    """

    def __init__(self, allowance: Team | None = None, memory_limit: float = math.inf) -> None:
        self._allowance = allowance
        self._memory_limit = memory_limit
        self._changed = threading.Condition()
        self._running: list[Team] = []
        self._idle_threads = 0
        self._free_bytes = 0.0
        self._cancelled = False

    @contextmanager
    def admit(self, n_bytes: float) -> Iterator[Team]:
        """Wait until `n_bytes` are free or nothing else runs, then yield a team."""
        with team(1) as members:
            with self._changed:
                while self._running and not self._has_room(n_bytes):
                    self.donate(1)
                    self._changed.wait()
                    self.donate(-1)
                self.checkpoint()
                if not self._running:
                    self._free_bytes = min(_MEMORY_SHARE * available_memory(), self._memory_limit)
                self._free_bytes -= n_bytes
                self._running.append(members)
                self._share_threads()
            try:
                yield members
            finally:
                with self._changed:
                    self._free_bytes += n_bytes
                    self._running.remove(members)
                    self._share_threads()
                    self._changed.notify_all()

    def donate(self, n_threads: int) -> None:
        """Give the running teams threads that have no task of their own."""
        with self._changed:
            self._idle_threads += n_threads
            self._share_threads()

    def cancel(self) -> None:
        """Make every running or later task raise `Cancelled`."""
        with self._changed:
            self._cancelled = True
            for members in self._running:
                members.cancel()

    def checkpoint(self) -> None:
        """Raise `Cancelled` after `cancel`; for long stretches outside the core."""
        if self._cancelled:
            raise Cancelled

    def _has_room(self, n_bytes: float) -> bool:
        return n_bytes <= self._free_bytes and len(self._running) < self._most_threads()

    def _most_threads(self) -> int:
        return MOST_THREADS if self._allowance is None else self._allowance.threads

    def _share_threads(self) -> None:
        total = min(len(self._running) + self._idle_threads, self._most_threads())
        for place, members in enumerate(self._running):
            each, left_over = divmod(total, len(self._running))
            members.threads = max(each + (place < left_over), 1)
