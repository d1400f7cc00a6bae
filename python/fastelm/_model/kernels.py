"""The kernels of scikit-learn's `pairwise_kernels`, and neurons that are centred on rows."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._backend.validation import check_count, check_penalty
from fastelm._model.neurons import Neurons
from fastelm._model.record import Record, require, require_keep_rows

_KINDS = _core.KernelKind.__members__
_HIGHEST_DEGREE = 1000  # at which a base of 2 nearly overflows


class Kernel(NamedTuple):
    """Each kernel reads only those of the parameters that it has in scikit-learn."""

    name: str
    gamma: float
    degree: int
    coef0: float

    @classmethod
    def checked(cls, name: object, gamma: object, degree: object, coef0: object) -> Kernel:
        if not isinstance(name, str) or name not in (*_KINDS, "polynomial"):
            raise ValueError(f"kernel must be one of {', '.join(_KINDS)}, not {name!r}")
        if not isinstance(coef0, numbers.Real) or not math.isfinite(coef0):
            raise ValueError(f"coef0 must be a finite number, not {coef0!r}")
        if (degree := check_count(degree, "degree")) > _HIGHEST_DEGREE:
            raise ValueError(f"degree must be at most {_HIGHEST_DEGREE}, not {degree!r}")
        name = "poly" if name == "polynomial" else name
        return cls(name, check_penalty(gamma, "gamma"), degree, float(coef0))

    @property
    def kind(self) -> _core.KernelKind:
        return _KINDS[self.name]

    def core(self) -> _core.Kernel:
        return _core.Kernel(self.kind, self.gamma, self.degree, self.coef0)


@dataclass(frozen=True, eq=False)
class KernelNeurons(Neurons):
    """k(x, c) for each row c of `centres`, (L, d). Like x, the centres are scaled rows."""

    kind = "kernel"
    kernel: Kernel
    centres: Floats

    @property
    def count(self) -> int:
        return len(self.centres)

    @cached_property
    def _prepared(self) -> Floats:
        return _core.prepared_centres(self.kernel.core(), self.centres.T)

    def core(self) -> _core.Neurons:
        return _core.kernel_neurons(self.kernel.core(), self._prepared)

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
        neurons = cls(Kernel.checked(*(record.fields[name] for name in Kernel._fields)), centres)
        neurons.core()  # refuses centres that the kernel cannot take
        return neurons
