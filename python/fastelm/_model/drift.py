"""Whether a stream's columns have moved so far that their scaling is to be learnt again."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.validation import user_matrix
from fastelm._model.rows import Rows
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, core_scale
from fastelm._model.training import Training

# A fit of n stand-ins errs by about L / n more than one of all the rows. It is made if the scaled
# rows are further from where they should be than this times that, in shares of their mean square.
_WORTH_RESTARTING = 3


class Drift(NamedTuple):
    """The encoded columns' statistics at the last review, and with the rows since."""

    reviewed: ColumnStatistics
    current: ColumnStatistics

    @classmethod
    def of(cls, rows: Rows, scale: str | None, team: _core.Team) -> Drift | None:
        """None under a scaling that does not follow the rows."""
        if scale not in LEARNT_SCALES:
            return None
        statistics = ColumnStatistics.of(rows.X, rows.weights, team)
        return cls(statistics, statistics)

    def with_rows(
        self, rows: Rows, scale: str | None, n_rows: int, team: _core.Team
    ) -> tuple[Drift, bool]:
        """With more rows, which make `n_rows`; and whether they now need another scaling."""
        # Medians cannot be merged, so the mean and the deviation stand in for them.
        merged = core_scale("standard" if scale == "robust" else scale)
        chance = 1 / math.sqrt(n_rows)  # the standard error of a mean, in deviations
        current, matters = _core.drifted(
            team, *self, user_matrix(rows.X), rows.weights, merged, rows.indicators, chance
        )
        return Drift(self.reviewed, ColumnStatistics(*current)), matters


def is_worth_restarting(training: Training, rows: Rows, n_stand_ins: int, team: _core.Team) -> bool:
    """Compares the mean square distance between the rows under two scalings with their own."""
    used, right = training.features.scaler, rows.scaler(training.settings.scale, team)
    seen = ColumnStatistics.of(rows.X, rows.weights, team)
    means = [(seen.mean - each.offset) / each.spread for each in (used, right)]
    deviations = [seen.std / each.spread for each in (used, right)]
    off = np.square(np.subtract(*means)).sum() + np.square(np.subtract(*deviations)).sum()
    size = np.square(means[1]).sum() + np.square(deviations[1]).sum()
    return bool(off > size * _WORTH_RESTARTING * training.features.n_neurons / n_stand_ins)
