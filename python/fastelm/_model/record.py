"""What a model file holds: JSON-able fields and named arrays. See docs/model-format.md."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from fastelm._backend.types import Json


@dataclass
class Record:
    """Each part of a model writes itself to a record, and checks itself as it reads one.

    No part writes a training row, or anything that gives one back, unless `keep_rows` is set.
    """

    fields: Json = field(default_factory=dict)
    tensors: dict[str, np.ndarray] = field(default_factory=dict)
    prefix: str = ""
    keep_rows: bool = False

    def part(self, fields: Json, prefix: str = "") -> Record:
        """A record with its own fields, whose arrays lie among this one's behind `prefix`."""
        return Record(fields, self.tensors, self.prefix + prefix, self.keep_rows)

    def put(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.tensors[self.prefix + name] = np.ascontiguousarray(array)

    def has(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def take(
        self, name: str, *shape: int | None, dtype: DTypeLike = np.float64, finite: bool = True
    ) -> np.ndarray:
        """The array of this name, type and shape, in which None stands for any length."""
        name = self.prefix + name
        array = self.tensors[name]
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        require(fits, f"{name} has shape {array.shape}, not {shape}")
        require(array.dtype == dtype, f"{name} holds {array.dtype}, not {np.dtype(dtype)}")
        require(not finite or np.isfinite(array).all(), f"{name} holds NaN or infinity")
        return np.require(array, requirements=["C", "A"])


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_keep_rows(keep_rows: bool, reason: str) -> None:
    """Refuse to write a model that cannot do without its training rows, for this `reason`."""
    if not keep_rows:
        raise ValueError(
            f"{reason}, so the file would give them away; if its readers may see those rows, pass "
            "keep_rows=True (on the command line, --keep-rows)"
        )
