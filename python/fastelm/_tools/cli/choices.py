"""From `fastelm fit`'s options to the task, the metrics and the estimator."""

import warnings
from typing import Any

import numpy as np
import typer

import fastelm
from fastelm._model.targets import Targets, are_whole_numbers, encode_targets, infer_task
from fastelm._selection.formulas import Tested
from fastelm._selection.metrics import Metric, positive_class
from fastelm._tools.cli import weights
from fastelm._tools.cli.terminal import say
from fastelm._tools.files import Examples

# These count every class alike, which a model that follows the classes' sizes does not aim at.
_WANT_BALANCE = ("balanced_accuracy", "recall_macro")


def targets_of(examples: Examples) -> Targets:
    task = infer_task(examples.y) if examples.task == "auto" else examples.task
    if examples.task == "auto" and task == "regression" and are_whole_numbers(examples.y):
        warnings.warn(
            "the target is taken for a quantity, as its whole numbers are many or seldom repeat; "
            "if they are classes, add --task classification",
            stacklevel=2,
        )
    return encode_targets(examples.y, task)


def positive_place(label: str | None, examples: Examples, targets: Targets) -> int | None:
    """The place of the positive class, if there are two."""
    if targets.classes is not None and len(targets.classes) == 2:
        if label is None:
            return positive_class(targets, examples.weights)
        return weights.class_place(targets.classes, label, "--positive")
    if label is not None:
        raise ValueError("--positive is for a target of two classes; leave it out")
    return None


def metrics_of(scoring: str | None, targets: Targets, positive: int | None) -> list[Metric]:
    """The metric that was asked for, checked before any work, and then the usual others."""
    first, n_rows = Metric.of(scoring, targets, positive), len(targets.values)
    with warnings.catch_warnings(action="ignore"):
        first.check_defined(Tested(np.arange(n_rows), np.array([n_rows])), calibrated=True)
    others = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    if targets.classes is not None:
        by_count = ["balanced_accuracy", "roc_auc_ovr"] if positive is None else ["f1", "roc_auc"]
        others = ["accuracy", *by_count, "neg_log_loss"]
    return [first, *(Metric.of(name, targets, positive) for name in others if name != first.name)]


def class_weight_setting(text: str | None, examples: Examples, metric: Metric) -> dict[str, Any]:
    """The estimator's `class_weight` as a keyword, which a regressor does not take."""
    if metric.targets.classes is None:
        if text is not None:
            raise ValueError(
                "--class-weight is for classes; add --task classification, or leave it out"
            )
        return {}
    if text is None and metric.name in _WANT_BALANCE:
        say(f"Weighing the classes equally, as {metric.name} does")
        return {"class_weight": "balanced"}
    try:
        return {"class_weight": weights.of_classes(text, [examples])}
    except typer.BadParameter as error:  # the data has been read, so it is late for a usage line
        raise ValueError(f"--class-weight: {error.message}") from None


def auto_elm(targets: Targets, effort: float | None, common: dict[str, Any]) -> Any:
    kind = fastelm.AutoELMRegressor if targets.classes is None else fastelm.AutoELMClassifier
    return kind(effort=1.0 if effort is None else effort, **common)


def plain_elm(
    targets: Targets,
    candidates: dict[str, Any],
    tuned_by: Metric | None,
    folds: int | None,
    common: dict[str, Any],
) -> Any:
    """One model if the candidates leave no choice of activation or width, and else a search."""
    classifies = targets.classes is not None
    single = all(len(values) == 1 for values in candidates.values())
    if single and {"activation", "n_hidden"} <= candidates.keys():
        kind = fastelm.ELMClassifier if classifies else fastelm.ELMRegressor
        return kind(**{name: values[0] for name, values in candidates.items()}, **common)
    search = fastelm.ELMClassifierCV if classifies else fastelm.ELMRegressorCV
    return search(**candidates, **common, scoring=tuned_by, cv=folds)
