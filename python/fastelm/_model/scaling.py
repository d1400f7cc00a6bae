"""Feature scaling: "standard", "minmax", "robust", "l2" or None, with row weights.

The core learns them (rows/scaler.hpp). Here they are held as arrays, so that they pickle.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import user_matrix
from fastelm._model.record import Record, require

LEARNT_SCALES = ("standard", "minmax", "robust")  # those that depend on the rows
SCALES = (*LEARNT_SCALES, "l2", None)


def check_scale(scale: object) -> str | None:
    """Return `scale` if it names a scaling, else raise ValueError."""
    if scale is None or (isinstance(scale, str) and scale in SCALES):
        return scale
    raise ValueError(f"scale must be 'standard', 'minmax', 'robust', 'l2' or None, not {scale!r}.")


def core_scale(scale: object) -> _core.Scale:
    return _core.Scale.__members__[check_scale(scale) or "none"]


class ColumnStatistics(NamedTuple):
    """Of each column, (d,), over rows of a total `weight`. `nonzero` is a share of that weight.

    A weight of 2 counts as a repeated row, and 0 as an absent one.
    """

    mean: Floats
    std: Floats
    minimum: Floats
    maximum: Floats
    nonzero: Floats
    weight: float

    @classmethod
    def of(cls, X: Matrix, weights: Floats | None, team: _core.Team) -> ColumnStatistics:
        """Summarise finite X, (N, d): a float array, or a CSR matrix without repeated entries."""
        weights = np.ones(X.shape[0]) if weights is None else weights
        return cls(*_core.column_statistics(team, user_matrix(X), weights))

    def merged(self, other: ColumnStatistics) -> ColumnStatistics:
        """Of both sets of rows."""
        return ColumnStatistics(*_core.merged_statistics(self, other))


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map x -> (x - offset) / spread, both (d,); for "l2", x -> x / |x| instead.

    Under "robust" the map goes on logarithmically beyond `_core.robust_knee`, so that a wild cell
    cannot outweigh all the others.
    """

    scale: str | None
    offset: Floats
    spread: Floats

    @classmethod
    def fit(
        cls,
        X: Matrix,
        scale: str | None,
        team: _core.Team,
        weights: Floats | None = None,
        indicators: NDArray[np.bool_] | None = None,
    ) -> Scaler:
        """Learn the scaling of X, (N, d), dense or sparse. `indicators` marks the 0/1 columns."""
        weights = np.ones(X.shape[0]) if weights is None else weights
        learnt = _core.fit_scaler(team, user_matrix(X), weights, core_scale(scale), indicators)
        return cls(scale, learnt.offset, learnt.spread)

    @classmethod
    def fixed(cls, n_features: int, scale: str | None = None) -> Scaler:
        """One of the scalings that learn nothing from the rows."""
        return cls(scale, np.zeros(n_features), np.ones(n_features))

    @classmethod
    def from_statistics(
        cls,
        statistics: ColumnStatistics,
        scale: str | None,
        indicators: NDArray[np.bool_] | None = None,
    ) -> Scaler:
        """The scaling of the rows that `statistics` describes. Constant columns map to zero."""
        learnt = _core.scaler_of_statistics(statistics, core_scale(scale), indicators)
        return cls(scale, learnt.offset, learnt.spread)

    def core(self, groups: list[_core.Neurons]) -> _core.FeatureMap:
        """The core's feature map of this scaling and these neurons."""
        return _core.FeatureMap(
            self.offset, self.spread, self.scale == "l2", self.scale == "robust", groups
        )

    def transform(self, X: Matrix) -> Floats:
        """Scaled X, (N, d), dense and in float64."""
        return _core.scaled(user_matrix(X), self.core([])).T

    def write(self, record: Record) -> None:
        record.fields["scale"] = self.scale
        record.put(offset=self.offset, spread=self.spread)

    @classmethod
    def read(cls, record: Record) -> Scaler:
        offset = record.take("offset", None)
        spread = record.take("spread", len(offset))
        require(len(spread) and (spread > 0).all(), "spread is not positive")
        return cls(check_scale(record.fields["scale"]), offset, spread)
