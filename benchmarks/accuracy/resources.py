"""The time and the memory that an experiment takes."""

import multiprocessing
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def seconds(call: Callable[[], object]) -> float:
    return timeit.timeit(call, number=1)


def peak_bytes() -> int:
    """This process's own peak, on Linux. `getrusage` would also count that of its parent."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def reset_peak() -> int:
    """Lower the peak to the memory that is in use now, and return that."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()
