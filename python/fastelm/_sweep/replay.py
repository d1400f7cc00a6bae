"""Estimators that replay a fold's outputs, since scikit-learn's scorers ask an estimator."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class _Replay(BaseEstimator):
    def __init__(self, X: np.ndarray, outputs: np.ndarray, labels: np.ndarray | None = None):
        self.X, self.outputs, self.labels = X, outputs, labels

    def _outputs_for(self, X: np.ndarray) -> np.ndarray:
        if X is not self.X and not np.array_equal(X, self.X):
            raise ValueError("in a sweep, a scorer can predict only the rows that it is given.")
        return self.outputs


class Regressor(RegressorMixin, _Replay):
    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._outputs_for(X)


class Classifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.labels)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self._outputs_for(X).argmax(axis=1)]

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        outputs = self._outputs_for(X)
        return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs


class SoftmaxClassifier(Classifier):
    """For the multiclass areas under the ROC curve, which only rank but insist on probabilities."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._outputs_for(X), axis=1)
