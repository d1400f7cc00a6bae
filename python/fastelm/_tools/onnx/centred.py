"""Neurons that compare each row with centres: radial neurons and kernels.

Rows x are (N, r), `centres` are (r, L), and each result is (N, L). No step holds N x L x r values.
"""

from collections.abc import Callable

import numpy as np

from fastelm._model.kernels import KernelNeurons
from fastelm._model.warped import RadialNeurons
from fastelm._tools.onnx.functions import exp, sqrt, tanh, unit_rows
from fastelm._tools.onnx.graph import Tensor

_FAR = 1e150  # a coordinate beyond this has no effect left, and its square would overflow
_NEAR = 1e-6  # a squared distance below this share of |x|^2 has lost six digits to cancellation


def radial(x: Tensor, neurons: RadialNeurons) -> Tensor:
    if neurons.projection is not None:
        x = x.times(neurons.projection)
    if neurons.norm == 1:
        return exp(-_manhattan(x, neurons.centres))
    return exp(-sqrt(_squared_distances(x, neurons.centres)))


def kernel(x: Tensor, neurons: KernelNeurons) -> Tensor:
    (name, gamma, degree, coef0), centres = neurons.kernel, neurons.centres.T
    return KERNELS[name](x, centres, gamma, degree, coef0)


def _cosine(x: Tensor, centres: np.ndarray, *_: float) -> Tensor:
    lengths = np.hypot.reduce(centres, axis=0, initial=0)
    return unit_rows(x).times(centres / np.where(lengths > 0, lengths, 1))


def _chi_squared(x: Tensor, centres: np.ndarray) -> Tensor:
    """As in the core, a negative feature counts as zero, and so does the term 0 / 0."""

    def term(u: Tensor, v: Tensor) -> Tensor:
        difference = u - v
        return difference * difference / (u + v).at_least(np.finfo(float).tiny)

    return _sum_over_coordinates(term, x.at_least(0), centres)


def _rbf(x: Tensor, centres: np.ndarray, gamma: float, *_: float) -> Tensor:
    return exp(-_squared_distances(x * gamma**0.5, centres * gamma**0.5))


def _laplacian(x: Tensor, centres: np.ndarray, gamma: float, *_: float) -> Tensor:
    return exp(-_manhattan(x * gamma, centres * gamma))


# Each takes x, the centres, gamma, the degree and coef0.
KERNELS: dict[str, Callable[..., Tensor]] = {
    "rbf": _rbf,
    "laplacian": _laplacian,
    "linear": lambda x, c, *_: x.times(c),
    "poly": lambda x, c, g, degree, coef0: (x.times(c * g) + coef0).op("Pow", float(degree)),
    "sigmoid": lambda x, c, g, _, coef0: tanh(x.times(c * g) + coef0),
    "cosine": _cosine,
    "chi2": lambda x, c, g, *_: exp(-_chi_squared(x * g, c * g)),
    "additive_chi2": lambda x, c, *_: -_chi_squared(x, c),
}


def _manhattan(x: Tensor, centres: np.ndarray) -> Tensor:
    return _sum_over_coordinates(lambda u, v: abs(u - v), x.clip(-_FAR, _FAR), centres)


def _sum_over_coordinates(term: Callable[..., Tensor], x: Tensor, centres: np.ndarray) -> Tensor:
    zeros = x.columns([0]) * np.zeros(centres.shape[1])
    coordinates = x.op("Transpose").op("Unsqueeze", [2])
    return x.graph.sum_over(term, zeros, coordinates, centres[:, None, :])


def _squared_distances(x: Tensor, centres: np.ndarray) -> Tensor:
    """|x|^2 + |c|^2 - 2 x.c is one matrix product, but it cancels where x is near c.

    Those few pairs, such as a training row and its own centre, are summed again from differences.
    """
    origin = np.median(centres, axis=1)
    x, centres = (x - origin).clip(-_FAR, _FAR), (centres - origin[:, None]).clip(-_FAR, _FAR)
    stored = x.graph.constant(centres.T)
    lengths = (x * x).per_row("ReduceSum")
    squares = x.op("Gemm", stored, (centres**2).sum(axis=0), alpha=-2.0, transB=1) + lengths
    pairs = (squares < _NEAR * lengths).op("NonZero", dtype=np.int64)
    rows, columns = (pairs.op("Gather", np.int64(axis)) for axis in (0, 1))
    differences = x.op("Gather", rows) - stored.op("Gather", columns)
    exact = (differences * differences).per_row("ReduceSum").reshape(-1)
    return squares.op("ScatterND", pairs.op("Transpose"), exact)
