"""Inputs that are looked up by a row's categories. The core's features/lookups.hpp defines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm._backend.types import Floats
from fastelm._model.record import Record


class Codebook(NamedTuple):
    """A cell's code is the place of the value within `tolerance` of it, or else `len(values)`."""

    column: int
    values: Floats
    tolerance: float


class Lookup(NamedTuple):
    """Adds a row of `levels`, which are (keys, outputs) laid flat, to the `outputs`.

    A row's key has a digit for each of the `codebooks`: its code, in the base `len(values) + 1`.
    """

    codebooks: list[int]
    keys: NDArray[np.int64]
    outputs: list[int]
    levels: Floats


class Lookups(NamedTuple):
    n_outputs: int = 0
    codebooks: tuple[Codebook, ...] = ()
    tables: tuple[Lookup, ...] = ()

    def write(self, record: Record) -> None:
        if not self.n_outputs:
            return
        record.fields["lookups"] = {
            "n_outputs": self.n_outputs,
            "codebooks": [[book.column, book.tolerance] for book in self.codebooks],
            "tables": [[table.codebooks, table.outputs] for table in self.tables],
        }
        for k, book in enumerate(self.codebooks):
            record.put(**{f"codebooks.{k}": book.values})
        for k, table in enumerate(self.tables):
            record.put(**{f"lookups.{k}.keys": table.keys, f"lookups.{k}.levels": table.levels})

    @classmethod
    def read(cls, record: Record) -> Lookups:
        """The core checks that the parts fit together."""
        if (fields := record.fields.get("lookups")) is None:
            return cls()
        codebooks = [
            Codebook(column, record.take(f"codebooks.{k}", None), tolerance)
            for k, (column, tolerance) in enumerate(fields["codebooks"])
        ]
        tables = []
        for k, (books, outputs) in enumerate(fields["tables"]):
            keys = record.take(f"lookups.{k}.keys", None, dtype=np.int64)
            tables.append(Lookup(books, keys, outputs, record.take(f"lookups.{k}.levels", None)))
        return cls(fields["n_outputs"], tuple(codebooks), tuple(tables))


NO_LOOKUPS = Lookups()
