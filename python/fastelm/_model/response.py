"""From a readout's outputs to the means of numeric targets. See the core's guided/response.hpp."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.record import Record, require


@dataclass(frozen=True, eq=False)
class Response:
    """`terms` is (3, M): each target's floor, cap and softness. A bound may be infinite."""

    terms: Floats

    @classmethod
    def of(cls, arrays: _core.ResponseArrays) -> Response | None:
        return None if arrays is None else cls(arrays)

    def __call__(self, outputs: Floats) -> Floats:
        """The means, (N, M), which may overwrite the outputs."""
        return _core.respond(self.terms, outputs.T).T

    def write(self, record: Record) -> None:
        record.put(response=self.terms)

    @classmethod
    def read(cls, record: Record, n_outputs: int) -> Response | None:
        if not record.has("response"):
            return None
        floor, cap, softness = terms = record.take("response", 3, n_outputs, finite=False)
        is_soft = (softness > 0) & np.isfinite(softness) & np.isfinite(floor)
        is_sound = (floor < cap) & (is_soft | (softness == 0))
        require(is_sound.all(), "the floor, cap and softness of its response do not go together")
        return cls(terms)
