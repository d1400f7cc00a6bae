"""ELMClassifierCV and ELMRegressorCV."""

import math
import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm._arrays.layer import HiddenOverflowError, RandomStateLike, as_seed
from fastelm._estimators.data import Rows, all_or_nothing, require_some_weight
from fastelm._estimators.elm import ELMClassifier, ELMRegressor, labelled_rows, numeric_rows
from fastelm._estimators.grid import Grid
from fastelm._estimators.scoring import as_metric, needs_models, smoothed_accuracy
from fastelm._estimators.search import Candidate, Record, Search
from fastelm._estimators.settings import check_flag
from fastelm._estimators.splits import Split, make_splits
from fastelm._model.scaling import check_scale

CHOSEN = ("activation", "n_hidden", "weight_scale", "alpha", "dropout")


def results_table(params: list[dict[str, Any]], scores: dict[str, Any]) -> dict[str, Any]:
    """`cv_results_`, laid out as GridSearchCV's."""
    columns = {
        f"param_{name}": np.array(
            [row[name] for row in params], object if name == CHOSEN[0] else None
        )
        for name in CHOSEN
    }
    return {"params": params, **columns, **scores}


def _of_best(name: str) -> property:
    return property(lambda self: getattr(self.best_estimator_, name))


class BaseSearch(BaseEstimator):
    _model: ClassVar[type[ELMClassifier] | type[ELMRegressor]]

    input_weights_ = _of_best("input_weights_")
    biases_ = _of_best("biases_")
    output_weights_ = _of_best("output_weights_")
    intercept_ = _of_best("intercept_")
    alpha_ = _of_best("alpha_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings, and refit the best to all rows. If it fails, nothing changes.

        X is (N, d), dense or sparse. Rows of one of the `groups`, (N,), are held out together.
        `sample_weight` weighs both the fits and the scores.
        """
        with all_or_nothing(self, afresh=True) as draft:
            if self._model is ELMClassifier:
                rows = labelled_rows(draft, X, y, sample_weight)
            else:
                rows, _ = numeric_rows(draft, X, y, sample_weight)
            seed = as_seed(self.random_state)
            draft._choose(rows, groups, seed)
            best = draft._unfitted(draft.best_params_, seed).fit(X, y, sample_weight)
            best._evidence = None  # at thousands of neurons it would be most of the model
            draft.best_estimator_ = best
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The predictions of the chosen model."""
        return self._best().predict(X)

    def _best(self) -> Any:
        if "best_estimator_" not in vars(self):
            check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def _unfitted(self, params: dict[str, Any], seed: int) -> Any:
        model = self._model()
        shared = {name: getattr(self, name) for name in model.get_params()}
        return model.set_params(**shared | params | {"random_state": seed})

    def _choose(self, rows: Rows, groups: Any, seed: int) -> None:
        require_some_weight(rows.weights)
        scale, classes = check_scale(self.scale), vars(self).get("classes_")
        within_error = check_flag(self.one_standard_error, "one_standard_error")
        grid = Grid.of(self, rows)
        by_models = needs_models(self.scoring)
        leaves_one_out = self.cv is None and groups is None and not by_models
        splits = None if leaves_one_out else make_splits(self.cv, rows, groups, classes)
        default = "r2" if classes is None else "accuracy"
        metric = as_metric(default if self.scoring is None else self.scoring, classes)
        if self.scoring is None and classes is not None and leaves_one_out:
            metric = smoothed_accuracy
        search = Search(
            rows,
            classes,
            splits,
            metric,
            calibrates=classes is not None and self.scoring not in (None, default),
            class_weight=vars(self).get("class_weight"),
            fit_intercept=check_flag(self.fit_intercept, "fit_intercept"),
            sampled=grid.sampled,
            scale=scale,
            seed=seed,
            n_threads=self.n_threads,
        )
        by_refit = partial(search.evaluate_models, partial(self._score_model, search, grid))
        grid.explore(by_refit if by_models else search.evaluate, search.ranked)
        self._report(search, grid, _winner(search, within_error))

    def _score_model(
        self, search: Search, grid: Grid, candidate: Candidate, split: Split
    ) -> tuple[float, float]:
        (X, targets, weights), (train, test) = search.rows, split
        y = targets if search.classes is None else search.classes[targets]
        y = y[:, 0] if y.shape[1:] == (1,) else y
        model = self._unfitted(_params(grid, candidate, Record()), search.seed)
        model.fit(X[train], y[train], weights[train])
        weighting = {} if (weights == 1).all() else {"sample_weight": weights[test]}
        return float(self.scoring(model, X[test], y[test], **weighting)), model.alpha_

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
        self.cv_results_ = results_table(params, scores)
        self.best_index_ = list(search.records).index(winner)
        self.best_params_ = dict(params[self.best_index_])
        self.best_score_ = float(means[self.best_index_])


def _params(grid: Grid, candidate: Candidate, record: Record) -> dict[str, Any]:
    (activation, weight_scale), n_hidden, (alpha, rate) = candidate
    if alpha is None and record.alphas:  # the median of those that the splits chose
        alpha = sorted(record.alphas)[len(record.alphas) // 2]
    values = (
        grid.names[activation],
        n_hidden,
        weight_scale,
        "auto" if alpha is None else alpha,
        rate,
    )
    return dict(zip(CHOSEN, values, strict=True))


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
    enough = best.mean - best.std / math.sqrt(len(best.scores) - 1)
    close = (each for each in ranked if each == ranked[0] or records[each].mean >= enough)
    return min(close, key=lambda each: each.n_hidden)


class ELMClassifierCV(ClassifierMixin, BaseSearch):
    """An `ELMClassifier` that chooses its activation, width, weight scale, penalty and dropout.

    Every combination of the listed candidates is scored. What is left at None is chosen from
    built-in candidates, the dropout rate and the width for the best layer only.

    Parameters
    ----------
    n_hidden, activation, alpha, dropout, weight_scale : a candidate, a list of them, or None
        As for `ELMClassifier`. With `alpha="auto"` each candidate takes its own penalty, and
        expected dropout takes the penalty's place.
    fit_intercept, dropout_method, scale, class_weight, random_state, n_threads
        As for `ELMClassifier`.
    cv : int, splitter, list of (train, test) indices, or None
        None is exact leave-one-out, on at most 5,000 of the rows; or five folds if there are
        `groups` or `scoring` is a free function.
    scoring : str, scorer or None
        None is accuracy; under leave-one-out, a smoothed accuracy that chooses more steadily.
    one_standard_error : bool
        Take the narrowest candidate that scores within one standard error of the best.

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
    """

    _model = ELMClassifier

    def __init__(
        self,
        n_hidden: Any = None,
        activation: Any = None,
        *,
        alpha: Any = "auto",
        fit_intercept: bool = True,
        dropout: Any = None,
        dropout_method: str = "expected",
        scale: str | None = "standard",
        weight_scale: Any = None,
        class_weight: dict[Any, float] | str | None = None,
        cv: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.dropout = dropout
        self.dropout_method = dropout_method
        self.scale = scale
        self.weight_scale = weight_scale
        self.class_weight = class_weight
        self.cv = cv
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.random_state = random_state
        self.n_threads = n_threads

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The outputs of the chosen model, as `ELMClassifier.decision_function`."""
        return self._best().decision_function(X)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The calibrated probabilities of the chosen model, (N, K)."""
        return self._best().predict_proba(X)


class ELMRegressorCV(RegressorMixin, BaseSearch):
    """An `ELMRegressor` that chooses its activation, width, weight scale, penalty and dropout.

    The parameters and attributes are those of `ELMClassifierCV`, without the classes. The default
    score is R².
    """

    _model = ELMRegressor

    def __init__(
        self,
        n_hidden: Any = None,
        activation: Any = None,
        *,
        alpha: Any = "auto",
        fit_intercept: bool = True,
        dropout: Any = None,
        dropout_method: str = "expected",
        scale: str | None = "standard",
        weight_scale: Any = None,
        cv: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.dropout = dropout
        self.dropout_method = dropout_method
        self.scale = scale
        self.weight_scale = weight_scale
        self.cv = cv
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
