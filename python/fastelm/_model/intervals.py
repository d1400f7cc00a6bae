"""Prediction intervals by conformal prediction, as in the core's guided/trust/errors.hpp."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._model.fitted import Model, Readout
from fastelm._model.guided_arrays import parts_of
from fastelm._model.neurons import Neurons
from fastelm._model.record import Record, require
from fastelm._model.warped import WarpedNeurons

SUM_ROUNDING = 1e-12  # so that a coverage of 0.9 is met by nine shares of 0.1
# Only the scores that give these coverages are kept. Any other coverage is rounded up.
_KEPT_COVERAGES = np.r_[np.arange(1, 198) / 200, np.arange(9900, 10001) / 10000]


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Held-out rows' `scores` in ascending order, (n,), and the `coverages` that they give.

    With equal weights the k-th smallest of n covers k / (n + 1), since a new row's score is as
    likely to take any of the n + 1 places among them. Otherwise n is the rows' effective number.

    A score multiplies a row's reaches below and above its prediction. Their logarithms are the
    `levels`, (2, K), interpolated between the `knots`, (K,), plus the outputs of `by_columns`.
    """

    scores: Floats
    coverages: Floats
    bounds: tuple[float, float]
    knots: Floats
    levels: Floats
    by_columns: Model | None = None

    @classmethod
    def of(cls, arrays: _core.ErrorArrays, model: Model) -> ErrorModel:
        order = np.argsort(arrays["scores"], kind="stable")
        coverages = np.cumsum(arrays["weights"][order]) / (1 + 1 / arrays["n_rows"])
        places = coverages[:-1].searchsorted(_KEPT_COVERAGES - SUM_ROUNDING)
        kept = np.intersect1d(places, order)  # of which there are none without rows
        by_columns = None
        if arrays["by_columns"] is not None:
            features, readout, _ = parts_of(arrays["by_columns"], _n_warp_inputs(model))
            by_columns = _on_inputs_of(model, features.groups[0], readout)
        line = arrays["knots"], arrays["levels"].T
        return cls(
            arrays["scores"][order[kept]], coverages[kept], _bounds_of(model), *line, by_columns
        )

    def score(self, coverage: float) -> float:
        """The least score that gives this coverage. It is infinite if there are too few rows."""
        place = np.searchsorted(self.coverages, coverage - SUM_ROUNDING)
        return float(self.scores[place]) if place < len(self.scores) else np.inf

    def checked(self, coverage: object) -> float:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")
        if np.isinf(self.score(float(coverage))):
            most = self.coverages.max(initial=0)
            warnings.warn(
                f"{most / (1 - most):.0f} held-out rows are too few for a coverage of {coverage}, "
                "so the intervals are infinite; ask for less, or fit to more rows",
                stacklevel=3,
            )
        return float(coverage)

    def intervals(
        self, predictions: np.ndarray, X: Matrix, coverage: float, n_threads: int | None = None
    ) -> Floats:
        """The lower and upper ends, (N, 2), around the `predictions` for an encoded X."""
        middle, score = predictions.ravel().astype(float), self.score(coverage)
        logs = np.array([np.interp(middle, self.knots, side) for side in self.levels])
        if self.by_columns is not None:
            logs += self.by_columns.outputs(X, n_threads).T
        below, above = np.exp(logs)
        floor, cap = self.bounds
        low = np.where(middle - below <= floor, floor, middle - score * below)
        return np.column_stack([np.maximum(low, floor), np.minimum(middle + score * above, cap)])

    def write(self, record: Record) -> None:
        record.put(held_out_errors=self.scores, coverages=self.coverages)
        part = record.part(record.fields.setdefault("reaches", {}), "reaches.")
        part.put(prediction_knots=self.knots, prediction_levels=self.levels)
        if self.by_columns is not None:
            self.by_columns.features.groups[0].write(part)
            self.by_columns.readout.write(part)

    @classmethod
    def read(cls, record: Record, model: Model) -> ErrorModel:
        scores = record.take("held_out_errors", None)
        coverages = record.take("coverages", len(scores))
        require((scores >= 0).all(), "held_out_errors is negative")
        require((coverages < 1).all(), "coverages are not below 1")
        if "reaches" not in record.fields:  # version 2, in which every reach is 1
            return cls(scores, coverages, _bounds_of(model), np.arange(2.0), np.zeros((2, 2)))
        part, by_columns = record.part(record.fields["reaches"], "reaches."), None
        knots = part.take("prediction_knots", None)
        require(len(knots) > 1 and (knots[1:] > knots[:-1]).all(), "knots do not ascend")
        if part.has("output_weights"):
            neurons = WarpedNeurons.read(part, _n_warp_inputs(model))
            by_columns = _on_inputs_of(model, neurons, Readout.read(part, neurons.count))
            require(len(by_columns.readout.intercept) == 2, "a row does not have two reaches")
        line = knots, part.take("prediction_levels", 2, len(knots))
        return cls(scores, coverages, _bounds_of(model), *line, by_columns)


def _bounds_of(model: Model) -> tuple[float, float]:
    floor, cap = (-np.inf, np.inf) if model.response is None else model.response.terms[:2, 0]
    return float(floor), float(cap)


def _n_warp_inputs(model: Model) -> int:
    return model.features.n_inputs + model.features.lookups.n_outputs


def _on_inputs_of(model: Model, neurons: Neurons, readout: Readout) -> Model:
    features = replace(model.features, groups=(neurons,))
    return Model(features, readout, model.meaning, model.encoding)
