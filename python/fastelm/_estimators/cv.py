"""ELMClassifierCV and ELMRegressorCV."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastelm._backend.activation import ActivationLike, as_activation
from fastelm._backend.layer import HiddenOverflowError, RandomStateLike, as_seed, check_init
from fastelm._backend.types import ClassWeight, Floats, Scoring, TableLike
from fastelm._backend.validation import check_count, check_flag
from fastelm._estimators.base import Classifier, Estimator, Regressor, with_parameters
from fastelm._estimators.data import training_rows
from fastelm._estimators.elm import ELMClassifier, ELMRegressor
from fastelm._estimators.grid import Choices, Evaluate, Grid
from fastelm._estimators.readout import ExposedLayers
from fastelm._estimators.search import Candidate, Layer, Penalty, Scores, Search
from fastelm._model.collecting import collected
from fastelm._model.copies import Related
from fastelm._model.features import Recipe
from fastelm._model.fitted import Model
from fastelm._model.record import Record, require
from fastelm._model.rows import Rows, rows_of, with_absent_rows_replaced
from fastelm._model.scaling import check_scale
from fastelm._model.settings import check_forgetting, check_variant
from fastelm._model.values import decode_parameter, encode_parameter
from fastelm._runtime.team import team
from fastelm._selection.metrics import Metric, needs_models, weighted_score
from fastelm._selection.splits import Pair, check_cv, group_codes, make_splits

SingleModel = ELMClassifier | ELMRegressor
Params = dict[str, Any]  # a candidate, as arguments of a single model

_CHOSEN = ("activation", "n_hidden", "weight_scale", "alpha", "dropout")
# Where leave-one-out cannot serve, there are this many folds, or one for each of fewer groups.
_DEFAULT_FOLDS = 5


def _with_named_function(params: Params) -> Params:
    given = params["activation"]
    return params | {"activation": as_activation(given)} if callable(given) else params


def _is_incremental(search: BaseSearch) -> bool:
    if not search.incremental:
        raise AttributeError("partial_fit needs a search with incremental=True")
    return True


class BaseSearch(ExposedLayers):
    _chooses: ClassVar[type[SingleModel]]

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings, and refit the best to all rows. If it fails, nothing changes.

        X is (N, d), dense or sparse. Rows of one of the `groups`, (N,), are held out together.
        `sample_weight` weighs both the fits and the scores.
        """
        X, y, sample_weight, groups = collected(X, y=y, sample_weight=sample_weight, groups=groups)
        with self._draft() as draft:
            best = draft._tuned(X, y, sample_weight, groups)
            draft.best_estimator_ = best.fit(X, y, sample_weight)
            if not self.incremental:
                best.__fastelm_forget__()
        return self

    def _continue(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        **classes: ArrayLike | None,
    ) -> Self:
        X, y, sample_weight = collected(X, y=y, sample_weight=sample_weight)
        first = not self.__sklearn_is_fitted__()
        with self._draft(afresh=False) as draft:
            best = draft._tuned(X, y, sample_weight) if first else copy.copy(self.best_estimator_)
            best.set_params(forgetting=self.forgetting, n_threads=self.n_threads)
            draft.best_estimator_ = best.partial_fit(X, y, sample_weight=sample_weight, **classes)
            draft._share_attributes(best)
        return self

    def _share_attributes(self, best: Estimator) -> None:
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(best, name):  # the last two need named columns, and a classifier
                setattr(self, name, getattr(best, name))

    def _tuned(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
    ) -> SingleModel:
        """Search, and return the best model, unfitted."""
        check_flag(self.incremental, "incremental")
        check_forgetting(self.forgetting)
        rows, _ = training_rows(self, X, y, sample_weight)
        seed = as_seed(self.random_state)
        self._choose(rows, (X, y), groups, seed)
        return self._unfitted(self.best_params_, seed)

    def __fastelm_model__(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.best_estimator_.__fastelm_model__()

    def __fastelm_write__(self, record: Record) -> None:
        Estimator.__fastelm_write__(self, record)  # the model is written with the best estimator
        scores = {k: v for k, v in self.cv_results_.items() if k.endswith("_test_score")}
        record.part({}, "results.").put(**scores)
        record.fields |= {"best": {}, "best_index": self.best_index_, "scores": list(scores)}
        candidates = [_with_named_function(each) for each in self.cv_results_["params"]]
        record.fields["candidates"] = encode_parameter(candidates)
        self.best_estimator_.__fastelm_write__(record.part(record.fields["best"]))

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        fields, search = record.fields, cls._with_arguments(record)
        require(
            fields["best"]["kind"] == cls._chooses.__name__, "its best model is of another kind"
        )
        best = search.best_estimator_ = cls._chooses.__fastelm_read__(record.part(fields["best"]))
        search._share_attributes(best)
        params, scores = decode_parameter(fields["candidates"]), {}
        for name in fields["scores"]:
            dtype = np.int64 if name == "rank_test_score" else np.float64
            scores[name] = record.take(f"results.{name}", len(params), dtype=dtype, finite=False)
        search._keep_results(params, scores, check_count(fields["best_index"], "best_index", 0))
        return search

    def _unfitted(self, params: Params, seed: int) -> SingleModel:
        model = self._chooses()
        shared = {name: getattr(self, name) for name in model.get_params()}
        return model.set_params(**shared | params | {"random_state": seed})

    def _choose(
        self, rows: Rows, given: tuple[TableLike, ArrayLike], groups: ArrayLike | None, seed: int
    ) -> None:
        """`given` is X and y as the caller passed them."""
        values = with_absent_rows_replaced(rows.targets.values, rows.weights)  # the wild ones too
        rows = rows._replace(targets=replace(rows.targets, values=values))
        scale = check_scale(self.scale)
        init = check_init(self.init)
        direct_links, depth = check_variant(self.direct_links, self.depth)
        within_error = check_flag(self.one_standard_error, "one_standard_error")
        grid = Grid.of(self, rows)
        metric = Metric.of(self.scoring, rows.targets, weights=rows.weights)
        by_models = needs_models(self.scoring)
        leaves_one_out = self.cv is None and groups is None and not by_models
        if self.scoring is None and rows.targets.classes is not None and leaves_one_out:
            metric = Metric.smooth(rows.targets)
        with team(self.n_threads) as t:
            related = grouped = rows.related(t)
            if groups is not None:
                grouped = rows.related(t, group_codes(groups, len(rows.weights)))
        search = Search(
            rows,
            related,
            None if leaves_one_out else self._splits(rows, groups, grouped, seed),
            metric,
            class_weight=self.class_weight,
            fit_intercept=check_flag(self.fit_intercept, "fit_intercept"),
            sampled=grid.sampled,
            scale=scale,
            seed=seed,
            recipe=partial(Recipe, init=init, direct_links=direct_links, depth=depth),
            n_threads=self.n_threads,
        )
        by_refit = partial(search.evaluate_models, partial(self._score_model, given, search, grid))
        by_passes = search.evaluate if depth == 1 else partial(_each_width_apart, search.evaluate)
        grid.explore(by_refit if by_models else by_passes, search)
        self._report(search, grid, _winner(search, within_error))

    def _splits(
        self, rows: Rows, groups: ArrayLike | None, related: Related, seed: int
    ) -> list[Pair]:
        cv, n_rows = self.cv, len(rows.weights)
        if cv is None:
            codes = group_codes(groups, n_rows)
            n_groups = _DEFAULT_FOLDS if codes is None else codes.max() + 1
            cv = int(np.clip(n_groups, 2, _DEFAULT_FOLDS))
        [splits] = make_splits(
            check_cv(cv),
            rows.X,
            rows.targets,
            groups,
            [seed],
            related=related,
            weights=rows.weights,
            shuffle=False,
        )
        pairs = [pair for split in splits for pair in split.pairs(n_rows)]
        if not all(rows.weights[side].any() for pair in pairs for side in pair):
            raise ValueError("a side of a split has only rows of weight zero; use fewer folds")
        return pairs

    def _score_model(
        self,
        given: tuple[TableLike, ArrayLike],
        search: Search,
        grid: Grid,
        candidate: Candidate,
        split: Pair,
    ) -> tuple[float, float | Floats]:
        """As in GridSearchCV, the model and the scorer get rows of the caller's own X and y."""
        weights = search.rows.weights
        train, test = (side[weights[side] > 0] for side in split)
        model = self._unfitted(_params(grid, candidate, Scores()), search.seed)
        X, y = (rows_of(each, train) for each in given)
        model.fit(X, y, weights[train])
        X, y = (rows_of(each, test) for each in given)
        return weighted_score(self.scoring, model, X, y, weights[test]), model.alpha_

    def _report(self, search: Search, grid: Grid, winner: Candidate) -> None:
        records = list(search.records.values())
        means = np.array([record.mean for record in records])
        place = {candidate: rank for rank, candidate in enumerate(search.ranked(), 1)}
        scores = {
            "mean_test_score": means,
            "std_test_score": np.array([record.std for record in records]),
            "rank_test_score": np.array([place[each] for each in search.records], np.int64),
        }
        for k in range(len(search.splits or [])):
            column = [math.nan if record.failure else record.scores[k] for record in records]
            scores[f"split{k}_test_score"] = np.array(column)
        params = [_params(grid, *item) for item in search.records.items()]
        self._keep_results(params, scores, list(search.records).index(winner))

    def _keep_results(self, params: list[Params], scores: dict[str, np.ndarray], best: int) -> None:
        """`cv_results_` is laid out as GridSearchCV's."""
        self.cv_results_: dict[str, Any] = {"params": params}
        for name in _CHOSEN:
            dtype = object if name == "activation" else None
            self.cv_results_[f"param_{name}"] = np.array([row[name] for row in params], dtype)
        self.cv_results_ |= scores
        self.best_index_, self.best_params_ = best, dict(params[best])
        self.best_score_ = float(scores["mean_test_score"][best])


def _each_width_apart(
    evaluate: Evaluate, layers: Sequence[Layer], widths: Sequence[int], penalties: Sequence[Penalty]
) -> None:
    """A narrower stack is no prefix of a wider one, since its upper layers have fewer inputs."""
    for width in widths:
        evaluate(layers, [width], penalties)


def _params(grid: Grid, candidate: Candidate, record: Scores) -> Params:
    (activation, weight_scale), n_hidden, (alpha, rate) = candidate
    if alpha is None and record.alphas:  # the median of those that the splits chose
        alpha = sorted(record.alphas)[len(record.alphas) // 2]
    penalty = "auto" if alpha is None else alpha
    values = grid.names[activation], n_hidden, weight_scale, penalty, rate
    return dict(zip(_CHOSEN, values, strict=True))


def _winner(search: Search, within_error: bool) -> Candidate:
    ranked, records = search.ranked(), search.records
    failures = [record.failure for record in records.values() if record.failure]
    if len(failures) == len(records):
        raise HiddenOverflowError(f"every candidate failed: {failures[0]}")
    best = records[ranked[0]]
    if math.isnan(best.mean):
        raise ValueError("scoring gave NaN for every candidate; use another metric or fewer folds")
    if failures:
        message = f"{len(failures)} of {len(records)} candidates failed: {failures[0]}"
        warnings.warn(message, FitFailedWarning, stacklevel=4)
    if not within_error or len(best.scores) < 2:
        return ranked[0]
    enough = best.mean - best.standard_error
    close = (each for each in ranked if each == ranked[0] or records[each].mean >= enough)
    return min(close, key=lambda each: each.n_hidden)


@with_parameters
class _Parameters:
    n_hidden: Choices[int] = None
    activation: Choices[ActivationLike] = None
    _: KW_ONLY
    alpha: Choices[float | str] = "auto"
    fit_intercept: bool = True
    dropout: Choices[float] = None
    dropout_method: str = "expected"
    scale: str | None = "standard"
    weight_scale: Choices[float | str] = None
    init: str = "uniform"
    direct_links: bool = False
    depth: int = 1
    forgetting: float = 1.0
    cv: object = None
    scoring: Scoring | Metric | None = None
    one_standard_error: bool = False
    incremental: bool = False
    random_state: RandomStateLike = None
    n_threads: int | None = None


@with_parameters
class ELMClassifierCV(Classifier, BaseSearch, _Parameters):
    """An `ELMClassifier` that chooses its activation, width, weight scale, penalty and dropout.

    Every combination of the listed candidates is scored. What is left at None is chosen from
    built-in candidates, the dropout rate and the width for the best layer only.

    Parameters
    ----------
    n_hidden, activation, alpha, dropout, weight_scale : a candidate, a list of them, or None
        As for `ELMClassifier`. With `alpha="auto"` each candidate takes its own penalty, and
        expected dropout takes the penalty's place.
    fit_intercept, dropout_method, scale, init, direct_links, depth, forgetting
        As for `ELMClassifier`. They are not searched.
    class_weight, random_state, n_threads
        As for `ELMClassifier`.
    cv : int, splitter, list of (train, test) indices, or None
        None is exact leave-one-out, on at most 5,000 of the rows; or five folds if there are
        `groups` or `scoring` is a free function.
    scoring : str, scorer or None
        None is accuracy; under leave-one-out, a smoothed accuracy that chooses more steadily.
    one_standard_error : bool
        Take the narrowest candidate that scores within one standard error of the best.
    incremental : bool
        Keep a summary of the training rows, about 8 L (L + 1024) bytes, so that `partial_fit` can
        go on from them with the chosen settings.

    Attributes
    ----------
    best_estimator_ : ELMClassifier
        The chosen model, fitted to all rows. Its fitted weights are attributes here too.
    best_params_ : dict
    best_score_ : float
        Its held-out score, which having been chosen makes slightly optimistic.
    best_index_ : int
    cv_results_ : dict of arrays
        A row per candidate, with GridSearchCV's names for the parameters and test scores.

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> model = fastelm.ELMClassifierCV([2, 50], ["mish", "relu"], random_state=0).fit(X, y)
    >>> model.best_params_["n_hidden"]
    50
    """

    _chooses = ELMClassifier

    _: KW_ONLY
    class_weight: ClassWeight = None

    @available_if(_is_incremental)
    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch to the chosen model. Without one, the settings are chosen on this batch."""
        return self._continue(X, y, sample_weight, classes=classes)


@with_parameters
class ELMRegressorCV(Regressor, BaseSearch, _Parameters):
    """An `ELMRegressor` that chooses its activation, width, weight scale, penalty and dropout.

    The parameters and attributes are those of `ELMClassifierCV`, without the classes. The default
    score is R².

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = fastelm.ELMRegressorCV(50, ["identity", "tanh"], random_state=0)
    >>> model.fit(X, np.sin(X[:, 0])).best_params_["activation"]
    'tanh'
    """

    _chooses = ELMRegressor

    @available_if(_is_incremental)
    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch to the chosen model. Without one, the settings are chosen on this batch."""
        return self._continue(X, y, sample_weight)
