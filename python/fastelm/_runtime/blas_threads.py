"""The thread counts of the process's BLAS libraries, some process-wide and some per thread."""

import ctypes
import sys
from functools import cache
from typing import TypeAlias

import scipy
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from fastelm import _core

Library: TypeAlias = "LibController | Accelerate"
Counts = dict[Library, int]

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
# Given 1, each holds the calling thread's BLAS to one thread. Given what it returned, it lets go:
# MKL's returns the old count, and Accelerate's returns 0 for success, which is also its default.
_PER_THREAD_SETTERS = {"mkl": "MKL_Set_Num_Threads_Local", "accelerate": "BLASSetThreading"}


class Accelerate:
    """Apple's BLAS, which threadpoolctl cannot see, with the interface of one that it can.

    It has no count of threads. Since macOS 15 each thread has a switch, which is 1 for a single
    thread and 0 for as many as Accelerate sees fit. The latter is reported here as 2.
    """

    internal_api = "accelerate"
    version = ""

    def __init__(self, dynlib: ctypes.CDLL) -> None:
        self.dynlib = dynlib

    def get_num_threads(self) -> int:
        return 1 if self.dynlib.BLASGetThreading() == 1 else 2

    def set_num_threads(self, threads: int) -> None:
        self.dynlib.BLASSetThreading(int(threads == 1))


def _accelerate() -> list[Accelerate]:
    """It is listed only if SciPy is built on it, and if it has the switch."""
    if sys.platform != "darwin":
        return []
    built_on = scipy.show_config("dicts")["Build Dependencies"]["blas"]["name"]
    if built_on.lower() != "accelerate":
        return []
    dynlib = ctypes.CDLL(_ACCELERATE)
    return [Accelerate(dynlib)] if hasattr(dynlib, "BLASSetThreading") else []


@cache
def blas_libraries() -> list[Library]:
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers + _accelerate()
    for library in libraries:
        # Each of the core's own threads would start a pool of MKL's or Accelerate's. OpenBLAS on
        # OpenMP sees for itself that it is inside a parallel region.
        if library.internal_api in _PER_THREAD_SETTERS:
            setter = getattr(library.dynlib, _PER_THREAD_SETTERS[library.internal_api])
            _core.limit_workers_with(ctypes.cast(setter, ctypes.c_void_p).value or 0)
    return libraries


@cache
def _is_per_thread(library: Library) -> bool:
    if isinstance(library, OpenBLASController):
        return bool(library.threading_layer == "openmp")
    return library.internal_api in _PER_THREAD_SETTERS


def hold_to_one_thread(shared: Counts, own: Counts) -> None:
    """Hold every library to one thread, and note a count that changes for the first time.

    One that is process-wide goes into `shared`, and one of this thread alone into `own`.
    """
    changes = {}
    for library in blas_libraries():
        if (count := library.get_num_threads()) != 1:
            (own if _is_per_thread(library) else shared).setdefault(library, count)
            changes[library] = 1
    set_counts(changes)


def set_counts(counts: Counts) -> None:
    # threadpoolctl lets the first thread that sets OpenBLAS's count keep that right, and silently
    # ignores the others. Any thread may call fastelm, and none should keep the right afterwards.
    if counts:
        OpenBLASController.clear_controlling_thread(force=True)
        for library, threads in counts.items():
            library.set_num_threads(threads)
        OpenBLASController.clear_controlling_thread(force=True)
