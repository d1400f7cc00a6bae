"""Feature scaling: "standard", "minmax", "robust", "l2" or None, with row weights."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastelm import _core
from fastelm._backend.validation import user_matrix
from fastelm._model.record import Record, require

LEARNT_SCALES = ("standard", "minmax", "robust")  # those that depend on the rows
SCALES = (*LEARNT_SCALES, "l2", None)

_ROUNDING = 8 * np.finfo(np.float64).eps
# A table of at least this many columns, and at most this share of nonzero cells, is like a count of
# words: each row has a few of many rare things.
_MANY_COLUMNS, _SPARSE_SHARE, _FULL_SHARE = 50, 0.1, 0.99
# Two scalings differ if a column moves by this share of its spread, or its spread by this factor.
# That factor is reached when a fold holds half of a column's variance. Chance must not explain
# either, at this many standard errors.
_LEAST_SHIFT, _LEAST_STRETCH, _STANDARD_ERRORS = 0.1, math.sqrt(2), 5


def check_scale(scale: object) -> str | None:
    """Return `scale` if it names a scaling, else raise ValueError."""
    if scale is None or (isinstance(scale, str) and scale in SCALES):
        return scale
    raise ValueError(f"scale must be 'standard', 'minmax', 'robust', 'l2' or None, not {scale!r}.")


class ColumnStatistics(NamedTuple):
    """Of each column, (d,), over rows of a total `weight`. `nonzero` is a share of that weight.

    A weight of 2 counts as a repeated row, and 0 as an absent one.
    """

    mean: np.ndarray
    std: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    nonzero: np.ndarray
    weight: float

    @classmethod
    def of(cls, X: Any, weights: np.ndarray | None, team: _core.Team) -> ColumnStatistics:
        """Summarise finite X, (N, d): a float array, or a CSR matrix without repeated entries."""
        weights = np.ones(X.shape[0]) if weights is None else weights
        mean, std, low, high, nonzero = _core.column_statistics(team, user_matrix(X), weights).T
        return cls(mean, std, low, high, nonzero, float(weights.sum()))

    def merged(self, other: ColumnStatistics) -> ColumnStatistics:
        """Of both sets of rows. The variance is the mean of theirs plus that of their means."""
        weight = self.weight + other.weight
        p, q, step = self.weight / weight, other.weight / weight, other.mean - self.mean
        within = np.hypot(np.sqrt(p) * self.std, np.sqrt(q) * other.std)
        return ColumnStatistics(
            self.mean + q * step,
            np.hypot(within, np.sqrt(p * q) * step),
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
            p * self.nonzero + q * other.nonzero,
            weight,
        )

    def without(self, part: ColumnStatistics) -> ColumnStatistics:
        """Of the other rows, to the few digits that subtracting leaves, with the same ends."""
        unit, share = np.where(self.std > 0, self.std, 1), part.weight / self.weight
        weight = max(self.weight - part.weight, _ROUNDING * self.weight)
        kept, step = weight / self.weight, (self.mean - part.mean) / unit
        squares = (self.std / unit) ** 2 - share * ((part.std / unit) ** 2 + step**2 / kept)
        return self._replace(
            mean=self.mean + share / kept * step * unit,
            std=unit * np.sqrt(np.maximum(squares / kept, 0)),
            nonzero=np.maximum(self.nonzero - share * part.nonzero, 0) / kept,
            weight=weight,
        )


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
        if scale == "standard" and _is_like_words(statistics.nonzero, indicators):
            spread = _spreads_of_words(statistics)
        if indicators is not None:
            # Divided by its deviation, the rarest category would become the loudest feature.
            spread = np.where(indicators, 1.0, spread)
        # A column that varies only by rounding (0.3 beside 0.1 + 0.2) must not be magnified.
        constant = (high - low <= _ROUNDING * np.abs(high)) | (spread == 0)
        return cls(scale, np.where(constant, low, offset), np.where(constant, 1.0, spread))

    def departs_from(self, other: Scaler, error: float = 0.0) -> bool:
        """Whether some column is scaled otherwise, by enough to matter and by more than chance.

        `error` is the standard error that chance gives a column's mean, against its deviation.
        """
        chance = _STANDARD_ERRORS * error
        shift = np.abs(self.offset / other.spread - other.offset / other.spread)
        stretch = np.abs(np.log(self.spread) - np.log(other.spread))
        return bool(
            (shift > max(_LEAST_SHIFT, chance)).any()
            or (stretch > max(math.log(_LEAST_STRETCH), chance / math.sqrt(2))).any()
        )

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


def _is_like_words(nonzero: np.ndarray, indicators: np.ndarray | None) -> bool:
    shares = nonzero if indicators is None else nonzero[~indicators]
    return len(shares) >= _MANY_COLUMNS and shares.mean() <= _SPARSE_SHARE


def _spreads_of_words(statistics: ColumnStatistics) -> np.ndarray:
    """Spreads that give a row of words a length of about 1, with each word counting alike.

    Divided by its deviation, a word that one row has would be sqrt(N) in that row, and thousands
    of such words would drown the rest. So each column is divided by the size of its nonzero cells,
    and by the root of the number of words in a row. A column with hardly a zero is no word.
    """
    nonzero = statistics.nonzero
    words = (nonzero > 0) & (nonzero < _FULL_SHARE)
    size = np.hypot(statistics.mean, statistics.std) / np.sqrt(np.where(words, nonzero, 1))
    return np.where(words, size * math.sqrt(max(nonzero[words].sum(), 1)), statistics.std)


def _medians_and_spreads(X: Any, weights: np.ndarray | None) -> np.ndarray:
    """(2, d). The spread is the interquartile range.

    Where that is zero, it is the median distance from the median of the values that differ from it.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    counts = weights / weights[weights > 0].min()  # the lightest row counts as one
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
