"""One dataset, checked and split: all that its units need."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from fastelm import _core
from fastelm._backend.validation import check_weights, require_some_weight
from fastelm._model.blocks import Blocks
from fastelm._model.collecting import collected_beside
from fastelm._model.copies import Related
from fastelm._model.rows import (
    Rows,
    n_rows_of,
    refuse_stray_class_weights,
    with_absent_rows_replaced,
)
from fastelm._model.targets import Targets, encode_targets, may_be_amounts, may_be_classes
from fastelm._model.wild import without_wild_targets
from fastelm._runtime.resources import require_memory, resolve_threads
from fastelm._runtime.team import team
from fastelm._selection.metrics import Metric, Tested, task_for
from fastelm._selection.splits import ALWAYS_TRAINS, Split, group_codes, make_splits
from fastelm._sweep.design import Design
from fastelm._sweep.folds import related_in, with_own_matrices
from fastelm._sweep.matrix import Encoded
from fastelm._tables import Encoding

_BLOCK_CELLS = 2**18
_SCORING_COPIES = 3  # of the outputs, that a protocol or a scorer may make
_ARRAYS_PER_ROW = 6  # a split's rows, folds and weights, and the lists that a pass makes of them
_UNIT_OVERHEAD = 1000  # bytes of Python objects for each unit that is planned


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` is (N, d), encoded but unscaled: a float array or a CSR matrix, and often the user's own.

    For a Dask collection it is `Blocks`, whose values this process never sees.

    `repeats` holds the splits of each repeat, and `groups` codes. `apart` says which of a split's
    folds get a hidden matrix of their own. `related` is None under `Design.as_in_papers`.
    """

    encoded: Encoded
    targets: Targets
    groups: np.ndarray | None
    related: Related | None
    sample_weight: np.ndarray | None
    metrics: list[Metric]
    repeats: list[list[Split]]
    apart: list[list[np.ndarray]]
    design: Design

    @classmethod
    def checked(
        cls,
        X: Any,
        y: Any,
        groups: Any,
        task: str,
        design: Design,
        sample_weight: Any = None,
        n_threads: int | None = None,
    ) -> Dataset:
        """Check the data against the design, and draw the folds of every repeat."""
        X, y, groups, sample_weight = collected_beside(
            X, y=y, groups=groups, sample_weight=sample_weight
        )
        targets, weights = _weighted_targets(y, task, design, sample_weight)
        encoded = Encoded.as_it_is(X) if design.as_in_papers else Encoded.of(X, weights, n_threads)
        n_rows = encoded.X.shape[0]
        if len(targets.values) != n_rows:
            raise ValueError(f"X has {n_rows} rows but y has {len(targets.values)}.")
        codes = group_codes(groups, n_rows)
        metrics = [Metric.of(scoring, targets, weights=weights) for scoring in design.scoring]
        shown = (
            np.empty((n_rows, 0)) if isinstance(encoded.X, Blocks) else encoded.X
        )  # to a splitter
        _require_room(design, shown, targets, groups)
        seeds = map(design.repeat_seed, range(design.n_repeats))
        every = np.ones(n_rows) if weights is None else weights
        rows = Rows(encoded.X, targets, every, encoded.encoding)
        with team(n_threads) as t:
            related = None if design.as_in_papers else related_in(rows, codes, t)
            repeats = make_splits(
                design.cv, shown, targets, groups, seeds, related=related, weights=weights
            )
            apart = with_own_matrices(rows, encoded.source, repeats, design, t)
        design = replace(
            design,
            fit_intercept=targets.classes is None
            if design.fit_intercept == "auto"
            else design.fit_intercept,
            # The splitter and the scorers have served, and need not be picklable for a cluster.
            cv=design.settings()["cv"],
            scoring=(),
        )
        return cls(encoded, targets, codes, related, weights, metrics, repeats, apart, design)

    def __post_init__(self) -> None:
        if len({sum(len(split.test_sizes) for split in splits) for splits in self.repeats}) > 1:
            raise ValueError("cv must give the same number of splits in every repeat.")
        if self.design.class_weight is not None:
            if self.targets.classes is None:
                raise ValueError("class_weight is for classification, and this is a regression.")
            refuse_stray_class_weights(self.design.class_weight, self.targets.classes)
        fitted = self.fit_weights(self.weights) > 0
        for split in self.splits():
            if not fitted.all():
                self._require_weight_on_both_sides(split, fitted)
            for metric in self.metrics:
                metric.check_defined(self.tested(split), self.local_X)
            if self.design.return_train_score:
                self._require_training_scores(split)

    def _require_training_scores(self, split: Split) -> None:
        for rows, _ in split.pairs(self.n_rows):
            weights = None if self.sample_weight is None else self.sample_weight[rows]
            try:
                for metric in self.metrics:
                    metric.check_defined(Tested(rows, np.array([len(rows)]), weights), self.local_X)
            except ValueError as error:
                raise ValueError(
                    f"A fold's training rows cannot be scored, so do without training scores or "
                    f"mend this: {error}"
                ) from error

    def _require_weight_on_both_sides(self, split: Split, fitted: np.ndarray) -> None:
        places, rows = split.held_out(self.n_rows)
        tested = np.bincount(split.fold_ids[places], self.weights[rows] > 0)
        trained = fitted[split.rows].sum() - np.bincount(split.fold_ids[places], fitted[rows])
        if not (tested.all() and trained.all()):
            raise ValueError(
                "A fold trains on or tests only rows of weight zero: drop those rows, or lower cv."
            )

    @property
    def X(self) -> Any:
        return self.encoded.X

    @property
    def encoding(self) -> Encoding:
        return self.encoded.encoding

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    @property
    def local_X(self) -> Any:
        """X, or None if its rows are on a cluster."""
        return None if isinstance(self.X, Blocks) else self.X

    @property
    def n_copies(self) -> int:
        """The rows that follow another into its fold, though the caller gave no groups."""
        counted = self.groups is None and isinstance(self.design.cv, int)
        return self.related.n_copies if self.related and counted else 0

    def shape(self, split: Split) -> _core.Shape:
        n_rows, sizes = len(split.fold_ids), split.test_sizes.tolist()
        return _core.Shape(n_rows, sizes, self._widths[-1], self.targets.n_outputs)

    @property
    def _widths(self) -> list[int]:
        """The columns of H in each model."""
        return (self.design.sizes + self.X.shape[1] * self.design.direct_links).tolist()

    def request(self, side: _core.Scored) -> _core.Request:
        """What each unit asks of the core. Rows that lie on a cluster cannot be held."""
        alphas, rates = zip(*self.design.penalties, strict=True)
        return _core.Request(
            self._widths,
            alphas,
            bool(self.design.fit_intercept),
            not all(metric.is_additive for metric in self.metrics),
            _core.Routes.streamed if self.local_X is None else _core.Routes.cheapest,
            rates,
            side,
        )

    def rows(self, weights: np.ndarray) -> Rows:
        return Rows(self.X, self.targets, weights, self.encoding)

    def blocks(self) -> Iterator[np.ndarray]:
        """X as dense float64, a few rows at a time, so that a large X is never copied whole."""
        step = max(1, _BLOCK_CELLS // self.X.shape[1])
        for start in range(0, self.n_rows, step):
            block = self.X[start : start + step]
            yield np.ascontiguousarray(block.toarray() if sparse.issparse(block) else block, float)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight

    def fit_weights(self, seen: np.ndarray) -> np.ndarray:
        """Each row's weight in a fit. Balanced class weights are learnt from the weights `seen`."""
        return self.weights * self._class_factors(seen)

    def scaling_weights(self, split: Split) -> np.ndarray:
        """Each row's weight in the scaling. As in an estimator, class weights count there too."""
        seen = self.seen(split)
        return seen * self._class_factors(seen)

    def _class_factors(self, seen: np.ndarray) -> np.ndarray:
        seen = self.weights if self._shares_class_weights else seen
        return self.rows(seen).class_factors(self.design.class_weight)

    @cached_property
    def _shares_class_weights(self) -> bool:
        """If any folds share H, all get the same class weights, so that one estimator is scored."""
        return not all(folds.all() for repeat in self.apart for folds in repeat)

    def _class_weight_scored(self) -> Any:
        """The `class_weight` of the model that is scored: None, "balanced" or pairs for a dict."""
        classes, class_weight = self.targets.classes, self.design.class_weight
        shared = self._shares_class_weights
        if classes is None or class_weight is None or (class_weight == "balanced" and not shared):
            return class_weight
        first_rows = np.unique(self.targets.values, return_index=True)[1]
        factors = self._class_factors(self.weights)[first_rows]
        return list(zip(classes.tolist(), factors.tolist(), strict=True))

    @property
    def outcome_shape(self) -> tuple[int, int, int, int]:
        """The shape of a unit's scores: (metrics, widths, penalties, folds).

        If the training rows are scored too, the metrics come a second time, for those.
        """
        design = self.design
        n_scores = len(self.metrics) * len(design.sides)
        return n_scores, len(design.sizes), len(design.penalties), self.n_folds

    def splits(self) -> Iterator[Split]:
        return (split for splits in self.repeats for split in splits)

    def tested(self, split: Split) -> Tested:
        """The rows that a split tests, with their weights in the scores."""
        rows = split.held_out(self.n_rows)[1]
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        return Tested(rows, split.test_sizes, weights)

    def seen(self, split: Split) -> np.ndarray:
        """Each row's weight in what is learnt before the fits: the scaling and class weights.

        Folds that share H must share those. A split with its own H learns from its training rows.
        """
        if split.is_partition:
            return self.weights
        training = np.arange(self.n_rows)[split.rows][split.fold_ids == ALWAYS_TRAINS]
        return self.weights * np.bincount(training, minlength=self.n_rows)

    @property
    def n_folds(self) -> int:
        """The number of test sets in a repeat."""
        return sum(len(split.test_sizes) for split in self.repeats[0])

    def unit_bytes(self, n_threads: int | None = None) -> int:
        """The peak memory of one unit: its layer, what the core holds, and the scoring."""
        design, threads, peak = self.design, resolve_threads(n_threads), 0.0
        per_row = len(design.sizes) * len(design.penalties) * self.targets.n_outputs
        keeps_folds = not all(metric.is_additive for metric in self.metrics)
        for split, side in product(self.repeats[0], design.sides):
            core, at_once = _core.footprint(self.shape(split), self.request(side), threads)
            at_once = max(at_once, keeps_folds * per_row * scored_sizes(split.fold_ids, side).max())
            indices = 8 * _ARRAYS_PER_ROW * len(split.fold_ids)
            peak = max(peak, core + 8 * _SCORING_COPIES * at_once + indices)
        return int(peak) + 2 * 8 * self.X.shape[1] * self._widths[-1]

    def unit_work(self) -> float:
        """Roughly the flops of one unit, to weigh datasets in the time remaining."""
        n_rows, width = self.n_rows, float(self.design.sizes[-1])
        return len(self.repeats[0]) * n_rows * width * (min(n_rows, width) + 500)

    @cached_property
    def constant_scores(self) -> np.ndarray:
        """The first metric, (repeats, folds), of predicting the mean of each fold's training T."""
        scores = [list(map(self._score_constant, splits)) for splits in self.repeats]
        return np.array([np.hstack(each) for each in scores])

    def _score_constant(self, split: Split) -> np.ndarray:
        weights = self.weights[split.rows]
        weighted = np.column_stack([self.targets.matrix()[split.rows] * weights[:, None], weights])
        places, sizes = split.held_out(self.n_rows)[0], split.test_sizes
        sums = weighted.sum(axis=0) - np.add.reduceat(weighted[places], np.cumsum(sizes) - sizes)
        outputs = np.repeat(sums[:, :-1] / sums[:, -1:], sizes, axis=0)
        try:
            # Metrics such as precision and correlation object to a constant prediction.
            with warnings.catch_warnings(action="ignore"):
                return self.metrics[0].scores(outputs[None], self.tested(split), self.local_X)[0]
        except (ValueError, ArithmeticError):
            return np.full(len(sizes), np.nan)

    def _commonest_share(self) -> float:
        if self.targets.classes is None or not all(split.is_partition for split in self.splits()):
            return 0.0
        return float(np.bincount(self.targets.values, self.weights).max() / self.weights.sum())

    def description(self) -> dict[str, Any]:
        """What a result tells of the dataset, as JSON-able values. A study stores them."""
        n_rows, splits = self.n_rows, list(self.splits())
        n_test = np.concatenate([split.test_sizes for split in splits])
        n_train = np.concatenate([len(split.fold_ids) - split.test_sizes for split in splits])
        tested = (np.hstack([split.held_out(n_rows)[1] for split in each]) for each in self.repeats)
        names = [metric.name for metric in self.metrics]
        return {
            "n_rows": n_rows,
            "n_features": self.X.shape[1],
            "n_train": float(n_train.mean()),
            "n_test": float(n_test.mean()),
            "n_copies": self.n_copies,
            "disjoint_folds": all(np.bincount(rows).max() == 1 for rows in tested),
            "commonest_share": self._commonest_share(),
            "class_weight": self._class_weight_scored(),
            "settings": {
                "cv": self.design.cv,
                "task": self.targets.task,
                "fit_intercept": self.design.fit_intercept,
                "scoring": names if len(names) > 1 else names[0],
                "n_groups": None if self.groups is None else int(self.groups.max()) + 1,
                "weighted": self.sample_weight is not None,
            },
        }


def scored_sizes(fold_ids: np.ndarray, side: _core.Scored) -> np.ndarray:
    """How many rows each fold is scored on."""
    held_out = np.bincount(fold_ids - ALWAYS_TRAINS)[1:]
    return held_out if side == _core.Scored.held_out else len(fold_ids) - held_out


def _weighted_targets(
    y: Any, task: str, design: Design, sample_weight: Any
) -> tuple[Targets, np.ndarray | None]:
    """The targets, and their weights if they have any. A row with a wild target gets weight 0."""
    if sample_weight is not None and (n_rows := n_rows_of(y)):
        weights = check_weights(sample_weight, n_rows)
        require_some_weight(weights)
        y = with_absent_rows_replaced(y, weights)
    implied = task_for(task, design.scoring)
    # Amounts never become a class for each row, nor words amounts. The metric then judges them.
    suits = may_be_classes(y) if implied == "classification" else may_be_amounts(y)
    targets = encode_targets(y, implied if suits else task)
    given = check_weights(sample_weight, len(targets.values))
    if (tame := without_wild_targets(targets, given)) is given:
        return targets, None if sample_weight is None else given
    return Targets(with_absent_rows_replaced(targets.values, tame)), tame


def _require_room(design: Design, X: Any, targets: Targets, groups: Any) -> None:
    cv, n_rows = design.cv, X.shape[0]
    n_folds = min(cv, n_rows) if isinstance(cv, int) else len(cv) if isinstance(cv, list) else 1
    if hasattr(cv, "get_n_splits"):
        y = targets.values[:, 0] if targets.values.shape[1:] == (1,) else targets.values
        n_folds = int(cv.get_n_splits(X, y, None if groups is None else np.ravel(groups)))
    # A splitter's folds may each need a list of rows, but leave-one-out needs a single one.
    n_splits = 1 if isinstance(cv, int) or n_folds == n_rows else n_folds
    n_scores = len(design.scoring) * len(design.sides) * len(design.sizes) * len(design.penalties)
    n_units = len(design.activations) * len(design.weight_scales)
    scores = n_units * (2 * 8 * n_scores * n_folds + _UNIT_OVERHEAD)
    require_memory(
        design.n_repeats * (scores + 8 * n_rows * n_splits),
        f"the folds and scores of {design.n_repeats:,} repeats of {n_folds:,} folds",
        "lower n_repeats, or use fewer folds or widths",
    )
