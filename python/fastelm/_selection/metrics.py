"""The one scorer, which turns held-out outputs into a score for each model and fold.

The common metrics are the core's formulas (selection/formulas.hpp), and the others scikit-learn's.
"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.targets import Targets, are_whole_numbers
from fastelm._runtime.team import ONE_THREAD
from fastelm._selection.splits import dealt
from fastelm._tables.categories import Matcher
from fastelm._tables.column import spell

if TYPE_CHECKING:
    from fastelm._core.selection import _Truth

DEFAULT_METRIC = {"classification": "accuracy", "regression": "r2"}
ABOUT_POSITIVE = (
    "f1",
    "precision",
    "recall",
    "jaccard",
    "average_precision",
    "positive_likelihood_ratio",
    "neg_negative_likelihood_ratio",
)
_NEED_CALIBRATION = ("neg_log_loss", "neg_brier_score", "d2_log_loss_score", "d2_brier_score")
_JACKKNIFE_GROUPS = 10

Calibration = Callable[[Floats], Floats]  # from one model's outputs to probabilities


class Tested(NamedTuple):
    """Held-out `rows` of a dataset, (n,), fold after fold; the folds' `sizes`; and any weights."""

    rows: np.ndarray
    sizes: np.ndarray
    weights: Floats | None = None

    def folds(self) -> Iterator[slice]:
        ends = np.cumsum(self.sizes)
        return map(slice, ends - self.sizes, ends)

    def truth(self, targets: Targets, unit: Floats | None = None) -> _Truth:
        """If `targets` are a block of a dataset's, `unit` is that of the whole."""
        values = targets.values[self.rows]
        if targets.classes is not None:
            return self.sizes, values, None, None, self.weights
        return self.sizes, None, values.T, targets.unit if unit is None else unit, self.weights


