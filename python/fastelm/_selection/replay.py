"""Estimators that replay a fold's outputs, since scikit-learn's scorers ask an estimator."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fastelm._backend.types import Matrix
from fastelm._model.targets import Meaning, decision_values

_Calibration = Callable[[np.ndarray], np.ndarray]


def replaying(
    X: Matrix,
    outputs: np.ndarray,
    labels: np.ndarray | None,
    calibration: _Calibration | None,
    metric: str,
    swapped: bool = False,
) -> BaseEstimator:
    """An estimator whose outputs for the rows X are `outputs`, (n, M).

    If `swapped`, two classes with the labels 0 and 1 trade places.
    """
    if swapped:
        return _Swapped(X, outputs, labels, None)
    if calibration is None and metric.startswith("roc_auc_ov"):
        # The multiclass areas under the ROC curve only rank, but insist on probabilities.
        calibration = partial(softmax, axis=1)
    kind = _Regressor if labels is None else _Calibrated if calibration else _Classifier
    return kind(X, outputs, labels, calibration)


class _Replay(BaseEstimator):
    def __init__(
        self,
        X: Matrix,
        outputs: np.ndarray,
        labels: np.ndarray | None,
        calibration: _Calibration | None,
    ) -> None:
        self.X, self.outputs, self.labels, self.calibration = X, outputs, labels, calibration

    def _outputs_for(self, X: Matrix) -> np.ndarray:
        if X is not self.X and not np.array_equal(X, self.X):
            raise ValueError("in a sweep, a scorer can predict only the rows that it is given.")
        return self.outputs

    def predict(self, X: Matrix) -> np.ndarray:
        return Meaning(self.labels, self.outputs.shape[1] == 1).answers(self._outputs_for(X))


class _Regressor(RegressorMixin, _Replay):
    pass


class _Classifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.labels)

    def decision_function(self, X: Matrix) -> np.ndarray:
        return decision_values(self._outputs_for(X))


class _Swapped(_Classifier):
    def predict(self, X: Matrix) -> np.ndarray:
        return 1 - super().predict(X)

    def decision_function(self, X: Matrix) -> np.ndarray:
        return -super().decision_function(X)


class _Calibrated(_Classifier):
    def predict_proba(self, X: Matrix) -> np.ndarray:
        assert self.calibration is not None
        return self.calibration(self._outputs_for(X))
