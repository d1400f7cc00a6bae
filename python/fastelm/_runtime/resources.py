"""How many cores and how much memory this process may use."""

import math
import numbers
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

if sys.platform == "linux":
    import resource

MOST_THREADS = 64  # OpenBLAS serves no more callers at once
UNCHECKED_BYTES = 32 << 20  # asking the system costs more than work of this size
_THREAD_BYTES = 128 << 20  # of addresses: a stack, a heap and OpenBLAS's buffer
_WHOLE = int, numbers.Integral  # asking the abstract class alone takes ten times as long
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's Linux control groups and their ancestors, each of which may set a limit."""
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2, version 1
                group = Path(path.lstrip("/"))
                yield from (_CGROUP_ROOT / controllers / g for g in (group, *group.parents))


def _words(group: Path, *files: str) -> list[str]:
    return [word for name in files for word in (group / name).read_text().split()]


@cache
def _cpu_quota() -> float:
    quota = math.inf
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or "max"
                allowed, period = map(int, _words(group, *files))
                if allowed > 0:
                    quota = min(quota, math.ceil(allowed / period))
    return quota


def _container_headroom() -> float:
    headroom = math.inf
    for group in _control_groups("memory"):
        for files, cache_key in (
            (["memory.max", "memory.current"], ""),
            (["memory.limit_in_bytes", "memory.usage_in_bytes"], "total_"),
        ):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limit, used = map(int, _words(group, *files))
                words = _words(group, "memory.stat")
                stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                cached = sum(stat.get(cache_key + k, 0) for k in ("active_file", "inactive_file"))
                headroom = min(headroom, limit - used + cached)
    return headroom


def _room_under_ulimit() -> float:
    room = math.inf
    if sys.platform == "linux":
        for kind, used in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                room = min(room, limit - getattr(psutil.Process().memory_info(), used))
    return room


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(min(cores, _cpu_quota(), int(asked) or cores if asked.isdecimal() else cores))


def check_threads(n_threads: int | None) -> int | None:
    """The count that is asked for, or None for all. The system is not consulted."""
    if n_threads is None or n_threads == -1:
        return None
    if isinstance(n_threads, bool) or not isinstance(n_threads, _WHOLE) or n_threads < 1:
        raise ValueError(
            f"n_threads must be a whole number of at least 1, or None for all, not {n_threads!r}"
        )
    return int(n_threads)


def resolve_threads(n_threads: int | None) -> int:
    """None or -1: every core that affinity, a container's quota and OMP_NUM_THREADS allow.

    Under a `ulimit` on memory, the threads get at most a quarter of what is left.
    """
    threads = check_threads(n_threads) or _default_threads()
    if threads == 1:
        return 1
    return int(min(threads, MOST_THREADS, max(_room_under_ulimit() / (4 * _THREAD_BYTES), 1)))


def require_room_for_a_thread() -> None:
    """Without it, libgomp would end the process and OpenBLAS would wait for ever."""
    if (room := _room_under_ulimit()) < _THREAD_BYTES:
        raise MemoryError(
            f"a thread needs about {_in_units(_THREAD_BYTES)} of memory, and the process's limit "
            f"leaves {_in_units(max(room, 0))}; raise `ulimit -v` or `ulimit -d`, or free some"
        )


def available_memory() -> int:
    """Bytes that can still be allocated without swapping or passing a limit."""
    under_ulimit = _room_under_ulimit() - _THREAD_BYTES * resolve_threads(None)
    return max(int(min(psutil.virtual_memory().available, _container_headroom(), under_ulimit)), 0)


def _in_units(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse work before it starts, since an overcommitted process is killed without a word."""
    if n_bytes > UNCHECKED_BYTES and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{what} needs about {_in_units(n_bytes)} of memory, and {_in_units(available)} "
            f"is available; {advice}"
        )
