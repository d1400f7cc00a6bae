"""The random hidden layer: drawing its weights, and computing H = f(X W + b)."""

from __future__ import annotations

import math
import numbers

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastelm import _core
from fastelm._backend.activation import (
    ACTIVATION_COST,
    ActivationLike,
    as_activation,
    kernel,
    takes_slopes,
)
from fastelm._backend.types import Floats, Matrix, Sparse
from fastelm._backend.validation import (
    FLOAT64,
    as_output,
    as_real_array,
    as_real_matrix,
    check_count,
    require_all_finite,
    require_finite,
    user_matrix,
)
from fastelm._runtime.resources import UNCHECKED_BYTES, require_memory
from fastelm._runtime.team import team, team_for

HiddenOverflowError = _core.HiddenOverflowError
RandomStateLike = int | np.random.RandomState | np.random.Generator | None

INITS = ("uniform", "normal", "orthogonal")

_Drawn = tuple[Floats, Floats, Floats]
_LEAST_SLOPE, _GREATEST_SLOPE = 1 / 8, 1 / 3  # of rrelu, as in PyTorch
MEAN_SLOPE = (_LEAST_SLOPE + _GREATEST_SLOPE) / 2
_COPIED_BYTES = 1 << 16  # so small an H is sooner copied to `out` than W is searched for NaN
_DRAWS_PER_STEP = 1 << 20  # few enough that drawing takes hardly more memory than W


