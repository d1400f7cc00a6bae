"""Checks of arguments, with messages that name the cause."""

import math
import numbers
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from fastelm import _core
from fastelm._backend.types import Floats, Matrix, Sparse, is_frame
from fastelm._runtime.resources import require_memory

MOST_WIDTHS = 100_000
LAPACK_INT_MAX = 2**31 - 1
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_HOST_DEVICES = 1, 3, 11  # DLPack's codes for the CPU's memory: plain, or pinned by CUDA or ROCm
_IN_RUNS: Any = "readonly", "contig"
_NOT_FOREIGN = np.ndarray, np.generic, float, list, tuple, bytes


def as_float_array(
    value: ArrayLike,
    name: str,
    ndim: int | tuple[int, ...] | None = None,
    keep_float32: bool = False,
) -> NDArray[Any]:
    """`value` as a finite, aligned, native float array; a copy only where it has to be."""
    array = as_real_array(value, name, ndim, keep_float32)
    require_finite(array, name)
    return array


def as_real_array(
    value: ArrayLike,
    name: str,
    ndim: int | tuple[int, ...] | None = None,
    keep_float32: bool = False,
) -> NDArray[Any]:
    """The same, with the values unread: for work that shows a NaN or an infinity by itself."""
    if (
        type(value) is np.ndarray
        and (value.dtype is FLOAT64 or (keep_float32 and value.dtype is FLOAT32))
        and (ndim is None or value.ndim == ndim or (isinstance(ndim, tuple) and value.ndim in ndim))
        and (flags := value.flags).forc
        and flags.aligned
        and value.size
    ):
        return value
    if sparse.issparse(value):
        raise ValueError(f"{name} is a sparse matrix; pass {name}.toarray()")
    refuse_masked(value, name)
    value = shared_array(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype.name}")
    _require_shape(array.shape, name, (ndim,) if isinstance(ndim, int) else ndim)

    single = keep_float32 and array.dtype.kind == "f" and array.dtype.itemsize == 4
    dtype = FLOAT32 if single else FLOAT64
    if array.dtype != dtype or 0 in array.strides:  # a copy, here or in the caller
        require_memory(array.size * dtype.itemsize, f"{name} as {dtype}", "use fewer rows")
    try:
        with np.errstate(over="ignore"):
            array = np.require(array, dtype, "A")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    return array


def as_real_matrix(value: Any, name: str) -> Matrix:
    """Rows of float32 or float64: dense with the values unread, or finite and sparse."""
    if isinstance(value, np.ndarray) or not sparse.issparse(value):
        return as_real_array(value, name, 2, True)
    _require_shape(value.shape, name, (2,))
    return canonical_csr(value, name)


def _require_shape(shape: tuple[int, ...], name: str, allowed: tuple[int, ...] | None) -> None:
    if allowed is not None and len(shape) not in allowed:
        wanted = " or ".join(f"{n}-dimensional" for n in allowed)
        raise ValueError(f"{name} must be {wanted}, but has shape {shape}")
    if 0 in shape:
        raise ValueError(f"{name} is empty: its shape is {shape}")


def canonical_csr(X: Sparse, name: str = "X") -> Sparse:
    """Return a sparse matrix as finite floats in CSR form, without repeated entries."""
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported; give real numbers")
    X = X.tocsr()
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(float)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if not np.isfinite(X.data).all():
        raise ValueError(f"the sparse {name} contains NaN or infinity; fill or drop such values")
    return X


def shared_array(value: Any, name: str) -> Any:
    """NumPy's view of whatever offers DLPack or a buffer. Anything else comes back as it is."""
    if value is None or isinstance(value, _NOT_FOREIGN) or is_frame(value):
        return value
    if hasattr(value, "__arrow_c_array__"):  # it may hold text or gaps, which DLPack cannot
        return value
    if not hasattr(value, "__dlpack__"):
        with suppress(TypeError):  # it has no buffer
            return np.asarray(memoryview(value))
        return value
    try:
        if value.__dlpack_device__()[0] in _HOST_DEVICES:
            return np.from_dlpack(value)
    except Exception as error:  # each library has its own
        if hasattr(value, "__array__"):  # a copy is better than a refusal
            with suppress(Exception):
                return np.asarray(value)
        raise ValueError(
            f"{name} refuses to share its values ({error}); pass a plain array of float32 or "
            f"float64, such as {name}.detach().float() in PyTorch"
        ) from error
    raise ValueError(
        f"{name} is on a GPU or another device, and fastelm computes on the CPU; "
        f"move it there first, as with {name}.cpu()"
    )


