"""From `fastelm fit`'s options to the metrics and the estimator."""

import warnings
from typing import Any

import numpy as np
import typer

import fastelm
from fastelm._backend.types import ClassWeight
from fastelm._estimators.base import Predictor
from fastelm._model.targets import Targets
from fastelm._selection.metrics import Metric, Tested, positive_class
from fastelm._tools.cli import weights
from fastelm._tools.cli.fit_options import ModelOptions, ScoreOptions
from fastelm._tools.cli.options import Scale
from fastelm._tools.cli.terminal import say
from fastelm._tools.files import Examples

# These count every class alike, which a model that follows the classes' sizes does not aim at.
_WANT_BALANCE = ("balanced_accuracy", "recall_macro")


def _positive_place(label: str | None, examples: Examples, targets: Targets) -> int | None:
    """The place of the positive class, if there are two."""
    if targets.classes is not None and len(targets.classes) == 2:
        if label is None:
            return positive_class(targets, examples.weights)
        return weights.class_place(targets.classes, label, "--positive")
    if label is not None:
        raise ValueError("--positive is for a target of two classes; leave it out")
    return None


def metrics_of(score: ScoreOptions, examples: Examples, targets: Targets) -> list[Metric]:
    """The metric that was asked for, checked before any work, and then the usual others."""
    positive = _positive_place(score.positive, examples, targets)
    first, n_rows = Metric.of(score.scoring, targets, positive), len(targets.values)
    with warnings.catch_warnings(action="ignore"):
        first.check_defined(Tested(np.arange(n_rows), np.array([n_rows])), calibrated=True)
    others = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    if targets.classes is not None:
        by_count = ["balanced_accuracy", "roc_auc_ovr"] if positive is None else ["f1", "roc_auc"]
        others = ["accuracy", *by_count, "neg_log_loss"]
    return [first, *(Metric.of(name, targets, positive) for name in others if name != first.name)]


def estimator_of(
    model: ModelOptions,
    score: ScoreOptions,
    examples: Examples,
    metric: Metric,
    seed: int,
    n_threads: int | None,
) -> Predictor:
    """AutoELM; or one plain ELM, if no choice of activation or width is left; or else a search."""
    settings: dict[str, Any] = {"random_state": seed, "n_threads": n_threads}
    if classifies := metric.targets.classes is not None:
        settings["class_weight"] = _class_weight(model.class_weight, examples, metric)
    elif model.class_weight is not None:
        raise ValueError(
            "--class-weight is for classes; add --task classification, or leave it out"
        )
    if not model.is_plain:
        auto = fastelm.AutoELMClassifier if classifies else fastelm.AutoELMRegressor
        return auto(effort=1.0 if model.effort is None else model.effort, **settings)

    settings["scale"], candidates = (model.scale or Scale.standard).argument, model.candidates()
    no_choice = all(len(values) == 1 for values in candidates.values())
    if no_choice and {"activation", "n_hidden"} <= candidates.keys():
        settings |= {name: values[0] for name, values in candidates.items()}
        return (fastelm.ELMClassifier if classifies else fastelm.ELMRegressor)(**settings)
    settings |= {**candidates, "scoring": metric if score.scoring else None, "cv": model.folds}
    return (fastelm.ELMClassifierCV if classifies else fastelm.ELMRegressorCV)(**settings)


def _class_weight(text: str | None, examples: Examples, metric: Metric) -> ClassWeight:
    if text is None and metric.name in _WANT_BALANCE:
        say(f"Weighing the classes equally, as {metric.name} does")
        return "balanced"
    try:
        return weights.of_classes(text, [examples])
    except typer.BadParameter as error:  # the data has been read, so it is late for a usage line
        raise ValueError(f"--class-weight: {error.message}") from None