@dataclass(frozen=True, eq=False)
class Metric:
    """A score of some targets in which greater is better: a `formula`, or else a `scorer`."""

    name: str
    targets: Targets
    formula: _core.Formula | None = None
    scorer: Callable[..., float] | None = None
    labels: np.ndarray | None = None  # the classes as the scorer sees them
    positive: int | None = None

    @classmethod
    def of(
        cls,
        scoring: Any,
        targets: Targets,
        positive: int | None = None,
        weights: Floats | None = None,
    ) -> Metric:
        """`scoring` is None, a scikit-learn metric's name, or `scorer(estimator, X, y)`.

        `positive` is the place of the class that "f1" and its kin take as the positive one. If it
        is left open, the rows' `weights` count in deciding which class is the rarer.
        """
        if isinstance(scoring, Metric):  # the same one for other rows
            return cls.of(scoring.name, targets, scoring.positive)
        if callable(scoring):
            return cls(describe(scoring), targets, None, scoring, targets.classes)
        name = DEFAULT_METRIC[targets.task] if scoring is None else scoring
        if not isinstance(name, str):
            raise ValueError(f"scoring must be one metric's name or one scorer, not {scoring!r}.")
        positive = positive_class(targets, weights) if positive is None else positive
        n_classes = 0 if targets.classes is None else targets.n_outputs
        if formula := _core.Formula.named(name, n_classes, positive):
            return cls(name, targets, formula, positive=positive)
        _refuse_errors_between_words(name, targets.classes)
        labels = _labels(targets.classes)
        return cls(name, targets, None, _named_scorer(name), labels, positive)

    @classmethod
    def smooth(cls, targets: Targets) -> Metric:
        """One that moves with every output, and so chooses more steadily than a count of hits."""
        if targets.classes is None:
            return cls.of("r2", targets)
        return cls("smoothed accuracy", targets, _core.Formula.smoothed_accuracy())

    @property
    def about_positive(self) -> bool:
        """Whether the score depends on which of two classes is the positive one."""
        two_classes = self.targets.classes is not None and self.targets.n_outputs == 2
        return two_classes and self.name in ABOUT_POSITIVE

    @property
    def is_additive(self) -> bool:
        """Whether a fold can be scored a block of rows at a time."""
        return self.formula is not None and self.formula.is_additive

    @property
    def may_need_probabilities(self) -> bool:
        return self.targets.classes is not None and (
            not self.formula or self.formula.takes_probabilities
        )

    def scores(
        self,
        outputs: Floats,
        tested: Tested,
        X: Any = None,
        calibrations: Sequence[Calibration] | None = None,
        checkpoint: Callable[[], None] = lambda: None,
        team: _core.Team = ONE_THREAD,
    ) -> Floats:
        """Score `outputs`, (models, n, M), giving (models, folds). Tied classes must be levelled.

        A scorer is shown the tested rows of `X`, if that is given, and probabilities if there is a
        calibration for each model. `checkpoint` is called between slow steps, and may raise.
        """
        if self.formula is not None:
            if self.formula.takes_probabilities:
                outputs = np.stack([f(o) for f, o in zip(calibrations or (), outputs, strict=True)])
            truth, columns = tested.truth(self.targets), outputs.reshape(-1, outputs.shape[2]).T
            return self.formula.finish(truth, *_core.tally(team, [self.formula], truth, columns)).T
        from fastelm._selection.replay import replaying  # loads scikit-learn

        assert self.scorer is not None
        y = Targets(self.targets.values, self.labels).as_given()
        # scikit-learn's named scorers take the second class for the positive one.
        swapped = self.about_positive and self.positive == 0
        y = 1 - y if swapped else y
        scores = np.empty((len(outputs), len(tested.sizes)))
        for fold, part in enumerate(tested.folds()):
            order, weights = _as_repeats(tested.weights, part)
            rows = tested.rows[order]
            shown = np.zeros((len(rows), 1)) if X is None else X[rows]
            for model in range(len(outputs)):
                checkpoint()
                calibration = calibrations[model] if calibrations else None
                estimator = replaying(
                    shown, outputs[model, order], self.labels, calibration, self.name, swapped
                )
                scores[model, fold] = weighted_score(
                    self.scorer, estimator, shown, y[rows], weights
                )
        return scores

    def check_defined(self, tested: Tested, X: Any = None, *, calibrated: bool = False) -> None:
        """Refuse, before any work, a metric that cannot score even good outputs on these folds."""
        if self.name in _NEED_CALIBRATION and not calibrated:
            raise ValueError(
                f"scoring={self.name!r} needs calibrated probabilities, which a sweep does not "
                "compute. Use 'roc_auc' or 'roc_auc_ovr', or cross-validate an ELMClassifier."
            )
        if self.name == "r2" and tested.sizes.min() < 2:
            raise ValueError(
                "R² is undefined on a fold of one row: use fewer folds, or "
                "scoring='neg_mean_squared_error'."
            )
        if self.is_additive:
            return
        # The offset shows up a metric for classes that was given whole-number targets.
        outputs = self.targets.matrix()[None, tested.rows] + 0.125
        try:
            scores = self.scores(outputs, tested, X, [_as_shares] if calibrated else None)
        except (ValueError, AttributeError) as error:
            raise ValueError(
                f"scoring={self.name!r} does not suit this {self.targets.task} task: {error}"
            ) from error
        if np.isnan(scores).any():
            raise ValueError(
                f"scoring={self.name!r} is undefined on some folds, as when a class is missing "
                "from one: use fewer folds or another metric."
            )


def jackknife(metric: Metric, outputs: Floats, tested: Tested, calibration: Calibration) -> Floats:
    """Stand-ins for the scores of folds, which leave-one-out lacks.

    Their mean is the pooled score, and their spread its error. They are the pseudo-values of a
    grouped jackknife, so every call of the metric sees most of the rows, and a metric that needs
    each class finds it. `outputs` is (n, M).
    """

    def score(kept: np.ndarray | slice) -> float:
        rows, weights = tested.rows[kept], None if tested.weights is None else tested.weights[kept]
        part = Tested(rows, np.array([len(rows)]), weights)
        return metric.scores(outputs[None, kept], part, calibrations=[calibration]).item()

    pooled, truth = score(slice(None)), metric.targets.values[tested.rows]
    if len(truth) < 2 * _JACKKNIFE_GROUPS or not np.isfinite(pooled):
        return np.array([pooled])
    groups = dealt(_JACKKNIFE_GROUPS, truth.reshape(len(truth), -1)[:, 0])
    if truth.ndim == 1:  # the only row of a class is never left out
        groups[np.bincount(truth)[truth] == 1] = -1
    partial = np.array([score(groups != group) for group in range(_JACKKNIFE_GROUPS)])
    return pooled + (_JACKKNIFE_GROUPS - 1) * (partial.mean() - partial)


