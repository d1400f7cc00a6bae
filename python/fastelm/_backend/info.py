"""What this installation computes with."""

from __future__ import annotations

from fastelm import _core
from fastelm._backend.activation import instruction_set
from fastelm._backend.types import Json
from fastelm._runtime.blas_threads import blas_libraries
from fastelm._runtime.resources import resolve_threads
from fastelm._runtime.version import __version__


def build_info() -> Json:
    """The version, compiler, instruction set, loaded BLAS libraries, OpenMP and default threads.

    Examples
    --------
    >>> import fastelm
    >>> fastelm.build_info()["version"] == fastelm.__version__
    True
    """
    blas = [
        f"{library.internal_api} {library.version} {getattr(library, 'architecture', '')}".strip()
        for library in blas_libraries()
    ]
    return {
        "version": __version__,
        "compiler": _core.compiler,
        "instruction_set": instruction_set(),
        "blas": ", ".join(sorted(set(blas))) or "SciPy's",
        "openmp": _core.openmp_version > 0,
        "threads": resolve_threads(None),
    }
