"""Feature scaling: "standard", "minmax", "l2" or None, with row weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._arrays.validation import core_features

SCALES = ("standard", "minmax", "l2", None)

_ROUNDING = 8 * np.finfo(np.float64).eps


def check_scale(scale: object) -> str | None:
    """Return `scale` if it names a scaling, else raise ValueError."""
    if scale is None or (isinstance(scale, str) and scale in SCALES):
        return scale
    raise ValueError(f"scale must be 'standard', 'minmax', 'l2' or None, not {scale!r}.")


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
        return cls(*_core.column_statistics(team, core_features(X), weights).T)


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map x -> (x - offset) / spread, both (d,); for "l2", x -> x / |x| instead."""

    scale: str | None
    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(
        cls, X: Any, scale: str | None, team: _core.Team, weights: np.ndarray | None = None
    ) -> Scaler:
        """Learn the scaling of X, (N, d), dense or sparse."""
        if check_scale(scale) in ("l2", None):
            return cls(scale, np.zeros(X.shape[1]), np.ones(X.shape[1]))
        return cls.from_statistics(ColumnStatistics.of(X, weights, team), scale)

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
            return _unit_rows(X)
        scaled = X - self.offset
        scaled /= self.spread
        return scaled.astype(X.dtype, copy=False)


def _unit_rows(X: np.ndarray) -> np.ndarray:
    """Zero rows stay zero."""
    # Dividing by the largest entry first keeps the squares from overflowing or underflowing.
    X = X / _nonzero(np.abs(X).max(axis=1))[:, None]
    X /= _nonzero(np.sqrt(np.einsum("ij,ij->i", X, X)))[:, None]
    return X


def _nonzero(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors == 0, 1, divisors)
