"""Kernels, which compare each row with centres.

Rows x are (N, r), `centres` are (r, L), and each result is (N, L). No step holds N x L x r values.
"""

from collections.abc import Callable

import numpy as np

from fastelm._model.kernels import KernelNeurons
from fastelm._tools.onnx.distances import SquaredDistances
from fastelm._tools.onnx.functions import exp, tanh, unit_rows
from fastelm._tools.onnx.graph import Tensor

_FAR = 1e150  # a coordinate beyond this has no effect left, and its square would overflow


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
    origin, root = np.median(centres, axis=1), gamma**0.5
    distances = SquaredDistances(((x - origin) * root).clip(-_FAR, _FAR).op("Transpose"))
    lifted = SquaredDistances.lifted(((centres.T - origin) * root).clip(-_FAR, _FAR))
    return distances.mapped(lambda s: exp(-s), x.graph.constant(lifted)).op("Transpose")


def _laplacian(x: Tensor, centres: np.ndarray, gamma: float, *_: float) -> Tensor:
    x = (x * gamma).clip(-_FAR, _FAR)
    return exp(-_sum_over_coordinates(lambda u, v: abs(u - v), x, centres * gamma))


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


def _sum_over_coordinates(term: Callable[..., Tensor], x: Tensor, centres: np.ndarray) -> Tensor:
    zeros = x.columns([0]) * np.zeros(centres.shape[1])
    coordinates = x.op("Transpose").op("Unsqueeze", [2])
    stored = x.graph.constant(centres[:, None, :])
    return zeros.folded(lambda total, u, v: total + term(u, v), coordinates, stored)
