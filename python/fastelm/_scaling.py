"""Feature scaling: "standard", "minmax", "l2" or None, with row weights and in batches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

SCALES = ("standard", "minmax", "l2", None)

_BLOCK_ENTRIES = 2**16  # the passes over a dense block then run in cache
_ROUNDING = 8 * np.finfo(np.float64).eps


def check_scale(scale: object) -> str | None:
    """Return `scale` if it names a scaling, else raise ValueError."""
    if scale is None or (isinstance(scale, str) and scale in SCALES):
        return scale
    raise ValueError(f"scale must be 'standard', 'minmax', 'l2' or None, not {scale!r}.")


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """Weighted statistics of each column, as (d,) float64 arrays, and the total weight.

    A weight of 2 counts as a repeated row, and a weight of 0 as an absent one. The deviation is
    kept rather than the variance, which would overflow for features beyond 1e154.
    """

    weight: float
    mean: np.ndarray
    std: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    @classmethod
    def of(cls, X: Any, sample_weight: np.ndarray | None = None) -> ColumnStatistics:
        """Summarise finite X, (N, d), dense or sparse, without a dense copy of it."""
        n_rows, n_features = X.shape
        weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
        if not weights.any():
            zeros = np.zeros(n_features)
            return cls(0.0, zeros, zeros, zeros, zeros)
        if sparse.issparse(X):
            return _sparse_statistics(X, weights)
        step = max(64, _BLOCK_ENTRIES // n_features)
        blocks = (slice(start, start + step) for start in range(0, n_rows, step))
        parts = (
            _dense_statistics(X[rows], weights[rows]) for rows in blocks if weights[rows].any()
        )
        return reduce(cls.merge, parts)

    def merge(self, other: ColumnStatistics) -> ColumnStatistics:
        """The statistics of both sets of rows together.

        With shares p + q = 1 of the weight, var = p var_1 + q var_2 + p q (mean_2 - mean_1)^2.
        No term is negative, so nothing cancels.
        """
        if self.weight == 0 or other.weight == 0:
            return self if self.weight else other
        weight = self.weight + other.weight
        p, q = self.weight / weight, other.weight / weight
        shift = other.mean - self.mean
        within = np.hypot(np.sqrt(p) * self.std, np.sqrt(q) * other.std)
        return ColumnStatistics(
            weight,
            self.mean + q * shift,
            np.hypot(within, np.sqrt(p * q) * shift),
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
        )


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map x -> (x - offset) / spread, both (d,); for "l2", x -> x / |x| instead."""

    scale: str | None
    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: Any, scale: str | None, sample_weight: np.ndarray | None = None) -> Scaler:
        """Learn the scaling of X, (N, d), dense or sparse."""
        if check_scale(scale) in ("l2", None):
            return cls(scale, np.zeros(X.shape[1]), np.ones(X.shape[1]))
        return cls.from_statistics(ColumnStatistics.of(X, sample_weight), scale)

    @classmethod
    def from_statistics(cls, statistics: ColumnStatistics, scale: str | None) -> Scaler:
        """The scaling of the rows that `statistics` describes. Constant columns map to zero."""
        low, high = statistics.minimum, statistics.maximum
        if check_scale(scale) == "standard":
            offset, spread = statistics.mean, statistics.std
        elif scale == "minmax":
            offset, spread = low, high - low
        else:
            return cls(scale, np.zeros_like(low), np.ones_like(low))
        # A column that varies only by rounding (0.3 beside 0.1 + 0.2) must not be magnified.
        constant = (high - low <= _ROUNDING * np.abs(high)) | (spread == 0)
        return cls(scale, np.where(constant, low, offset), np.where(constant, 1.0, spread))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Scale dense X, (N, d), keeping its float type. With scale=None this is X itself."""
        if self.scale is None:
            return X
        if self.scale == "l2":
            return unit_rows(X)
        scaled = X - self.offset
        scaled /= self.spread
        return scaled.astype(X.dtype, copy=False)

    def fold_into(self, W: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (W', b') with X W' + b' = ((X - offset) / spread) W + b, so X can stay sparse.

        This loses log10(offset / spread) digits, which `transform` does not. For "l2" it changes
        nothing: pass the rows through `unit_rows`.
        """
        return W / self.spread[:, None], b - np.einsum("i,ij->j", self.offset / self.spread, W)


def unit_rows(X: Any) -> Any:
    """A copy of X, (N, d), dense or sparse, with rows of unit length. Zero rows stay zero."""
    if sparse.issparse(X):
        X = _canonical_copy(X, X.dtype)
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        largest = np.zeros(X.shape[0], X.dtype)
        np.maximum.at(largest, rows, np.abs(X.data))
        X.data /= _nonzero(largest)[rows]
        X.data /= _nonzero(np.sqrt(np.bincount(rows, X.data**2, X.shape[0])))[rows]
        return X
    # Dividing by the largest entry first keeps the squares from overflowing or underflowing.
    X = X / _nonzero(np.abs(X).max(axis=1))[:, None]
    X /= _nonzero(np.sqrt(np.einsum("ij,ij->i", X, X)))[:, None]
    return X


def _nonzero(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors == 0, 1, divisors)


def _power_of_two_unit(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A unit for each column in which its entries are exact and its squares are in range."""
    return np.ldexp(0.5, np.frexp(np.maximum(-low, high))[1])


def _canonical_copy(X: Any, dtype: Any) -> Any:
    X = sparse.csr_array(X, dtype=dtype, copy=True)
    X.sum_duplicates()
    return X


def _dense_statistics(X: np.ndarray, weights: np.ndarray) -> ColumnStatistics:
    if not weights.all():
        X, weights = X[weights != 0], weights[weights != 0]
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    unit = _power_of_two_unit(low, high)
    shares = weights / weights.sum()
    Z = np.divide(X, unit, order="C")
    mean = np.einsum("i,ij->j", shares, Z)
    Z -= mean
    Z *= Z
    std = np.sqrt(np.einsum("i,ij->j", shares, Z))
    return ColumnStatistics(float(weights.sum()), mean * unit, std * unit, low, high)


def _sparse_statistics(X: Any, weights: np.ndarray) -> ColumnStatistics:
    X = _canonical_copy(X, np.float64)
    if not weights.all():
        X, weights = X[np.flatnonzero(weights)], weights[weights != 0]
    low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    unit = _power_of_two_unit(low, high)
    columns, n_features = X.indices, X.shape[1]
    shares = np.repeat(weights / weights.sum(), np.diff(X.indptr))
    values = X.data / unit[columns]
    mean = np.bincount(columns, shares * values, n_features)
    variance = np.bincount(columns, shares * (values - mean[columns]) ** 2, n_features)
    has_zeros = np.bincount(columns, minlength=n_features) < len(weights)
    share_of_zeros = has_zeros * np.maximum(1 - np.bincount(columns, shares, n_features), 0)
    std = np.sqrt(variance + share_of_zeros * mean**2)
    return ColumnStatistics(float(weights.sum()), mean * unit, std * unit, low, high)
