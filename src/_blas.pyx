"""Hands the core the BLAS and LAPACK that SciPy has already loaded."""

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int64_t, uintptr_t

from scipy.linalg import cython_blas, cython_lapack

ctypedef void (*version_query)(int64_t*, int64_t*, int64_t*) noexcept nogil

# The tables that `cimport` reads. Looking at run time keeps SciPy out of the build.
cdef dict capsules = {**cython_blas.__pyx_capi__, **cython_lapack.__pyx_capi__}


cdef void* find(str name) except NULL:
    capsule = capsules[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


def address(str name):
    """Where the routine of this Fortran name is."""
    return <uintptr_t>find(name)


cdef bint has_wide_integers():
    # A 32-bit LAPACK overwrites half of each number, and leaves set bits in the other half.
    cdef int64_t major = -1, minor = -1, patch = -1
    (<version_query>find("ilaver"))(&major, &minor, &patch)
    return 0 <= major < 100


if has_wide_integers():
    raise ImportError(
        "this SciPy was built with 64-bit LAPACK integers, and fastelm calls LAPACK with "
        "32-bit ones; install a standard SciPy wheel"
    )