def as_output(
    out: object, shape: tuple[int, ...], dtype: np.dtype, **inputs: np.ndarray | None
) -> np.ndarray:
    """A view of `out`, through which a result can be written without spoiling the inputs."""
    array = shared_array(out, "out")
    if not isinstance(array, np.ndarray):
        raise ValueError(f"out must be an array, not {type(out).__name__}")
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(
            f"out has shape {array.shape} and dtype {array.dtype}, but the result has shape "
            f"{shape} and dtype {dtype}"
        )
    if not array.flags.behaved:
        fault = "not aligned" if array.flags.writeable else "read-only"
        raise ValueError(f"out is {fault}; pass an array such as np.empty gives")
    for name, given in inputs.items():
        if given is not None and np.shares_memory(array, given):
            raise ValueError(f"out shares memory with {name}, which it would overwrite too early")
    return np.asarray(array)


def require_all_finite(**arrays: NDArray[Any]) -> None:
    for name, array in arrays.items():
        require_finite(array, name)


def require_finite(array: NDArray[Any], name: str) -> None:
    runs: Any = np.nditer(
        array, ("external_loop", "buffered", "grow_inner", "zerosize_ok"), _IN_RUNS
    )
    if not all(map(_core.all_finite, runs)):
        where = np.unravel_index(np.argmin(np.isfinite(array)), array.shape)
        kind = "NaN" if np.isnan(array[where]) else "infinity"
        position = ", ".join(map(str, where))
        message = f"{name} contains {kind}, first at [{position}]; fill or drop such values"
        raise ValueError(message) from None  # and not from the overflow that may have revealed it


def refuse_masked(value: object, name: str) -> None:
    """NumPy would quietly use whatever lies under a mask."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked elements; fill or drop them")


def check_count(value: object, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_penalty(alpha: object, name: str = "alpha") -> float:
    if not isinstance(alpha, numbers.Real) or not 0 <= float(alpha) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, not {alpha!r}")
    return float(alpha)


def check_penalties(alpha: object) -> tuple[list[float], bool]:
    """One penalty or a list of them, and whether they were listed, which adds a first axis."""
    if isinstance(alpha := shared_array(alpha, "alpha"), np.ndarray):
        alpha = alpha.tolist()
    if isinstance(alpha, str) or not isinstance(alpha, Iterable):
        return [check_penalty(alpha)], False
    if not (penalties := [check_penalty(each, "each alpha") for each in alpha]):
        raise ValueError("alpha is empty; give at least one penalty")
    return penalties, True


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_float_array(sample_weight, "sample_weight", ndim=(0, 1))
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if weights.min() < 0:
        raise ValueError("sample_weight has negative values; a weight must be at least zero")
    return weights * np.ones(n_rows)


def require_some_weight(weights: Floats) -> None:
    if not weights.any():
        raise ValueError("every row has a weight of zero; give at least one a positive weight")


def as_widths(sizes: int | Iterable[int], name: str) -> NDArray[np.int64]:
    """Hidden widths in the order given; a grid too long to be meant is refused unread."""
    if isinstance(sizes, np.ndarray):
        sizes = np.atleast_1d(sizes)
    listed = list(islice(sizes, MOST_WIDTHS + 1)) if isinstance(sizes, Iterable) else [sizes]
    if not listed:
        raise ValueError(f"{name} is empty; give at least one width")
    if len(listed) > MOST_WIDTHS:
        raise MemoryError(
            f"{name} has more than the limit of {MOST_WIDTHS:,} widths, and each needs an output "
            "for every row; use a larger step or a lower stop"
        )
    widths = [check_count(size, f"each width in {name}") for size in listed]
    if max(widths) > LAPACK_INT_MAX:
        raise MemoryError(
            f"{max(widths):,} neurons need more than LAPACK's integers, which end at "
            f"{LAPACK_INT_MAX:,}; lower {name}"
        )
    return np.array(widths, dtype=np.int64)


def check_sizes(sizes: int | Iterable[int]) -> NDArray[np.int64]:
    """A grid of hidden widths, ascending and without repeats."""
    return np.unique(as_widths(sizes, "n_hidden"))


def dense(X: Matrix) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def user_matrix(X: Matrix) -> _core.UserMatrix:
    """The core's view of an aligned float array, or of a CSR matrix without repeated entries."""
    if isinstance(X, np.ndarray):
        return _core.UserMatrix(X)
    columns, starts = (np.ascontiguousarray(a, np.int64) for a in (X.indices, X.indptr))
    return _core.UserMatrix(np.ascontiguousarray(X.data), columns, starts, X.shape[1])
