"""Scores of held-out outputs, for the search. Greater is better."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from fastelm import _core
from fastelm._estimators.elm import decision_values

# A row counts by a logistic function of its lead over the best wrong class, this wide.
_SMOOTHING = 1 / 8


class HeldOut(NamedTuple):
    """Outputs (n, M) for rows that the model did not see, their codes or targets, and weights."""

    outputs: NDArray[np.float64]
    targets: NDArray[Any]
    weights: NDArray[np.float64]
    link: tuple[float, float]

    def take(self, rows: NDArray[Any]) -> "HeldOut":
        return HeldOut(self.outputs[rows], self.targets[rows], self.weights[rows], self.link)


Metric = Callable[[HeldOut], float]


def _mean(values: NDArray[Any], weights: NDArray[np.float64]) -> Any:
    return np.einsum("i,i...->...", weights, values) / weights.sum()


def accuracy(held: HeldOut) -> float:
    return float(_mean(held.outputs.argmax(axis=1) == held.targets, held.weights))


def smoothed_accuracy(held: HeldOut) -> float:
    """Accuracy in which a near miss and a narrow win both count about a half.

    Counting alone moves in steps of 1 / n, by the luck of the rows nearest the boundary.
    """
    true = np.arange(len(held.targets)), held.targets
    rivals = held.outputs.copy()
    rivals[true] = -np.inf
    return float(_mean(expit((held.outputs[true] - rivals.max(axis=1)) / _SMOOTHING), held.weights))


def r2(held: HeldOut) -> float:
    """As scikit-learn's: the mean over the targets, a constant one scoring 1 if met and else 0."""
    with np.errstate(over="ignore"):
        error = _mean((held.outputs - held.targets) ** 2, held.weights)
    spread = _mean((held.targets - _mean(held.targets, held.weights)) ** 2, held.weights)
    return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))


class _OutputsAsClasses(ClassifierMixin, BaseEstimator):
    """What a scorer takes for a classifier. The X that it is given holds the outputs."""

    def __init__(self, classes: NDArray[Any], link: tuple[float, float]) -> None:
        self.classes_, self.link = classes, link

    def predict(self, outputs: NDArray[np.float64]) -> NDArray[Any]:
        return self.classes_[outputs.argmax(axis=1)]

    def decision_function(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return decision_values(outputs)

    def predict_proba(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return _core.probabilities(_core.Team(1, False), self.link, outputs.T).T


class _OutputsAsTargets(RegressorMixin, BaseEstimator):
    def predict(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def needs_models(scoring: Any) -> bool:
    """Whether `scoring` is a free function of (estimator, X, y), which outputs cannot satisfy."""
    return callable(scoring) and not isinstance(scoring, type(get_scorer("accuracy")))


def as_metric(scoring: Any, classes: NDArray[Any] | None) -> Metric:
    """From the name of a scikit-learn metric, or what `make_scorer` returns."""
    if not (callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise ValueError(
            f"scoring must be in sklearn.metrics.get_scorer_names() or a scorer, not {scoring!r}"
        )
    if scoring == ("r2" if classes is None else "accuracy"):
        return r2 if classes is None else accuracy
    scorer = get_scorer(scoring)

    def metric(held: HeldOut) -> float:
        if classes is None:
            model: BaseEstimator = _OutputsAsTargets()
            y = model.predict(held.targets)
        else:
            model, y = _OutputsAsClasses(classes, held.link), classes[held.targets]
        # Not every metric takes weights, but any can take a row several times.
        repeats = np.rint(held.weights).astype(int)
        if np.allclose(repeats, held.weights, rtol=1e-9, atol=0) and repeats.mean() < 100:
            return float(scorer(model, held.outputs.repeat(repeats, 0), y.repeat(repeats, 0)))
        return float(scorer(model, held.outputs, y, sample_weight=held.weights))

    return metric
