"""The common metrics, computed for many models and folds at once.

They give scikit-learn's values. A call to scikit-learn for each model and fold would take longer
than the fits do.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fastelm._model.targets import Targets, decision_values

Floats = NDArray[np.float64]

# In the smoothed accuracy, a lead this large over the best wrong class counts as 0.73 of a hit.
_SMOOTHING = 1 / 8


class Tested(NamedTuple):
    """Held-out `rows` of a dataset, (n,), fold after fold; the folds' `sizes`; and any weights."""

    rows: NDArray[Any]
    sizes: NDArray[Any]
    weights: Floats | None = None

    def folds(self) -> Iterator[slice]:
        ends = np.cumsum(self.sizes)
        return map(slice, ends - self.sizes, ends)

    def sums(self, values: NDArray[Any]) -> Floats:
        """Weighted sums over each fold: (models, n, k) gives (models, folds, k)."""
        if self.weights is not None:
            values = values * self.weights[:, None]
        starts = np.cumsum(self.sizes) - self.sizes
        return np.add.reduceat(values, starts, axis=1, dtype=np.float64)

    def totals(self) -> Floats:
        """The weight of each fold, (folds, 1)."""
        return self.sums(np.ones((1, len(self.rows), 1)))[0]


class Formula(NamedTuple):
    """`tally` sums up outputs (models, n, M), and `finish` turns that into (models, folds).

    If `additive`, the tallies of any blocks of a fold's rows add up to the fold's own.
    """

    tally: Callable[[Floats, Targets, Tested], Floats]
    finish: Callable[[Floats, Targets, Tested], Floats]
    additive: bool = True
    takes_probabilities: bool = False


def _mean(tally: Floats, targets: Targets, tested: Tested) -> Floats:
    return (tally / tested.totals()).mean(axis=2)


def _hits(outputs: Floats, targets: Targets, tested: Tested) -> Floats:
    return tested.sums((outputs.argmax(axis=2) == targets.values[tested.rows])[..., None])


def _soft_hits(outputs: Floats, targets: Targets, tested: Tested) -> Floats:
    true = slice(None), np.arange(len(tested.rows)), targets.values[tested.rows]
    rivals = outputs.copy()
    rivals[true] = -np.inf
    return tested.sums(expit((outputs[true] - rivals.max(axis=2)) / _SMOOTHING)[..., None])


# Counting hits moves in steps of 1 / n, by the luck of the rows nearest the boundary. Here a near
# miss and a narrow win both count about a half, which chooses more steadily.
SMOOTHED_ACCURACY = Formula(_soft_hits, _mean)


def _confusion(outputs: Floats, targets: Targets, tested: Tested) -> Floats:
    """For each class, the weight of the rows that are right, predicted and true: (..., 3, K)."""
    (n_models, _, n_classes), n_folds = outputs.shape, len(tested.sizes)
    predicted, true = outputs.argmax(axis=2), targets.values[tested.rows]
    fold = np.arange(n_models)[:, None] * n_folds + np.repeat(np.arange(n_folds), tested.sizes)
    weights = np.broadcast_to(1.0 if tested.weights is None else tested.weights, fold.shape)
    counts = (
        np.bincount((fold * n_classes + labels).ravel(), w.ravel(), n_models * n_folds * n_classes)
        for labels, w in (
            (true, weights * (predicted == true)),
            (predicted, weights),
            (true, weights),
        )
    )
    return np.stack([each.reshape(n_models, n_folds, n_classes) for each in counts], axis=2)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


_RATES: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "precision": lambda right, predicted, true: _ratio(right, predicted),
    "recall": lambda right, predicted, true: _ratio(right, true),
    "f1": lambda right, predicted, true: _ratio(2 * right, predicted + true),
    "jaccard": lambda right, predicted, true: _ratio(right, predicted + true - right),
}


def _rate(name: str, average: str | int, tally: Floats, *_: object) -> Floats:
    """`average` is the positive class, or a way to combine the classes that occur in a fold."""
    if average == "micro":
        tally, average = tally.sum(axis=3, keepdims=True), 0
    right, predicted, true = np.moveaxis(tally, 2, 0)
    rates = _RATES[name](right, predicted, true)
    if isinstance(average, int):
        return rates[..., average]
    shares = {"macro": predicted + true > 0, "weighted": true, "balanced": true > 0}[average]
    return (rates * shares).sum(axis=2) / shares.sum(axis=2)


