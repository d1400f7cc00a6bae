"""From the held-out outputs that the core delivers, piece by piece, to the folds' scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.validation import user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.targets import Targets
from fastelm._selection.formulas import Floats, Formula, Tested
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset


@dataclass(frozen=True, eq=False)
class _BlockOfTargets(Targets):
    """It counts in the unit of all the rows, so that the blocks' tallies add up."""

    whole_unit: Floats | None = None

    @cached_property
    def unit(self) -> Floats:
        assert self.whole_unit is not None
        return self.whole_unit


class SplitRows(NamedTuple):
    """What goes with X, or a block of it, in one split.

    The targets and weights are for each row of X. The split uses its `rows`, with these `fold_ids`,
    and has them at these `places`.
    """

    targets: Targets
    fit_weights: Floats
    score_weights: Floats | None
    rows: np.ndarray
    fold_ids: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, data: Dataset, split: Split) -> SplitRows:
        rows, fit_weights = np.arange(data.n_rows)[split.rows], data.fit_weights(data.seen(split))
        fold_ids, places = split.fold_ids.astype(np.int64), np.arange(len(rows))
        return cls(data.targets, fit_weights, data.sample_weight, rows, fold_ids, places)

    def within(self, block: slice) -> SplitRows:
        whole, used = self.targets, (self.rows >= block.start) & (self.rows < block.stop)
        unit = whole.unit if whole.classes is None else None
        return SplitRows(
            _BlockOfTargets(whole.values[block], whole.classes, unit),
            self.fit_weights[block],
            None if self.score_weights is None else self.score_weights[block],
            self.rows[used] - block.start,
            self.fold_ids[used],
            self.places[used],
        )

    def under(self, features: FeatureMap, X: object) -> _core.TrainingRows:
        """Numeric targets are brought near 1, so that their squares cannot overflow or vanish."""
        targets = self.targets
        values = targets.values / targets.unit if targets.classes is None else targets.values
        return _core.TrainingRows(
            user_matrix(X),
            features.core(),
            np.asfortranarray(values.T),
            targets.n_outputs,
            self.fit_weights,
            _core.Masking(0, 0, 0),
        )

    def tested(self, chosen: np.ndarray) -> Tested:
        """`chosen` indexes `rows`, fold after fold."""
        rows, sizes = self.rows[chosen], np.bincount(self.fold_ids[chosen])
        weights = None if self.score_weights is None else self.score_weights[rows]
        return Tested(rows, sizes[sizes > 0], weights)


class Tally(NamedTuple):
    """What is kept of some rows of a fold, for models that are ordered by penalty and then width.

    There is a sum for each additive metric. For the others, `outputs` is (models, rows, M).
    """

    fold: int
    penalties: tuple[int, ...]
    places: np.ndarray
    sums: list[Floats]
    outputs: Floats | None


class Tallier(NamedTuple):
    """The part of the scoring that can go to another machine. `finish` is the protocol's step."""

    formulas: list[Formula]
    keeps_outputs: bool
    finish: Callable[[Floats], Floats]

    def scored(self, values: Floats, targets: Targets, n_rows: int) -> Floats:
        """The core's outputs as (models, rows, M), with tied classes levelled as in a model."""
        outputs = values.T.reshape(-1, n_rows, targets.n_outputs)
        if targets.classes is None:
            with np.errstate(over="ignore"):
                outputs *= targets.unit
        if not np.isfinite(outputs).all():
            raise HiddenOverflowError(
                "The outputs overflow. Scale the features, or lower weight_scale."
            )
        if targets.classes is not None:
            _core.level_ties(values)
        return self.finish(outputs)

    def tally(
        self, rows: SplitRows, penalties: list[int], chosen: np.ndarray, values: Floats
    ) -> Tally:
        outputs, tested = self.scored(values, rows.targets, len(chosen)), rows.tested(chosen)
        sums = [formula.tally(outputs, rows.targets, tested) for formula in self.formulas]
        fold, kept = int(rows.fold_ids[chosen[0]]), outputs if self.keeps_outputs else None
        return Tally(fold, tuple(penalties), rows.places[chosen], sums, kept)


class Scoreboard:
    """`scores` is (metrics, penalties, widths, folds). Later outputs replace earlier ones."""

    def __init__(
        self,
        data: Dataset,
        rows: SplitRows,
        finish: Callable[[Floats], Floats],
        checkpoint: Callable[[], None],
    ) -> None:
        self._data, self._rows, self._checkpoint = data, rows, checkpoint
        formulas = [m.formula for m in data.metrics if m.formula is not None and m.is_additive]
        self.tallier = Tallier(formulas, len(formulas) < len(data.metrics), finish)
        self._sizes = np.bincount(rows.fold_ids + 1)[1:]
        self._unfinished: dict[int, list[Tally]] = {}
        n_metrics, n_widths, n_alphas, _ = data.outcome_shape
        self.scores = np.full((n_metrics, n_alphas, n_widths, len(self._sizes)), np.nan)

    def take(self, penalties: list[int], places: np.ndarray, values: Floats) -> None:
        """A piece from the core: all the folds whole, or some rows of one."""
        if len(places) < self._sizes.sum():
            return self.add(self.tallier.tally(self._rows, penalties, places, values))
        outputs = self.tallier.scored(values, self._rows.targets, len(places))
        tested = self._rows.tested(places)
        for own, metric in zip(self.scores, self._data.metrics, strict=True):
            scores = metric.scores(outputs, tested, self._data.local_X, None, self._checkpoint)
            own[penalties] = scores.reshape(len(penalties), *own.shape[1:])

    def add(self, tally: Tally) -> None:
        """Score the tally's fold once all of its rows are there."""
        parts = self._unfinished.setdefault(tally.fold, [])
        parts.append(tally)
        if sum(len(part.places) for part in parts) < self._sizes[tally.fold]:
            return
        del self._unfinished[tally.fold]
        places = np.concatenate([part.places for part in parts])
        tested, sums = (
            self._rows.tested(np.sort(places)),
            zip(*(p.sums for p in parts), strict=True),
        )
        if kept := [part.outputs for part in parts if part.outputs is not None]:
            outputs = np.concatenate(kept, axis=1)[:, np.argsort(places)]
        for own, metric in zip(self.scores, self._data.metrics, strict=True):
            if metric.formula is not None and metric.is_additive:
                scores = metric.formula.finish(np.sum(next(sums), axis=0), metric.targets, tested)
            else:
                scores = metric.scores(outputs, tested, self._data.local_X, None, self._checkpoint)
            own[list(tally.penalties), :, tally.fold] = scores.reshape(len(tally.penalties), -1)
