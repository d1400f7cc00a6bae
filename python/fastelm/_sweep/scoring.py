"""From held-out outputs to a score for each width and fold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from fastelm._model.targets import Targets, are_whole_numbers
from fastelm._sweep.design import describe

DEFAULT_METRIC = {"classification": "accuracy", "regression": "r2"}
_NEED_CALIBRATION = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")


@dataclass(frozen=True, eq=False)
class Metric:
    """A score in which greater is better.

    The defaults need no `scorer`: they are computed for all widths and folds at once, since a call
    to scikit-learn for each would take longer than the fits.
    """

    name: str
    targets: Targets
    scorer: Callable[..., float] | None = None
    labels: np.ndarray | None = None  # the classes as the scorer sees them

    @classmethod
    def of(cls, scoring: Any, targets: Targets) -> Metric:
        """`scoring` is None, a scikit-learn metric's name, or `scorer(estimator, X, y)`."""
        if callable(scoring):
            return cls(describe(scoring), targets, scoring, targets.classes)
        if scoring is None or scoring == DEFAULT_METRIC[targets.task]:
            return cls(DEFAULT_METRIC[targets.task], targets)
        return cls(scoring, targets, _named_scorer(scoring), _labels_for_named(targets.classes))

    def scores(
        self,
        outputs: np.ndarray,
        X: np.ndarray,
        rows: np.ndarray,
        test_sizes: np.ndarray,
        checkpoint: Callable[[], None],
    ) -> np.ndarray:
        """Score `outputs`, (widths, n, M), for `rows` of X, (n,), which come fold after fold.

        Returns (widths, folds). `checkpoint` is called between slow steps, and may raise.
        """
        if self.scorer is None:
            default = _r2 if self.targets.classes is None else _accuracy
            return default(outputs, self.targets.values[rows], test_sizes)
        scores = np.empty((len(outputs), len(test_sizes)))
        for fold, part in enumerate(_folds(test_sizes)):
            X_test = X[rows[part]]
            for width in range(len(outputs)):
                checkpoint()
                scores[width, fold] = self._call(outputs[width, part], X_test, rows[part])
        return scores

    def check_defined(self, X: np.ndarray, rows: np.ndarray, test_sizes: np.ndarray) -> None:
        """Refuse, before any work, a metric that cannot score even good outputs on these folds."""
        if self.name == "r2" and test_sizes.min() < 2:
            raise ValueError(
                "R² is undefined on a fold of one row: use fewer folds, or "
                "scoring='neg_mean_squared_error'."
            )
        if self.scorer is None:
            return
        # The offset shows up a metric for classes that was given whole-number targets.
        outputs = self.targets.matrix()[None, rows] + 0.125
        try:
            scores = self.scores(outputs, X, rows, test_sizes, lambda: None)
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"scoring={self.name!r} does not suit this {self.targets.task} task: {error}"
            ) from error
        if np.isnan(scores).any():
            raise ValueError(
                f"scoring={self.name!r} is undefined on some folds, as when a class is missing "
                "from one: use fewer folds or another metric."
            )

    def _call(self, outputs: np.ndarray, X_test: np.ndarray, rows: np.ndarray) -> float:
        from fastelm._sweep import replay  # loads scikit-learn

        assert self.scorer is not None
        truth = self.targets.values[rows]
        if self.labels is not None:
            ranks = self.name.startswith("roc_auc_ov")
            classifier = replay.SoftmaxClassifier if ranks else replay.Classifier
            return self.scorer(classifier(X_test, outputs, self.labels), X_test, self.labels[truth])
        if truth.shape[1] == 1:
            outputs, truth = outputs[:, 0], truth[:, 0]
        return self.scorer(replay.Regressor(X_test, outputs), X_test, truth)


def _named_scorer(name: str) -> Callable[..., float]:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name in _NEED_CALIBRATION:
        raise ValueError(
            f"scoring={name!r} needs calibrated probabilities, which a sweep does not compute. "
            "Use 'roc_auc' or 'roc_auc_ovr', or cross-validate an ELMClassifier."
        )
    if name not in get_scorer_names():
        nearest = get_close_matches(name.lower(), get_scorer_names(), cutoff=0.4)
        raise ValueError(
            f"Unknown scoring {name!r}. Nearest names: {', '.join(nearest) or 'none'}; "
            "sklearn.metrics.get_scorer_names() lists them all."
        )
    return get_scorer(name)


def _labels_for_named(classes: np.ndarray | None) -> np.ndarray | None:
    """The classes if they are numbers that scikit-learn's metrics accept, else their codes.

    So "f1" and its kin, which take 1 as the positive class, get the later of two other labels.
    """
    if classes is None or (are_whole_numbers(classes) and (len(classes) > 2 or 1 in classes)):
        return classes
    return np.arange(len(classes))


def _folds(test_sizes: np.ndarray) -> Iterator[slice]:
    ends = np.cumsum(test_sizes)
    return map(slice, ends - test_sizes, ends)


def _accuracy(outputs: np.ndarray, codes: np.ndarray, test_sizes: np.ndarray) -> np.ndarray:
    starts = np.cumsum(test_sizes) - test_sizes
    hits = outputs.argmax(axis=2) == codes
    return np.add.reduceat(hits, starts, axis=1, dtype=np.int64) / test_sizes


def _r2(outputs: np.ndarray, T: np.ndarray, test_sizes: np.ndarray) -> np.ndarray:
    """1 - |T - outputs|^2 / |T - mean T|^2, averaged over the targets.

    As in scikit-learn, a target that is constant in a fold scores 1 if met exactly, else 0.
    """
    starts = np.cumsum(test_sizes) - test_sizes
    means = np.add.reduceat(T, starts) / test_sizes[:, None]
    unit = np.ldexp(0.5, np.frexp(np.abs(T).max(axis=0))[1])  # keeps the squares in range
    total = np.add.reduceat(((T - np.repeat(means, test_sizes, axis=0)) / unit) ** 2, starts)
    varies = np.minimum.reduceat(T, starts) < np.maximum.reduceat(T, starts)
    with np.errstate(all="ignore"):
        residual = np.add.reduceat(((outputs - T) / unit) ** 2, starts, axis=1)
        return np.where(varies, 1 - residual / total, residual == 0).mean(axis=2)
