"""What this installation computes with."""

from typing import Any

from fastelm import __version__, _core
from fastelm._activation import instruction_set
from fastelm._blas_threads import blas_libraries
from fastelm._resources import resolve_threads


def build_info() -> dict[str, Any]:
    """The version, compiler, instruction set, loaded BLAS libraries, OpenMP and default threads."""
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
