"""From the outputs that the core delivers, piece by piece, to the folds' scores."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._backend.validation import user_matrix
from fastelm._model.blocks import Caller
from fastelm._model.features import FeatureMap
from fastelm._model.targets import Targets
from fastelm._runtime.team import ONE_THREAD
from fastelm._selection.metrics import Tested
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset, scored_sizes
from fastelm._sweep.protocol import Protocol


class SplitRows(NamedTuple):
    """What goes with X, or a block of it, in one split.

    The targets and weights are for each row of X. The split uses its `rows`, with these `fold_ids`,
    and has them at these `places`. Numbers count in the `unit` of all the blocks' targets.
    """

    targets: Targets
    unit: Floats | None
    fit_weights: Floats
    score_weights: Floats | None
    rows: np.ndarray
    fold_ids: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, data: Dataset, split: Split) -> SplitRows:
        rows, fit_weights = np.arange(data.n_rows)[split.rows], data.fit_weights(data.seen(split))
        fold_ids, places = split.fold_ids.astype(np.int64), np.arange(len(rows))
        unit = data.targets.unit if data.targets.classes is None else None
        return cls(data.targets, unit, fit_weights, data.sample_weight, rows, fold_ids, places)

    def within(self, block: slice) -> SplitRows:
        used = (self.rows >= block.start) & (self.rows < block.stop)
        return SplitRows(
            self.targets.take(block),
            self.unit,
            self.fit_weights[block],
            None if self.score_weights is None else self.score_weights[block],
            self.rows[used] - block.start,
            self.fold_ids[used],
            self.places[used],
        )

    def under(self, features: FeatureMap, X: object) -> _core.TrainingRows:
        """Numeric targets are brought near 1, so that their squares cannot overflow or vanish."""
        values = self.targets.values if self.unit is None else self.targets.values / self.unit
        return _core.TrainingRows(
            user_matrix(X),
            features.core(),
            np.asfortranarray(values.T),
            self.targets.n_outputs,
            self.fit_weights,
            _core.Masking(0, 0, 0),
        )

    def tested(self, chosen: np.ndarray, folds: range) -> Tested:
        """`chosen` indexes `rows`: those that one fold scores, or that several hold out in turn."""
        rows = self.rows[chosen]
        sizes = np.bincount(self.fold_ids[chosen]) if len(folds) > 1 else np.array([len(chosen)])
        weights = None if self.score_weights is None else self.score_weights[rows]
        return Tested(rows, sizes[sizes > 0], weights)


class Tally(NamedTuple):
    """What is kept of some rows of a fold, or of all the folds whole.

    The models are ordered by penalty and then width. There is a sum for each additive metric. For
    the others, `outputs` is (models, rows, M).
    """

    folds: range
    penalties: list[int]
    places: np.ndarray
    sums: list[Floats]
    outputs: Floats | None


class Tallier(NamedTuple):
    """The part of the scoring that can go to another machine. `finish` is a protocol's own step."""

    formulas: list[_core.Formula]
    keeps_outputs: bool
    finish: Callable[[Floats], Floats] | None

    def tally(
        self,
        rows: SplitRows,
        penalties: list[int],
        chosen: np.ndarray,
        values: Floats,
        trained_fold: int,
        team: _core.Team = ONE_THREAD,
    ) -> Tally:
        first, last = rows.fold_ids[chosen[[0, -1]]] if trained_fold < 0 else [trained_fold] * 2
        folds = range(first, last + 1)
        truth, n_outputs = rows.tested(chosen, folds).truth(rows.targets, rows.unit), len(values)
        sums = _core.settle_and_tally(team, [] if self.finish else self.formulas, truth, values)
        outputs = values.T.reshape(-1, len(chosen), n_outputs)
        if self.finish:
            outputs = self.finish(outputs)
            sums = _core.tally(team, self.formulas, truth, outputs.reshape(-1, n_outputs).T)
        kept = outputs if self.keeps_outputs else None
        return Tally(folds, penalties, rows.places[chosen], sums, kept)


class Scoreboard:
    """`scores` is (metrics, penalties, widths, folds). Later outputs replace earlier ones."""

    def __init__(
        self,
        data: Dataset,
        rows: SplitRows,
        side: _core.Scored,
        finish: Callable[[Floats], Floats],
        caller: Caller,
    ) -> None:
        self._data, self._rows, self._caller = data, rows, caller
        formulas = [m.formula for m in data.metrics if m.formula is not None and m.is_additive]
        has_step = type(data.design.protocol).outputs is not Protocol.outputs
        keeps_outputs = len(formulas) < len(data.metrics)
        self.tallier = Tallier(formulas, keeps_outputs, finish if has_step else None)
        self._sizes = scored_sizes(rows.fold_ids, side)
        self._unfinished: dict[range, list[Tally]] = {}
        _, n_widths, n_penalties, _ = data.outcome_shape
        self.scores = np.full((len(data.metrics), n_penalties, n_widths, len(self._sizes)), np.nan)

    def take(self, penalties: list[int], places: np.ndarray, values: Floats, fold: int) -> None:
        """A piece from the core."""
        self.add(self.tallier.tally(self._rows, penalties, places, values, fold, self._caller.team))

    def add(self, tally: Tally) -> None:
        """Score the tally's folds once all of their rows are there."""
        data, folds = self._data, slice(tally.folds.start, tally.folds.stop)
        parts = self._unfinished.setdefault(tally.folds, [])
        parts.append(tally)
        if sum(len(part.places) for part in parts) < self._sizes[folds].sum():
            return
        del self._unfinished[tally.folds]
        places, outputs = tally.places, tally.outputs
        if len(parts) > 1:
            places = np.concatenate([part.places for part in parts])
            if kept := [part.outputs for part in parts if part.outputs is not None]:
                outputs = np.concatenate(kept, axis=1)[:, np.argsort(places)]
            places.sort()
        tested = self._rows.tested(places, tally.folds)
        sums = zip(*(part.sums for part in parts), strict=True)
        for own, metric in zip(self.scores, data.metrics, strict=True):
            if metric.formula is not None and metric.is_additive:
                total = reduce(np.add, next(sums))
                scores = metric.formula.finish(tested.truth(data.targets), total).T
            else:
                assert outputs is not None
                X, (team, checkpoint, _) = data.local_X, self._caller
                scores = metric.scores(outputs, tested, X, None, checkpoint, team)
            own[tally.penalties, :, folds] = scores.reshape(len(tally.penalties), own.shape[1], -1)
