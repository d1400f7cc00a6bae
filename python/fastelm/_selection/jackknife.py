"""The spread of a leave-one-out score, which has no folds to measure it by."""

import numpy as np

from fastelm._backend.types import Floats
from fastelm._selection.formulas import Tested
from fastelm._selection.metrics import Calibration, Metric

_GROUPS = 10


def jackknife(metric: Metric, outputs: Floats, tested: Tested, calibration: Calibration) -> Floats:
    """Stand-ins for the scores of folds: their mean is the pooled score, their spread its error.

    They are the pseudo-values of a grouped jackknife, so every call of the metric sees most of the
    rows, and a metric that needs each class finds it. `outputs` is (n, M).
    """

    def score(kept: np.ndarray | slice) -> float:
        rows, weights = tested.rows[kept], None if tested.weights is None else tested.weights[kept]
        part = Tested(rows, np.array([len(rows)]), weights)
        return metric.scores(outputs[None, kept], part, calibrations=[calibration]).item()

    pooled, truth = score(slice(None)), metric.targets.values[tested.rows]
    if len(truth) < 2 * _GROUPS or not np.isfinite(pooled):
        return np.array([pooled])
    # Dealing the rows out in the order of their targets stratifies the groups.
    groups = np.empty(len(truth), int)
    order = np.argsort(truth.reshape(len(truth), -1)[:, 0], kind="stable")
    groups[order] = np.arange(len(truth)) % _GROUPS
    if truth.ndim == 1:  # the only row of a class is never left out
        groups[np.bincount(truth)[truth] == 1] = -1
    partial = np.array([score(groups != group) for group in range(_GROUPS)])
    return pooled + (_GROUPS - 1) * (partial.mean() - partial)
