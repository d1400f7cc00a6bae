"""Which rows belong together, and so are held out together. The core's rows/related.hpp decides.

The sweep, `fastelm fit` and every estimator ask here.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import user_matrix
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.targets import Targets
from fastelm._tables import Encoding

Indices = NDArray[np.int64]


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
        """The representatives and held weights that a fit takes. Either is empty if needless."""
        return _core.held_together(*self, _observations(weights, targets))


class Fingerprints(NamedTuple):
    """A few numbers for each row, from which related rows are found: (12, N) and (N, fields)."""

    points: NDArray[np.float32]
    keys: NDArray[np.uint32]

    @classmethod
    def of(
        cls,
        X: Matrix,
        statistics: ColumnStatistics,
        overlaps: Indices,
        encoding: Encoding | None,
        team: _core.Team,
        rows: Indices | None = None,
    ) -> Fingerprints:
        """Of a block or its `rows`, given the whole's statistics and `_core.latest_overlaps`."""
        sources = sources_of(encoding)
        return cls(*_core.fingerprints(team, user_matrix(X), rows, statistics, overlaps, sources))

    def related(
        self,
        team: _core.Team,
        weights: Floats,
        groups: Indices | None = None,
        targets: Targets | None = None,
    ) -> Related:
        observations = _observations(weights, targets, groups)
        return Related(*_core.related_by_fingerprints(team, *self, observations))


def related_rows(
    X: Matrix,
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
    observations = _observations(weights, targets, groups)
    sources, codes = sources_of(encoding), None if encoding is None else encoding.code_outputs
    return Related(*_core.related_rows(team, user_matrix(X), sources, observations, codes))


def seem_unrelated(
    X: Matrix, team: _core.Team, weights: Floats, encoding: Encoding | None, targets: Targets
) -> bool:
    """Whether a sample of a large X shows that hardly any rows repeat, at far less cost."""
    observations = _observations(weights, targets)
    return _core.seem_unrelated(team, user_matrix(X), sources_of(encoding), observations)


def sources_of(encoding: Encoding | None) -> Indices | None:
    """The user's column behind each column of X, unless each is its own."""
    return None if encoding is None or encoding.plain else encoding.sources


def _observations(
    weights: Floats, targets: Targets | None, groups: Indices | None = None
) -> tuple[Floats, Indices | None, Floats | None, Indices | None]:
    """As the core takes them, with the targets as labels or else as numbers."""
    if targets is None:
        return weights, None, None, groups
    if targets.classes is None:
        return weights, None, targets.values.T, groups
    return weights, targets.values, None, groups
