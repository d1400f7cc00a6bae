"""The thread counts of the process's BLAS libraries, some process-wide and some per thread."""

import ctypes
from collections.abc import Iterable
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

from fastelm import _core

Counts = list[tuple[Any, int]]


@cache
def blas_libraries() -> list[Any]:
    """Finding the loaded libraries takes milliseconds, so it is done once."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    for library in libraries:
        # Each of the core's own threads would start a pool of MKL's. OpenBLAS on OpenMP sees for
        # itself that it is inside a parallel region.
        if library.internal_api == "mkl":
            setter = library.dynlib.MKL_Set_Num_Threads_Local
            _core.limit_workers_with(ctypes.cast(setter, ctypes.c_void_p).value or 0)
    return libraries


def _is_per_thread(library: Any) -> bool:
    if library.internal_api == "openblas":
        return bool(library.threading_layer == "openmp")
    return bool(library.internal_api == "mkl")


def get_counts(*, per_thread: bool) -> Counts:
    chosen = (library for library in blas_libraries() if _is_per_thread(library) == per_thread)
    return [(library, library.get_num_threads()) for library in chosen]


def set_counts(counts: Iterable[tuple[Any, int]]) -> None:
    # threadpoolctl lets the first thread that sets OpenBLAS's count keep that right, and silently
    # ignores the others. Any thread may call fastelm, and none should keep the right afterwards.
    for library, threads in counts:
        if library.get_num_threads() != threads:
            OpenBLASController.clear_controlling_thread(force=True)
            library.set_num_threads(threads)
            OpenBLASController.clear_controlling_thread()