def as_seed(random_state: RandomStateLike) -> int:
    """A whole number is its own seed. Anything else gives a new one, and advances if it can."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    if isinstance(random_state, numbers.Integral):
        return check_count(random_state, "random_state", minimum=0)
    raise ValueError(
        "random_state must be a whole number, None, or a NumPy Generator or RandomState, "
        f"not {random_state!r}"
    )


def check_init(init: object) -> str:
    if isinstance(init, str) and init in INITS:
        return init
    if isinstance(init, tuple | list | np.ndarray):
        raise ValueError(
            "init must be 'uniform', 'normal' or 'orthogonal'; a layer of your own is taken only "
            "by ELMClassifier and ELMRegressor, as the pair init=(W, b)"
        )
    raise ValueError(f"init must be 'uniform', 'normal' or 'orthogonal', not {init!r}")


def resolve_weight_scale(
    weight_scale: float | str, n_features: int, init: str = "uniform"
) -> float:
    """The factor on W. With "auto", standardised features give X W a variance of 1."""
    if isinstance(weight_scale, str):
        if weight_scale == "auto":
            precisions = {"uniform": 3, "normal": 1, "orthogonal": n_features}  # 1 / var(W[i, j])
            return math.sqrt(precisions[check_init(init)] / n_features)
    elif isinstance(weight_scale, numbers.Real) and 0 < weight_scale < math.inf:
        return float(weight_scale)
    raise ValueError(f"weight_scale must be a positive number or 'auto', not {weight_scale!r}")


def draw_layer(
    n_features: int, n_hidden: int, random_state: RandomStateLike, init: str = "uniform"
) -> _Drawn:
    """W (d, L) and b (L,) as `random_layer` describes them, and rrelu's slopes from U(1/8, 1/3).

    The neurons take their numbers from a stream one after another, so a narrower layer is a prefix.
    """
    n_features, n_hidden = check_count(n_features, "n_features"), check_count(n_hidden, "n_hidden")
    step = max(_DRAWS_PER_STEP // (n_features + 2), 1)
    # W is filled from draws that are held a step at a time, or else all at once.
    held = n_hidden + (step if check_init(init) == "uniform" else n_hidden)
    require_memory(
        8 * (n_features + 2) * held,
        f"a layer of {n_hidden:,} neurons on {n_features:,} features",
        "lower n_hidden",
    )
    bits = np.random.PCG64(as_seed(random_state))
    stream = np.random.Generator(bits)
    if init == "uniform":
        return _uniform_layer(stream, n_features, n_hidden, step)
    uniform = np.random.Generator(bits.jumped()).random((n_hidden, 2))
    if init == "normal":
        draws = stream.standard_normal((n_hidden, n_features + 1))
        neurons, b = draws[:, :-1], draws[:, -1].copy()
    else:
        neurons, b = stream.standard_normal((n_hidden, n_features)), 2 * uniform[:, 0] - 1
        with team(1) as t:
            _core.orthonormalise_runs(t, neurons.T)
    return np.ascontiguousarray(neurons.T), b, _slopes(uniform[:, 1])


def _slopes(uniform: Floats) -> Floats:
    return _LEAST_SLOPE + (_GREATEST_SLOPE - _LEAST_SLOPE) * uniform


def _uniform_layer(
    stream: np.random.Generator, n_features: int, n_hidden: int, step: int
) -> _Drawn:
    W, b, slopes = np.empty((n_features, n_hidden)), np.empty(n_hidden), np.empty(n_hidden)
    for first in range(0, n_hidden, step):
        draws = stream.random((min(step, n_hidden - first), n_features + 2))
        neurons = slice(first, first + step)
        slopes[neurons] = _slopes(draws[:, -1])
        draws *= 2
        draws -= 1
        W[:, neurons], b[neurons] = draws[:, :-2].T, draws[:, -2]
    return W, b, slopes


def random_layer(
    n_features: int,
    n_hidden: int,
    random_state: RandomStateLike = None,
    *,
    dtype: DTypeLike = np.float64,
    init: str = "uniform",
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the weights and biases of a hidden layer.

    With one seed and `n_features`, a narrower layer is the first neurons of a wider one.

    Parameters
    ----------
    n_features, n_hidden : int
        The numbers of inputs, d, and of neurons, L.
    random_state : int, Generator, RandomState or None
    dtype : float64 or float32
        float32 gives the same numbers, rounded.
    init : "uniform", "normal" or "orthogonal"
        W and b from U(-1, 1); both from N(0, 1); or b from U(-1, 1) and a W whose columns are
        orthonormal within each run of d, since no more than d can be.

    Returns
    -------
    W : ndarray of shape (d, L)
    b : ndarray of shape (L,)

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> W, b = fastelm.random_layer(4, 100, random_state=0)
    >>> W.shape, b.shape
    ((4, 100), (100,))
    >>> narrow, _ = fastelm.random_layer(4, 10, random_state=0)
    >>> np.array_equal(narrow, W[:, :10])
    True
    """
    if np.dtype(dtype) not in (np.float64, np.float32):
        raise ValueError(f"dtype must be float64 or float32, not {np.dtype(dtype)}")
    W, b, _ = draw_layer(n_features, n_hidden, random_state, init)
    return W.astype(dtype, copy=False), b.astype(dtype, copy=False)


def require_hidden_memory(shape: tuple[int, int], itemsize: int) -> None:
    if (n_bytes := shape[0] * shape[1] * itemsize) > UNCHECKED_BYTES:
        what = f"a hidden matrix of {shape[0]:,} rows and {shape[1]:,} neurons"
        require_memory(n_bytes, what, "use fewer neurons, or fewer rows at a time")


def _per_neuron(value: ArrayLike, name: str, W: np.ndarray) -> np.ndarray:
    values = as_real_array(value, name, None, True)
    if values.ndim != 1 or len(values) != W.shape[1]:
        raise ValueError(
            f"{name} has shape {values.shape}, but W has shape {W.shape}; "
            f"it needs one value per neuron, shape {W.shape[1:]}"
        )
    return values


def _in_float64(X: Matrix) -> Matrix:
    return as_real_array(X, "X") if isinstance(X, np.ndarray) else X.astype(FLOAT64, copy=False)


