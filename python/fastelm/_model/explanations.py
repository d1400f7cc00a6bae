"""Splitting each prediction among the user's columns."""

from __future__ import annotations

from dataclasses import dataclass

from fastelm._backend.types import Floats
from fastelm._model.record import Record


@dataclass(frozen=True, eq=False)
class Background:
    """The made-up rows against which a prediction is explained."""

    @classmethod
    def of(cls, rows: Floats) -> Background:
        return cls()

    def write(self, record: Record) -> None:
        pass

    @classmethod
    def read(cls, record: Record, n_columns: int) -> Background:
        return cls()
