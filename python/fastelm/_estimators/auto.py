"""AutoELM: one `fit` on a raw table, with nothing to tune. docs/auto.md describes the method."""

from __future__ import annotations

from dataclasses import KW_ONLY
from functools import partial
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm._backend.layer import RandomStateLike, as_seed
from fastelm._backend.types import ClassWeight, Floats, Matrix, TableLike
from fastelm._estimators.base import Classifier, Regressor, with_parameters
from fastelm._estimators.data import training_rows
from fastelm._estimators.explaining import Explaining
from fastelm._estimators.times import time_ranks
from fastelm._model.collecting import collected
from fastelm._model.fitted import Model
from fastelm._model.guided import fit_guided
from fastelm._model.intervals import ErrorModel
from fastelm._model.record import Record
from fastelm._runtime.team import team
from fastelm._selection.splits import group_codes

_LEAST_EFFORT, _MOST_EFFORT = 0.01, 100


class AutoELM(Explaining):
    """What the classifier and the regressor share."""

    __fastelm_raw_arrays__ = True
    __fastelm_codes__ = True

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        time: str | ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix, (N, d)
            It may hold text, categories, booleans, dates and gaps.
        y : array, (N,)
            For regression, also (N, M).
        sample_weight : array, (N,), optional
            A weight of 2 gives the same model as a repeated row, and 0 as an absent one. A factor
            on all the weights changes nothing.
        groups : array, (N,), optional
            Rows of one group, such as one patient's, are held out together. Probabilities and
            intervals are then those for a new group.
        time : str or array, (N,), optional
            A column's name, or a date or a number for each row. The latest rows are then the ones
            held out, so penalties, probabilities and intervals are those for the future. A group
            is parted only if it lasts across the time from which rows are held out.
        """
        effort, seed = _check_effort(self.effort), as_seed(self.random_state)
        name, time = (time, None) if isinstance(time, str) else (None, time)
        X, y, sample_weight, groups, time = collected(
            X, y=y, sample_weight=sample_weight, groups=groups, time=time
        )
        time = time if name is None else name
        with self._draft() as draft:
            rows, meaning = training_rows(draft, X, y, sample_weight)
            codes = _check_groups(groups, rows.weights)
            times = None if time is None else time_ranks(X, time, rows.weights > 0)
            with team(self.n_threads) as t:
                fitted = fit_guided(rows, meaning, self.class_weight, codes, times, effort, seed, t)
            draft._model, draft.feature_importances_, draft._background, draft._errors = fitted
        return self


@with_parameters
class _Parameters:
    _: KW_ONLY
    effort: float = 1.0
    random_state: RandomStateLike = None
    n_threads: int | None = None


@with_parameters
class AutoELMClassifier(AutoELM, Classifier, _Parameters):
    """An ELM for real tables, whose random neurons are drawn where the data needs them.

    Parameters
    ----------
    effort : float, default=1.0
        Trades time for accuracy, from 0.01 to 100. Time grows about in proportion.
    class_weight : "balanced", dict or None, default=None
        Multiplies the rows' weights. The probabilities are those of the weighted classes.
    random_state : int, RandomState, Generator or None, default=None
        With an int, the model depends neither on the order of the rows nor on `n_threads`.
    n_threads : int or None, default=None
        None takes all the cores available.

    Attributes
    ----------
    classes_ : ndarray, (K,)
    feature_importances_ : ndarray, (d,)
        Each column's share of what the model loses on held-out rows when that column is
        shuffled. They sum to 1.
    n_features_in_ : int
    feature_names_in_ : ndarray, (d,)
        Only if X had column names.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastelm
    >>> plots = pd.DataFrame({"soil": ["clay", "sand"] * 30, "rain": [3.0, None, 8.0] * 20})
    >>> model = fastelm.AutoELMClassifier(effort=0.1, random_state=0)
    >>> _ = model.fit(plots, ["fern", "heather"] * 30)
    >>> model.predict(pd.DataFrame({"soil": ["sand"], "rain": [5.0]})).tolist()
    ['heather']
    """

    _: KW_ONLY
    class_weight: ClassWeight = None


@with_parameters
class AutoELMRegressor(AutoELM, Regressor, _Parameters):
    """An ELM for real tables, whose random neurons are drawn where the data needs them.

    It minimises squared error. The parameters and attributes are those of `AutoELMClassifier`,
    without the classes.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = fastelm.AutoELMRegressor(effort=0.1, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    >>> model.predict_interval([[np.pi / 2]], coverage=0.9).shape
    (1, 2)
    """

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> Floats:
        """The lower and upper end of an interval for each row, (N, 2), by conformal prediction.

        Over rows like those of `fit`, a share `coverage` of the targets fall inside. Each side's
        width follows a model of the row's error. The intervals are infinite, with a warning, if
        `fit` had too few rows.
        """
        now = self.__fastelm_snapshot__()
        n_targets = len(now.__fastelm_model__().readout.intercept)
        if n_targets > 1:
            raise ValueError(
                f"predict_interval is for one target, but y had {n_targets}; fit a model to each"
            )
        return now._answers(partial(now._intervals, now._errors.checked(coverage)), X)

    def _intervals(self, coverage: float, model: Model, X: Matrix, n_threads: int | None) -> Floats:
        return self._errors.intervals(model.predict(X, n_threads), X, coverage, n_threads)

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        self._errors.write(record)

    def _take_model(self, model: Model, record: Record) -> None:
        super()._take_model(model, record)
        self._errors = ErrorModel.read(record, model)


def _check_effort(effort: object) -> float:
    if isinstance(effort, Real) and not isinstance(effort, bool):
        value = float(effort)
        if _LEAST_EFFORT <= value <= _MOST_EFFORT:
            return value
    raise ValueError(
        f"effort must be a number from {_LEAST_EFFORT} to {_MOST_EFFORT}, not {effort!r}"
    )


def _check_groups(groups: ArrayLike | None, weights: Floats) -> NDArray[np.int64] | None:
    codes = group_codes(groups, len(weights))
    if codes is None:
        return None
    if np.ptp(codes[weights > 0]) == 0:
        raise ValueError(
            "all the rows are in one group, so none can be held out; give at least two groups"
        )
    return codes.astype(np.int64)
