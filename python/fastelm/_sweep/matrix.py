"""X as numbers, learnt from the rows that a model trains on, as an estimator learns it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastelm import _core
from fastelm._backend.types import Matrix, TableLike, is_frame
from fastelm._backend.validation import as_float_array, canonical_csr
from fastelm._model.blocks import Blocks, is_on_dask
from fastelm._model.ranges import encoded_numbers, encoding_of_numbers
from fastelm._model.rows import with_absent_rows_replaced
from fastelm._runtime.team import team
from fastelm._tables import Encoding, Table, as_table
from fastelm._tables.frames import is_raw_table


class Encoded(NamedTuple):
    """X as numbers, with the encoding that made it. The commands pass their tables on like this.

    `source` is the `Table`, matrix or Dask collection before the encoding, from which a fold can
    learn its own.
    """

    encoding: Encoding
    X: Any
    source: Any = None

    @classmethod
    def of(cls, X: Any, weights: np.ndarray | None, n_threads: int | None) -> Encoded:
        """As in the estimators, a frame may hold anything, but an array only finite numbers."""
        if isinstance(X, Encoded):
            return X
        if is_on_dask(X):
            from fastelm._sweep.dask_inputs import encoded_where_it_lies  # loads Dask

            return cls(*encoded_where_it_lies(X, weights))
        X = X if weights is None else with_absent_rows_replaced(X, weights)
        if is_raw_table(X):
            table = as_table(X)
            return cls(*Encoding.learn_and_apply(table, weights), table)
        names = map(str, X.columns) if is_frame(X) else None
        X = _numbers(X)
        if weights is None or len(weights) != X.shape[0]:  # a wrong length is refused later
            weights = np.ones(X.shape[0])
        with team(n_threads) as t:
            return cls(*encoded_numbers(X, weights, names, t), X)

    @classmethod
    def as_it_is(cls, X: TableLike) -> Encoded:
        """Numbers with no bounds, and with their wild cells."""
        X = _numbers(X)
        return cls(Encoding.of_numbers(X.shape[1]), X)

    def learnt_from(self, weights: np.ndarray, team: _core.Team) -> Encoded:
        """All the rows, under the encoding that those with these weights give."""
        if isinstance(self.X, Blocks):
            return Encoded(*self.source.learnt_from(weights, self.encoding))
        if isinstance(self.source, Table):
            table = replace(self.source, quiet=True, notes=[])
            encoding = Encoding.learn(table, weights)
            return Encoded(encoding, encoding.apply(table))
        if self.source is None:
            return self
        encoding = encoding_of_numbers(self.source, weights, None, team)
        return Encoded(encoding, encoding.bounded(self.source))


def _numbers(X: Any) -> Matrix:
    return canonical_csr(X) if sparse.issparse(X) else as_float_array(X, "X", 2, keep_float32=True)