def hidden(
    X: ArrayLike | Sparse,
    W: ArrayLike,
    b: ArrayLike | None,
    activation: ActivationLike,
    *,
    out: np.ndarray | None = None,
    slopes: ArrayLike | None = None,
    n_threads: int | None = None,
) -> np.ndarray:
    """The hidden layer's outputs, H = f(X W + b).

    Each entry depends on its own row and neuron alone, to the last bit: equal rows of X give equal
    rows of H, whatever the batch, the width of the layer, the storage or the number of threads.

    Parameters
    ----------
    X : array or SciPy sparse matrix of shape (N, d)
    W : array of shape (d, L)
        X and W are read where they lie, in any order, if they have the type of H.
    b : array of shape (L,), or None
    activation : str, Activation or callable
        A callable is a function of a NumPy array; see `Activation.custom`.
    out : array of shape (N, L), optional
        Where H is written; best in C or Fortran order. It has the type of H, and shares no memory
        with an input. Refused arguments leave it as it was. An overflow, a failing custom
        activation or Ctrl-C may leave it partly written.
    slopes : array of shape (L,), optional
        For `rrelu`, each neuron's slope below zero. By default all have the mean of U(1/8, 1/3).
    n_threads : int, optional
        By default, every core that the process may use.

    Returns
    -------
    H : ndarray of shape (N, L)
        `out`, if given. float32 if X, W and any b all are, and otherwise float64.

    Raises
    ------
    ValueError
        If an input is empty or not finite, the shapes disagree, H overflows, or a custom
        activation fails.

    Examples
    --------
    >>> import fastelm
    >>> X, W, b = [[1.0, 2.0]], [[1.0, -1.0], [1.0, -1.0]], [0.5, 0.5]
    >>> fastelm.hidden(X, W, b, "relu")
    array([[3.5, 0. ]])
    >>> import numpy as np
    >>> H = np.empty((1, 2))
    >>> fastelm.hidden(X, W, None, "relu", out=H) is H
    True
    """
    function = as_activation(activation)
    X = as_real_matrix(X, "X")
    W = as_real_array(W, "W", 2, True)
    (n_rows, n_features), (n_weights, n_neurons) = X.shape, W.shape
    if n_features != n_weights:
        raise ValueError(
            f"X has shape {X.shape} and W has shape {W.shape}; W needs a row per feature of X"
        )
    dtype = W.dtype
    b = np.zeros(n_neurons, dtype) if b is None else _per_neuron(b, "b", W)
    if not X.dtype == b.dtype == dtype:
        X, W, dtype = _in_float64(X), as_real_array(W, "W"), FLOAT64
    if slopes is not None:
        if not takes_slopes(function):
            raise ValueError(f"slopes are for rrelu; leave them out for {function}")
        require_finite(slopes := _per_neuron(slopes, "slopes", W), "slopes")
        slopes = np.ascontiguousarray(slopes, dtype)
    b = np.ascontiguousarray(b, dtype)

    shape = n_rows, n_neurons
    rows, values = (X, X) if isinstance(X, np.ndarray) else (user_matrix(X), X.data)
    target = (
        None if out is None else as_output(out, shape, dtype, X=values, W=W, b=b, slopes=slopes)
    )
    if target is not None and target.flags.forc and target.nbytes > _COPIED_BYTES:
        H = target
    else:
        require_hidden_memory(shape, dtype.itemsize)
        H = np.empty(shape, dtype)
    # A NaN or an infinity shows in X W + b, so the inputs are searched only once one has. But that
    # is too late for `out`, and a sparse X skips rows of W.
    if H is target or rows is not X:
        require_all_finite(X=values, W=W, b=b)
    try:
        with team_for((values.size + ACTIVATION_COST * n_rows) * n_neurons, n_threads) as t:
            _core.hidden(t, kernel(function), rows, W, b, slopes, H)
    except HiddenOverflowError:
        require_all_finite(X=values, W=W, b=b)
        raise
    if out is None or target is None:
        return H
    np.copyto(target, H)
    return out
