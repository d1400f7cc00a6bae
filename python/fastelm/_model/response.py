"""From a readout's outputs to the means of numeric targets. See the core's guided/response.hpp."""

from __future__ import annotations

from dataclasses import dataclass

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.record import Record


@dataclass(frozen=True, eq=False)
class Response:
    @classmethod
    def of(cls, arrays: _core.ResponseArrays) -> Response | None:
        return None

    def __call__(self, outputs: Floats) -> Floats:
        return outputs

    def write(self, record: Record) -> None:
        pass

    @classmethod
    def read(cls, record: Record, n_outputs: int) -> Response | None:
        return None
