"""ReadoutClassifier and ReadoutRegressor: a plain ELM whose H is the caller's X."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fastelm._backend.types import ClassWeight, Floats, TableLike
from fastelm._estimators.base import with_parameters
from fastelm._estimators.classes import SingleClassifier
from fastelm._estimators.single import SingleELM, SingleRegressor
from fastelm._model.collecting import collected
from fastelm._model.fitted import Model
from fastelm._model.targets import decision_values
from fastelm._model.training import Training


@with_parameters
class _Parameters:
    alpha: float | str | Sequence[float] = "auto"
    _: KW_ONLY
    fit_intercept: bool = True
    n_threads: int | None = None


class _Readout(SingleELM):
    __fastelm_as_given__ = True
    # What a stream asks of any estimator.
    forgetting, weight_scale, random_state = 1.0, 1.0, 0

    def _fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Training, Model]:
        """Dask's rows come here, since a fit on the workers would mend wild cells and targets."""
        return super()._fit(*collected(X, y=y, sample_weight=sample_weight))

    @property
    def coef_(self) -> Floats:
        return self.output_weights_.T


@with_parameters
class ReadoutClassifier(_Readout, SingleClassifier, _Parameters):
    """A ridge classifier on your own features, in the place of `RidgeClassifierCV`.

    With targets T of 1 for a row's class and -1 for the others, and row weights w, it minimises::

        sum_i w_i |X_i B + c - T_i|^2 + alpha |B|^2

    X must be finite numbers, dense or sparse, and is neither scaled nor changed. y holds a class
    for each row, or is a matrix of 0 and 1 with a column for each label. For such a matrix,
    `predict` gives one too, and `predict_proba` each label's own probability.

    Parameters
    ----------
    alpha : "auto", float or list of floats
        The ridge penalty. Of a list, or of a range that "auto" suits to X, it takes the one of
        least leave-one-out error.
    fit_intercept, class_weight, n_threads
        As for `ELMClassifier`. With a matrix of labels, weigh rows by `sample_weight` instead.

    Attributes
    ----------
    coef_ : ndarray of shape (K, d), or (d,) for two classes
        `decision_function(X)` is `X @ coef_.T + intercept_`.
    intercept_ : ndarray of shape (K,), or (1,) for two classes
    alpha_ : float
        The penalty in force.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> H = fastelm.hidden(X, *fastelm.random_layer(4, 200, random_state=0), "relu")
    >>> model = fastelm.ReadoutClassifier([0.1, 1.0, 10.0]).fit(H, y)
    >>> model.predict(H[:1]).tolist(), model.coef_.shape
    (['Iris-setosa'], (3, 200))
    """

    __fastelm_multilabel__ = True

    _: KW_ONLY
    class_weight: ClassWeight = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def decision_function(self, X: TableLike) -> Floats:
        """The outputs, (N, K); with two classes, that of the second, (N,)."""
        now = self.__fastelm_snapshot__()
        return now._signed(now._answers(Model.outputs, X))

    @property
    def output_weights_(self) -> Floats:
        return self._signed(self.__fastelm_model__().readout.weights)

    @property
    def intercept_(self) -> Floats:
        return self._signed(self.__fastelm_model__().readout.intercept[None]).ravel()

    def _signed(self, outputs: Floats) -> Floats:
        """From a fit to one-hot targets, that to -1 and 1: a class's output less the others'."""
        if self._stream.training.meaning.multilabel:
            return outputs
        if outputs.shape[1] == 2:
            return decision_values(outputs)
        return 2 * outputs - np.sum(outputs, axis=1, keepdims=True)


@with_parameters
class ReadoutRegressor(_Readout, SingleRegressor, _Parameters):
    """A ridge regression on your own features, in the place of `RidgeCV`.

    With targets y, (N,) or (N, M), and row weights w, it minimises::

        sum_i w_i |X_i B + c - y_i|^2 + alpha |B|^2

    The parameters are those of `ReadoutClassifier`, without the classes. `coef_` is (M, d) and
    `intercept_` (M,); for one-dimensional y, (d,) and a float. Where a penalty is chosen, each
    target gets its own, as with `alpha_per_target=True`, and with several `alpha_` is (M,).

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> model = fastelm.ReadoutRegressor().fit(X, X @ [2.0, -1.0] + 5)
    >>> model.coef_.round(2), round(model.intercept_, 2)
    (array([ 2., -1.]), 5.0)
    """
