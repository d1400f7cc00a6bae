"""Feature scaling: "standard", "minmax", "robust", "l2" or None, with row weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastelm import _core
from fastelm._arrays.validation import user_matrix
from fastelm._model.record import Record, require

LEARNT_SCALES = ("standard", "minmax", "robust")  # those that depend on the rows
SCALES = (*LEARNT_SCALES, "l2", None)

_ROUNDING = 8 * np.finfo(np.float64).eps


def check_scale(scale: object) -> str | None:
    """Return `scale` if it names a scaling, else raise ValueError."""
    if scale is None or (isinstance(scale, str) and scale in SCALES):
        return scale
    raise ValueError(f"scale must be 'standard', 'minmax', 'robust', 'l2' or None, not {scale!r}.")


class ColumnStatistics(NamedTuple):
    """Of each column, (d,). A weight of 2 counts as a repeated row, and 0 as an absent one."""

    mean: np.ndarray
    std: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of(cls, X: Any, weights: np.ndarray | None, team: _core.Team) -> ColumnStatistics:
        """Summarise finite X, (N, d): a float array, or a CSR matrix without repeated entries."""
        weights = np.ones(X.shape[0]) if weights is None else weights
        return cls(*_core.column_statistics(team, user_matrix(X), weights).T)


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map x -> (x - offset) / spread, both (d,); for "l2", x -> x / |x| instead.

    Under "robust" the map goes on logarithmically beyond `_core.robust_knee`, so that a wild cell
    cannot outweigh all the others.
    """

    scale: str | None
    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(
        cls,
        X: Any,
        scale: str | None,
        team: _core.Team,
        weights: np.ndarray | None = None,
        indicators: np.ndarray | None = None,
    ) -> Scaler:
        """Learn the scaling of X, (N, d), dense or sparse. `indicators` marks the 0/1 columns."""
        if check_scale(scale) not in LEARNT_SCALES:
            return cls.fixed(X.shape[1], scale)
        statistics = ColumnStatistics.of(X, weights, team)
        if scale == "robust":
            median, spread = _medians_and_spreads(X, weights)
            statistics = statistics._replace(mean=median, std=spread)
        return cls.from_statistics(statistics, scale, indicators)

    @classmethod
    def fixed(cls, n_features: int, scale: str | None = None) -> Scaler:
        """One of the scalings that learn nothing from the rows."""
        return cls(scale, np.zeros(n_features), np.ones(n_features))

    @classmethod
    def from_statistics(
        cls, statistics: ColumnStatistics, scale: str | None, indicators: np.ndarray | None = None
    ) -> Scaler:
        """The scaling of the rows that `statistics` describes. Constant columns map to zero."""
        low, high = statistics.minimum, statistics.maximum
        if check_scale(scale) in ("standard", "robust"):
            offset, spread = statistics.mean, statistics.std
        elif scale == "minmax":
            offset, spread = low, high - low
        else:
            return cls.fixed(len(low), scale)
        if indicators is not None:
            # Divided by its deviation, the rarest category would become the loudest feature.
            spread = np.where(indicators, 1.0, spread)
        # A column that varies only by rounding (0.3 beside 0.1 + 0.2) must not be magnified.
        constant = (high - low <= _ROUNDING * np.abs(high)) | (spread == 0)
        return cls(scale, np.where(constant, low, offset), np.where(constant, 1.0, spread))

    def core(self, groups: list[_core.Neurons]) -> _core.FeatureMap:
        """The core's feature map of this scaling and these neurons."""
        return _core.FeatureMap(
            self.offset, self.spread, self.scale == "l2", self.scale == "robust", groups
        )

    def transform(self, X: Any) -> np.ndarray:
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


def _medians_and_spreads(X: Any, weights: np.ndarray | None) -> np.ndarray:
    """(2, d). The spread is the interquartile range.

    Where that is zero, it is the median distance from the median of the values that differ from it.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    # Weights count rows, so the lightest is made to count as at least one.
    counts = weights / min(weights[weights > 0].min(), 1)
    X, total = X.tocsc() if sparse.issparse(X) else X, counts.sum()
    result = np.zeros((2, X.shape[1]))
    for j in range(X.shape[1]):
        if sparse.issparse(X):
            stored = slice(X.indptr[j], X.indptr[j + 1])
            each = counts[X.indices[stored]]
            values, each = np.append(X.data[stored], 0.0), np.append(each, total - each.sum())
        else:
            values, each = X[:, j].astype(float), counts
        lower, median, upper = _quantiles(values, each, [0.25, 0.5, 0.75])
        result[:, j] = median, upper - lower
        if upper == lower and (differs := (values != median) & (each > 0.5)).any():
            result[1, j] = _quantiles(np.abs(values[differs] - median), each[differs], [0.5])[0]
    return result


def _quantiles(values: np.ndarray, counts: np.ndarray, shares: list[float]) -> np.ndarray:
    """NumPy's quantiles of the values, each repeated by its count: 0, or at least 1."""
    order = np.flatnonzero(counts > 0.5)
    order = order[np.argsort(values[order])]
    last = counts[order].cumsum() - 1
    places = np.column_stack([last - (counts[order] - 1), last]).ravel()
    return np.interp(np.multiply(shares, last[-1]), places, values[order].repeat(2))
