"""Which rows belong together, and so are held out together. The core's rows/related.hpp decides.

The sweep, `fastelm fit` and every estimator ask here.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.validation import user_matrix
from fastelm._model.scaling import ColumnStatistics, Scaler
from fastelm._model.targets import Targets
from fastelm._tables import Encoding
from fastelm._tables.weights import row_counts

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

# Near copies that make up less of the rows than this would hardly move a score.
_LEAST_SHARE = 0.02
# A sample of this many times sqrt(N) rows keeps about 800 pairs if every row has one copy.
_SAMPLE_FACTOR = 40


class Related(NamedTuple):
    """Of each row, (N,): the row that stands for its group, and whether it repeats by chance.

    A row that is alone, has no weight, or repeats by chance stands for itself.
    """

    leaders: Indices
    by_chance: NDArray[np.bool_]

    @property
    def n_copies(self) -> int:
        """The number of rows for which another stands."""
        return int(np.count_nonzero(self.leaders != np.arange(len(self.leaders))))

    def for_leave_one_out(self, targets: Targets, weights: Floats) -> tuple[Indices, Floats]:
        """The representatives and held weights that the core takes. Either is empty if needless.

        The core holds a group out as its mean row, so each class in it is a group of its own.
        """
        representatives, held = np.empty(0, np.int64), np.empty(0)
        if self.n_copies:
            representatives = self.leaders
        if self.n_copies and targets.classes is not None:
            pairs = self.leaders * len(targets.classes) + targets.values
            _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
            leads_its_class = targets.values[self.leaders] == targets.values
            representatives = np.where(leads_its_class, self.leaders, firsts[places])
        if self.by_chance.any():
            held = np.where(self.by_chance, weights / np.maximum(row_counts(weights), 1), np.inf)
        return representatives, held


class Fingerprints(NamedTuple):
    """A few numbers for each row, from which related rows are found: (12, N) and (N, fields)."""

    points: NDArray[np.float32]
    keys: NDArray[np.uint32]

    @classmethod
    def of(
        cls,
        X: Any,
        statistics: ColumnStatistics,
        overlaps: Indices,
        encoding: Encoding | None,
        team: _core.Team,
        rows: Indices | None = None,
    ) -> Fingerprints:
        """Of a block or its `rows`, given the whole's statistics and `_core.latest_overlaps`."""
        spread = Scaler.from_statistics(statistics, "standard").spread
        sources = np.arange(X.shape[1]) if encoding is None or encoding.plain else encoding.sources
        matrix = user_matrix(X)
        return cls(
            *_core.fingerprints(team, matrix, rows, statistics.mean, spread, overlaps, sources)
        )

    def related(
        self,
        team: _core.Team,
        weights: Floats,
        groups: Indices | None = None,
        targets: Targets | None = None,
        least_share: float = _LEAST_SHARE,
    ) -> Related:
        codes = None if targets is None else targets.codes()
        classifies, counts = (
            targets is not None and targets.classes is not None,
            row_counts(weights),
        )
        return Related(
            *_core.related_rows(team, *self, counts, codes, classifies, groups, least_share)
        )


def related_rows(
    X: Any,
    team: _core.Team,
    weights: Floats | None = None,
    encoding: Encoding | None = None,
    groups: Indices | None = None,
    targets: Targets | None = None,
) -> Related:
    """Join the caller's `groups`, equal rows, near copies, and records that differ in one column.

    X is a float array or a CSR matrix, which `encoding` made. The cost is about N (d + log N).
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    return _fingerprints(X, weights, encoding, team).related(team, weights, groups, targets)


def seem_unrelated(
    X: Any, team: _core.Team, weights: Floats, encoding: Encoding | None, targets: Targets
) -> bool:
    """Whether a sample shows that hardly any of many rows repeat, at a small share of the cost."""
    present = np.flatnonzero(weights)
    n_sampled = _SAMPLE_FACTOR * math.isqrt(len(present))
    if len(present) <= 2 * n_sampled:
        return False
    rows = np.sort(np.random.default_rng(0).choice(present, n_sampled, replace=False))
    sampled = weights * np.bincount(rows, minlength=len(weights))
    found = _fingerprints(X, sampled, encoding, team, rows).related(
        team, weights[rows], None, Targets(targets.values[rows], targets.classes), least_share=0
    )
    return not (found.n_copies or found.by_chance.any())


def _fingerprints(
    X: Any,
    weights: Floats,
    encoding: Encoding | None,
    team: _core.Team,
    rows: Indices | None = None,
) -> Fingerprints:
    overlaps = _core.latest_overlaps(user_matrix(X), weights)
    return Fingerprints.of(X, ColumnStatistics.of(X, weights, team), overlaps, encoding, team, rows)
