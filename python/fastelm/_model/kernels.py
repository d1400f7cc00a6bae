"""The kernels of scikit-learn's `pairwise_kernels`, and neurons that are centred on rows."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.validation import check_count, check_penalty
from fastelm._model.neurons import Neurons
from fastelm._model.record import Record, require, require_keep_rows

# The core takes gamma in by multiplying both arguments of a kernel by this power of it.
_POWER_OF_GAMMA = {
    "rbf": 0.5,
    "laplacian": 1.0,
    "linear": 0.0,
    "poly": 0.5,
    "sigmoid": 0.5,
    "cosine": 0.0,
    "chi2": 1.0,
    "additive_chi2": 0.0,
}
_HIGHEST_DEGREE = 1000


class Kernel(NamedTuple):
    """Each kernel reads only those of the parameters that it has in scikit-learn."""

    name: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def checked(cls, name: Any, gamma: Any, degree: Any, coef0: Any) -> Kernel:
        if not isinstance(name, str) or name not in (*_POWER_OF_GAMMA, "polynomial"):
            raise ValueError(f"kernel must be one of {', '.join(_POWER_OF_GAMMA)}, not {name!r}")
        if not isinstance(coef0, numbers.Real) or not math.isfinite(coef0):
            raise ValueError(f"coef0 must be a finite number, not {coef0!r}")
        if check_count(degree, "degree") > _HIGHEST_DEGREE:
            raise ValueError(f"degree must be at most {_HIGHEST_DEGREE}, not {degree!r}")
        name = "poly" if name == "polynomial" else name
        return cls(name, check_penalty(gamma, "gamma"), int(degree), float(coef0))

    @property
    def is_semidefinite(self) -> bool:
        """Whether no matrix of this kernel can have a negative eigenvalue."""
        if self.name == "poly":
            return self.coef0 >= 0
        return self.name not in ("sigmoid", "additive_chi2")

    def log_sizes(self, squared_lengths: NDArray[np.float64]) -> NDArray[np.float64]:
        """log k(x, x) from |x|^2, for the semidefinite kernels in which it grows; else zeros."""
        tiny = np.finfo(np.float64).tiny
        if self.name == "linear":
            return np.log(squared_lengths + tiny)
        if self.name == "poly" and self.is_semidefinite:
            return self.degree * np.log(self.gamma * squared_lengths + self.coef0 + tiny)
        return np.zeros(len(squared_lengths))


@dataclass(frozen=True, eq=False)
class KernelNeurons(Neurons):
    """k(x, c) for each row c of `centres`, (L, d). Like x, the centres are scaled rows."""

    kind = "kernel"
    kernel: Kernel
    centres: NDArray[np.float64]

    def __post_init__(self) -> None:
        if self.kernel.name.endswith("chi2") and self.centres.min() < 0:
            raise ValueError(
                f"the {self.kernel.name} kernel takes no negative features; "
                "use scale='minmax', or scale=None if X has none"
            )

    @property
    def count(self) -> int:
        return len(self.centres)

    @property
    def _factor(self) -> float:
        return float(self.kernel.gamma ** _POWER_OF_GAMMA[self.kernel.name])

    @cached_property
    def _core_centres(self) -> NDArray[np.float64]:
        if self.kernel.name != "cosine":
            return np.multiply(self.centres, self._factor, order="F")
        lengths = np.hypot.reduce(self.centres, axis=1, initial=0, keepdims=True)
        return np.divide(self.centres, np.where(lengths > 0, lengths, 1), order="F")

    def core(self) -> _core.Neurons:
        name, _, degree, coef0 = self.kernel
        return _core.kernel_neurons(
            self._core_centres,
            _core.Kernel.__members__["poly" if name == "linear" else name],
            self._factor,
            coef0 if name in ("poly", "sigmoid") else 0.0,
            degree if name == "poly" else 1,
        )

    def guard_rows(self, keep_rows: bool) -> None:
        require_keep_rows(keep_rows, "a kernel ELM's centres are training rows")

    def write(self, record: Record) -> None:
        self.guard_rows(record.keep_rows)
        record.fields |= self.kernel._asdict()
        record.put(centres=self.centres)

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        centres = record.take("centres", None, n_inputs)
        require(len(centres), "its kernel has no centres")
        return cls(Kernel.checked(*(record.fields[name] for name in Kernel._fields)), centres)