def task_for(task: str, metrics: Iterable[Any]) -> str:
    """The task that was asked for or, if that is "auto", the one that the metrics belong to.

    Classes that are numbers can also be scored by their error, so a metric for classes prevails.
    """
    tasks = set(map(_task_of, metrics)) if task == "auto" else set()
    return next((each for each in ("classification", "regression") if each in tasks), task)


def _task_of(scoring: Any) -> str | None:
    """None for the default, and for a user's own function, which may score anything."""
    if isinstance(scoring, str):
        if _core.Formula.named(scoring, 0, 1):  # these need no scikit-learn, which is slow to load
            return "regression"
        if _core.Formula.named(scoring, 2, 1) or _core.Formula.named(scoring, 3, 1):
            return "classification"
        scoring = _named_scorer(scoring)
    module = str(getattr(getattr(scoring, "_score_func", None), "__module__", ""))
    if not module.startswith("sklearn.metrics."):
        return None
    return "regression" if module.endswith("regression") else "classification"


def positive_class(targets: Targets, weights: Floats | None = None) -> int:
    """Of two classes, the place of the label 1 or true, or else of the rarer, or else of the later.

    The event that someone looks for, such as a fraud or a default, is nearly always the rarer one.
    """
    if targets.classes is None or len(targets.classes) != 2:
        return 1
    if (place := Matcher([spell(label) for label in targets.classes]).code("1", ())) >= 0:
        return place
    first, second = np.bincount(targets.values, weights, 2)
    return 0 if first < second and not math.isclose(first, second) else 1


def describe(thing: object) -> str:
    """A repr on one line that is the same in every process."""
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(thing)).split())


def needs_models(scoring: Any) -> bool:
    """Whether `scoring` is a free function of (estimator, X, y), which may want a real model."""
    from sklearn.metrics import get_scorer

    return callable(scoring) and not isinstance(scoring, type(get_scorer("accuracy")))


def weighted_score(scorer: Callable[..., float], model: Any, X: Any, y: Any, weights: Any) -> float:
    """Call a scorer with the rows' weights. One that takes none counts alike the rows with any."""
    if weights is None or (weights == 1).all():
        return float(scorer(model, X, y))
    try:
        return float(scorer(model, X, y, sample_weight=weights))
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
    warnings.warn(
        f"The scorer {describe(scorer)} takes no sample_weight, so the weights shape the fits but "
        "not the scores. Use a scorer that takes them, if they should.",
        stacklevel=2,
    )
    return float(scorer(model, X[weights > 0], y[weights > 0]))


def _as_repeats(weights: Floats | None, part: slice) -> tuple[Any, Floats | None]:
    """Not every metric takes weights, but any can take a row several times."""
    if weights is None:
        return part, None
    repeats = np.rint(weights[part]).astype(int)
    if np.allclose(repeats, weights[part], rtol=1e-9, atol=0) and repeats.mean() < 100:
        return np.arange(part.start, part.stop).repeat(repeats), None
    return part, weights[part]


def _as_shares(outputs: Floats) -> Floats:
    return outputs / outputs.sum(axis=1, keepdims=True)


def _named_scorer(name: str) -> Callable[..., float]:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        nearest = get_close_matches(name.lower(), get_scorer_names(), cutoff=0.4)
        raise ValueError(
            f"Unknown scoring {name!r}. Nearest names: {', '.join(nearest) or 'none'}; "
            "sklearn.metrics.get_scorer_names() lists them all."
        )
    return get_scorer(name)


def _refuse_errors_between_words(name: str, classes: np.ndarray | None) -> None:
    """The error would follow the words' alphabetical places. With two, it just counts mistakes."""
    many_words = classes is not None and len(classes) > 2 and isinstance(classes[0], str)
    if many_words and _task_of(name) == "regression":
        raise ValueError(
            f"scoring={name!r} measures the distance between numbers, but the classes are words. "
            "Use a metric for classes, such as 'accuracy', or give the labels as numbers."
        )


def _labels(classes: np.ndarray | None) -> np.ndarray | None:
    """Ascending numbers that every named metric accepts. Two classes are 0 and 1."""
    if classes is None or (are_whole_numbers(classes) and len(classes) > 2):
        return classes
    return np.arange(len(classes))
