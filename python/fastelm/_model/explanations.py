"""Splitting each prediction among the user's columns. See the core's guided/trust/shapley.hpp."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import user_matrix
from fastelm._model.fitted import Model
from fastelm._model.record import Record
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team


@dataclass(frozen=True, eq=False)
class Background:
    """The made-up, encoded rows against which a prediction is explained. Version 2 had none."""

    columns: Floats  # (d, n)

    @classmethod
    def of(cls, columns: Floats) -> Background:
        return cls(np.ascontiguousarray(columns))

    def explain(self, model: Model, X: Matrix, n_threads: int | None) -> Floats:
        """For each row, the Shapley value of each of the user's columns, and then the base."""
        readout, n_inputs = model.readout, len(model.encoding.inputs)
        if not model.meaning.classifies and (n_targets := len(readout.intercept)) > 1:
            raise ValueError(
                f"explain is for one target, but y had {n_targets}; fit a model to each"
            )
        if not self.columns.size:
            raise ValueError(
                "this model was stored without the background that explain needs; fit it again"
            )
        n_cells = X.shape[0] * (n_inputs + 1 + len(readout.intercept))
        require_memory(8 * n_cells, "the explanations", "explain fewer rows at a time")
        with team(n_threads) as t:
            return _core.explain(
                t,
                user_matrix(X),
                model.features.core(),
                readout.weights.T,
                readout.intercept,
                None if model.response is None else model.response.terms,
                model.meaning.classifies,
                model.encoding.sources,
                n_inputs,
                self.columns,
            ).T

    def write(self, record: Record) -> None:
        if self.columns.size:
            record.put(background=self.columns)

    @classmethod
    def read(cls, record: Record, n_columns: int) -> Background:
        if not record.has("background"):
            return cls(np.empty((n_columns, 0)))
        return cls(record.take("background", n_columns, None))
