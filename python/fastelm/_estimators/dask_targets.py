"""What y means and what each row weighs, where both stay on Dask's workers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from fastelm._backend.validation import (
    as_float_array,
    check_weights,
    refuse_masked,
    require_some_weight,
)
from fastelm._estimators.dask_inputs import Weights, learnt_from_stand_in, summary_of
from fastelm._estimators.data import check_labels, record_classes
from fastelm._model.dask_blocks import DaskBlocks, computed, task
from fastelm._model.pairing import Partitions
from fastelm._model.ranges import are_far
from fastelm._model.rows import class_factors, with_absent_rows_replaced
from fastelm._model.stand_in import StandIn
from fastelm._model.targets import Meaning, Targets, fit_float32
from fastelm._model.wild import wild_target_warning, wild_targets


class DaskTargets(NamedTuple):
    """`pieces` are each block's `Targets`. Only the `fit_weights` include the class weights.

    `ends` are as `Targets.ends` gives them.
    """

    meaning: Meaning
    n_outputs: int
    ends: np.ndarray
    pieces: Sequence[Delayed]
    weights: Weights
    fit_weights: Weights

    @classmethod
    def of(
        cls, estimator: BaseEstimator, table: Partitions, y: object, sample_weight: object
    ) -> DaskTargets:
        """Check y and the weights, and record any classes in the estimator."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        labels = DaskBlocks(table.beside(y, "y"), table.lengths)
        given = zip(table.beside(sample_weight, "sample_weight"), table.lengths, strict=True)
        weights = Weights([task(check_weights, *each) for each in given], table.shape[0])
        [tally] = computed(
            [summary_of(labels, partial(_Tally.of, is_classifier(estimator)), weights)]
        )
        require_some_weight(np.array(tally is not None))
        weights = weights._replace(n_present=int(tally.counts.sum()))
        if tally.classes is None:
            return cls._of_numbers(labels, weights, tally.shape)

        classes = tally.classes
        record_classes(estimator, classes)
        factors = class_factors(estimator.class_weight, classes, tally.totals)
        require_some_weight(factors)
        targets = labels.mapped(partial(_class_targets, classes), weights.pieces)
        weighted = targets.mapped(partial(_with_factors, factors), weights.pieces)
        fit_weights = Weights(weighted.pieces, int(tally.counts[factors > 0].sum()))
        return cls(
            Meaning(classes), len(classes), np.empty((0, 2)), targets.pieces, weights, fit_weights
        )

    @classmethod
    def _of_numbers(
        cls, labels: DaskBlocks, weights: Weights, shape: tuple[int, ...]
    ) -> DaskTargets:
        n_outputs = shape[0] if shape else 1
        values = labels.mapped(partial(_numbers, n_outputs), weights.pieces)
        low, high, n_wild = learnt_from_stand_in(_tame_ranges, values, weights)
        if n_wild:
            tame = values.mapped(partial(_without_wild, low, high), weights.pieces)
            weights = Weights(tame.pieces, weights.n_present - n_wild)
        meaning = Meaning(None, not shape, fit_float32(low, high))
        ends = np.column_stack([low, high])
        return cls(meaning, n_outputs, ends, values.mapped(Targets).pieces, weights, weights)


class _Tally(NamedTuple):
    """The number of present rows, and their weight, in each class; numbers count as one class."""

    counts: np.ndarray
    totals: np.ndarray
    classes: np.ndarray | None = None
    shape: tuple[int, ...] = ()  # of one row's numbers

    @staticmethod
    def of(classifies: bool, y: ArrayLike, weights: np.ndarray) -> _Tally:
        y, present = _present(y, weights), weights > 0
        if classifies:
            return _Tally._by_class(y, present, weights)
        shape = as_float_array(y, "y", ndim=(1, 2)).shape[1:]
        return _Tally(present.sum(keepdims=True), weights.sum(keepdims=True), shape=shape)

    @staticmethod
    def _by_class(labels: ArrayLike, counts: np.ndarray, weights: np.ndarray) -> _Tally:
        codes, classes = check_labels(labels)
        return _Tally(np.bincount(codes, counts), np.bincount(codes, weights), classes)

    def merged(self, other: _Tally) -> _Tally:
        if self.classes is None or other.classes is None:
            return self._replace(
                counts=self.counts + other.counts, totals=self.totals + other.totals
            )
        return self._by_class(
            np.concatenate([self.classes, other.classes]),
            np.concatenate([self.counts, other.counts]),
            np.concatenate([self.totals, other.totals]),
        )


def _present(y: ArrayLike, weights: np.ndarray) -> ArrayLike:
    y = with_absent_rows_replaced(y, weights)
    refuse_masked(y, "y")
    return y


def _class_targets(classes: np.ndarray, y: ArrayLike, weights: np.ndarray) -> Targets:
    if not weights.any():
        return Targets(np.zeros(len(weights), np.int64), classes)
    codes, own = check_labels(_present(y, weights))
    return Targets(pd.Index(classes).get_indexer(own).astype(np.int64)[codes], classes)


def _with_factors(factors: np.ndarray, targets: Targets, weights: np.ndarray) -> np.ndarray:
    return weights * factors[targets.values]


def _numbers(n_outputs: int, y: ArrayLike, weights: np.ndarray) -> np.ndarray:
    if not weights.any():
        return np.zeros((len(weights), n_outputs))
    return np.ascontiguousarray(as_float_array(_present(y, weights), "y")).reshape(-1, n_outputs)


def _tame_ranges(targets: StandIn) -> tuple[tuple[np.ndarray, np.ndarray, int], list[str]]:
    """The ends of each target's tame values, (M,), how many wild rows are seen, and a warning."""
    ends, wild_cells = [], dict[int, float]()
    for table in map(targets.column, range(len(targets.others))):
        assert table.weights is not None
        assert table.row_numbers is not None
        values = table.column(0).values
        wild = wild_targets(Targets(values[:, None]), table.weights)[:, 0]
        ends.append((values[~wild].min(), values[~wild].max()))
        wild_cells |= dict(zip(table.row_numbers[wild].tolist(), values[wild], strict=True))
    low, high = np.transpose(ends)
    messages = [wild_target_warning(sorted(wild_cells.items()))] if wild_cells else []
    return (low, high, len(wild_cells)), messages


def _without_wild(
    low: np.ndarray, high: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    return weights * ~are_far(values, low, high).any(axis=1)
