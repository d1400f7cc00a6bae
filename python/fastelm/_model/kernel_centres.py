"""Which rows a kernel is centred on, and the factor R of their kernel matrix K = R'R.

Under a polynomial or linear kernel k(x, x) has no bound, and a few *large* rows can outweigh all
the others together. Rounding, measured against those, would seem to swamp the ordinary rows. So it
is measured against the ordinary rows, and the large ones are kept to the first rows of R.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.validation import user_matrix
from fastelm._model.rows import Rows

_EPSILON = np.finfo(np.float64).eps
_MOST_LARGE_SHARE = 0.1  # more rows than this are a heavy tail of the data, and no exceptions
# A whitened feature is damped to this many times the size of all the ordinary rows together. That
# raises its penalty, which still moves its weight by only about the inverse square of this.
_LOUDEST_FEATURE = 1e4

_Matrix = NDArray[np.float64]


class Centres(NamedTuple):
    rows: NDArray[np.int64]  # of X, all distinct
    weights: _Matrix  # the total of each one's copies
    places: NDArray[np.int64] | None  # the centre that each row equals, if every row has one
    large: NDArray[np.bool_]  # of each row of X

    @classmethod
    def of(
        cls, rows: Rows, sizes: _Matrix, most: int | None, seed: int, team: _core.Team
    ) -> Centres:
        """The large rows, and then the distinct rows of least hash, up to `most` in all.

        `sizes` are the logarithms of k(x, x). The choice depends neither on the order and the
        repeats of the rows nor on the units and the rounding of the columns.
        """
        present = np.flatnonzero(rows.weights)
        keys = _core.row_keys(team, user_matrix(rows.X), present, seed % 2**64)
        _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
        distinct, totals = present[first], np.bincount(copies, rows.weights[present]).astype(float)
        large = sizes >= _least_large_size(sizes[distinct])
        if most is not None and most < len(distinct):
            chosen = np.argsort(~large[distinct], kind="stable")[:most]
            return cls(distinct[chosen], totals[chosen], None, large)
        places = np.zeros(len(rows.weights), np.int64)  # any will do for a row of weight zero
        places[present] = copies
        return cls(distinct, totals, places, large)


class Factor(NamedTuple):
    """R, (rank, n), for the centres in this `order`, and a `damping` of at most 1 for each row."""

    R: _Matrix
    order: NDArray[np.int64]
    damping: _Matrix

    @classmethod
    def of(cls, K: _Matrix, large: NDArray[np.bool_], team: _core.Team) -> Factor:
        """It overwrites K, and drops each centre that the others represent to rounding."""
        if not K.diagonal().max() > 0:
            K[0, 0] = 1  # the kernel is zero on all rows; one centre stays, and has no effect
        ordinary = K.diagonal()[~large | large.all()]
        length = np.sqrt(ordinary.sum())
        # Scaled down to this length, the large centres are still the first pivots.
        scales = np.maximum(np.sqrt(np.abs(K.diagonal())) / length, 1)
        if large.any():
            K /= np.outer(scales, scales)
        rank, order = _core.pivoted_cholesky(team, K, np.sqrt(len(K) * _EPSILON * ordinary.max()))
        R = np.tril(K[:rank].T).T
        R *= scales[order]
        peaks = np.maximum(R.max(axis=1), -R.min(axis=1))
        return cls(R, order, np.minimum(_LOUDEST_FEATURE * length / peaks, 1)[:, None])

    @property
    def kept(self) -> NDArray[np.int64]:
        return self.order[: len(self.R)]

    def triangle(self) -> _Matrix:
        """The T for which k(x, C) T^-1, over the kept centres, are the damped whitened features."""
        return np.divide(self.R[:, : len(self.R)], self.damping, order="F")

    def features_of(self, centres: NDArray[np.int64]) -> _Matrix:
        """Those features for rows that are these centres. They are just columns of R."""
        features: _Matrix = self.R.T[np.argsort(self.order)[centres]]
        features *= self.damping.T
        return features


def _least_large_size(sizes: _Matrix) -> float:
    """The least of the few largest `sizes` that exceeds all the smaller together, or infinity."""
    sizes = np.sort(sizes)
    first = len(sizes) - int(_MOST_LARGE_SHARE * len(sizes))
    outweighs = sizes[first:] > np.logaddexp.accumulate(sizes)[first - 1 : -1]
    return float(sizes[first:][outweighs].min(initial=np.inf))