def _matthews(tally: Floats, *_: object) -> Floats:
    right, predicted, true = np.moveaxis(tally, 2, 0)
    total = true.sum(axis=2)
    covariance = right.sum(axis=2) * total - (predicted * true).sum(axis=2)
    spreads = [
        np.maximum(each.sum(axis=2) ** 2 - (each**2).sum(axis=2), 0) for each in (predicted, true)
    ]
    return _ratio(covariance, np.sqrt(spreads[0] * spreads[1]))


def _area_under_curve(outputs: Floats, targets: Targets, tested: Tested) -> Floats:
    """The chance that a row of the second class outranks one of the first; a tie counts half."""
    areas = np.full((len(outputs), len(tested.sizes)), np.nan)
    for fold, part in enumerate(tested.folds()):
        second = targets.values[tested.rows[part]] == 1
        weights = np.ones(len(second)) if tested.weights is None else tested.weights[part]
        pairs = weights[second].sum() * weights[~second].sum()
        for model in range(len(outputs) if pairs else 0):
            decisions = decision_values(outputs[model, part])
            order = np.argsort(decisions[~second])
            rivals, beaten = (
                decisions[~second][order],
                np.append(0, weights[~second][order].cumsum()),
            )
            below, up_to = (
                rivals.searchsorted(decisions[second], side) for side in ("left", "right")
            )
            areas[model, fold] = weights[second] @ (beaten[below] + beaten[up_to]) / (2 * pairs)
    return areas


def _log_loss(probabilities: Floats, targets: Targets, tested: Tested) -> Floats:
    true = probabilities[:, np.arange(len(tested.rows)), targets.values[tested.rows], None]
    return tested.sums(np.log(np.maximum(true, np.finfo(np.float64).eps)))


def _errors(power: int, outputs: Floats, targets: Targets, tested: Tested) -> Floats:
    with np.errstate(all="ignore"):
        return tested.sums(np.abs((outputs - targets.values[tested.rows]) / targets.unit) ** power)


def _negated_error(
    power: int, root: bool, tally: Floats, targets: Targets, tested: Tested
) -> Floats:
    means = tally / tested.totals()
    with np.errstate(over="ignore"):
        errors = np.sqrt(means) * targets.unit if root else means * targets.unit**power
    return -errors.mean(axis=2)


def _r2(residual: Floats, targets: Targets, tested: Tested) -> Floats:
    """1 - |T - outputs|^2 / |T - mean T|^2, averaged over the targets.

    A target that is constant in a fold scores 1 if it is met exactly, and otherwise 0.
    """
    T, starts = targets.values[tested.rows] / targets.unit, np.cumsum(tested.sizes) - tested.sizes
    means = tested.sums(T[None])[0] / tested.totals()
    total = tested.sums((T - np.repeat(means, tested.sizes, axis=0))[None] ** 2)
    varies = (np.minimum.reduceat(T, starts) < np.maximum.reduceat(T, starts)) & (total > 0)
    with np.errstate(all="ignore"):
        return np.where(varies, 1 - residual / total, residual == 0).mean(axis=2)


def formula_named(name: str, targets: Targets, positive: int) -> Formula | None:
    """None for a metric that has no formula here, or does not suit the targets."""
    if targets.classes is None:
        squares, sizes = partial(_errors, 2), partial(_errors, 1)
        return {
            "r2": Formula(squares, _r2),
            "neg_mean_squared_error": Formula(squares, partial(_negated_error, 2, False)),
            "neg_root_mean_squared_error": Formula(squares, partial(_negated_error, 2, True)),
            "neg_mean_absolute_error": Formula(sizes, partial(_negated_error, 1, False)),
        }.get(name)
    rate, _, average = name.partition("_")
    two_classes = len(targets.classes) == 2
    if rate in _RATES and (
        average in ("micro", "macro", "weighted") or (two_classes and name == rate)
    ):
        return Formula(_confusion, partial(_rate, rate, average or positive))
    if name == "roc_auc" and two_classes:
        return Formula(_area_under_curve, _unchanged, additive=False)
    return {
        "accuracy": Formula(_hits, _mean),
        "balanced_accuracy": Formula(_confusion, partial(_rate, "recall", "balanced")),
        "neg_log_loss": Formula(_log_loss, _mean, takes_probabilities=True),
        "matthews_corrcoef": Formula(_confusion, _matthews),
    }.get(name)


def _unchanged(tally: Floats, *_: object) -> Floats:
    return tally
