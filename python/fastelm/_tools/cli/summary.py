"""What `fastelm fit` prints of the model that it has made."""

import json
import sys
import warnings

import numpy as np

from fastelm._backend.types import Json
from fastelm._estimators.auto import AutoELM
from fastelm._estimators.base import Predictor
from fastelm._estimators.cv import BaseSearch
from fastelm._runtime.text import aligned, terminal_text
from fastelm._selection.metrics import Metric
from fastelm._tools.cli.assessment import COVERAGE, HeldOut, reliance
from fastelm._tools.cli.info import leading_features, value_text
from fastelm._tools.cli.training import Fitted
from fastelm._tools.files import Examples

_MOST_CONFUSED_CLASSES = 12  # a table of more would not fit a terminal's width
# Errors are shown as the positive numbers that people know, not negated as scores are.
_ERRORS = {
    "neg_log_loss": "log loss",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
}
_TITLES = {"roc_auc": "AUC", "roc_auc_ovr": "AUC", **_ERRORS}


def show_fit(fitted: Fitted, examples: Examples, metric: Metric, out: str, as_json: bool) -> None:
    estimator, n_trained, held = fitted
    if held and (measure := held.useless_by(metric.name)):
        warnings.warn(
            f"by held-out {measure}, the model is no better than a constant", stacklevel=1
        )
    leading, classes, positive = _leading(estimator, held), metric.targets.classes, None
    if classes is not None and len(classes) == 2:
        positive = str(classes[metric.positive])
    if as_json:
        facts: Json = {"model": out, "n_rows": len(examples.y), "n_features": examples.X.shape[1]}
        facts |= {"n_trained": n_trained, "scoring": metric.name, "positive": positive}
        facts |= {"estimator": type(estimator).__name__} | _settings(estimator)
        facts |= _held_out_facts(held, metric.name) | {"leading_features": leading}
        lines = [json.dumps(facts)]
    else:
        shares = ", ".join(f"{terminal_text(name)} {share:.0%}" for name, share in leading.items())
        lines = [f"Model: {_model_line(estimator)}"]
        lines += [] if positive is None else [f"Positive class: {terminal_text(positive)}"]
        lines += _held_out_lines(held) if held else []
        lines += [f"Leading features: {shares}"] if leading else []
        lines.append(f"Saved {terminal_text(out)}")
    # If the model itself went to standard output, these lines would damage it.
    print(*lines, sep="\n", file=sys.stderr if out in ("/dev/stdout", "/dev/fd/1") else sys.stdout)


def _leading(estimator: Predictor, held: HeldOut | None) -> dict[str, float]:
    model, shares = estimator.__fastelm_model__(), None
    if isinstance(estimator, AutoELM):
        shares = estimator.feature_importances_
    elif held:
        shares = reliance(model, held.trial.test, estimator.random_state)
    return {} if shares is None else leading_features(model.encoding.inputs, shares)


def _held_out_facts(held: HeldOut | None, metric: str) -> Json:
    if held is None:
        unknown = ["score", "split", "time", "scores", "confusion", "coverage_by_tenths"]
        return dict.fromkeys(unknown) | {"n_test": 0}
    trial, confusion = held.trial, held.confusion
    return {
        "score": held.scores["model"][metric],
        "n_test": len(trial.test),
        "split": trial.split,
        "time": trial.time,
        "scores": held.scores,
        "confusion": None if confusion is None else confusion.tolist(),
        "coverage_by_tenths": None if held.coverages is None else held.coverages.tolist(),
    }


def _settings(estimator: Predictor) -> Json:
    """The settings in force. AutoELM has no one activation or penalty, and scales itself."""
    model = estimator.__fastelm_model__()
    if isinstance(estimator, AutoELM):
        chosen: Json = {"activation": None, "n_hidden": model.features.n_neurons}
        return chosen | {"weight_scale": "auto", "alpha": None, "dropout": 0.0}
    plain = estimator.best_estimator_ if isinstance(estimator, BaseSearch) else estimator
    return {
        "activation": str(plain.activation),
        "n_hidden": int(plain.n_hidden),
        "weight_scale": "auto" if plain.weight_scale == "auto" else float(plain.weight_scale),
        "alpha": np.asarray(model.readout.alpha).tolist(),
        "dropout": float(plain.dropout),
    }


def _model_line(estimator: Predictor) -> str:
    settings = _settings(estimator)
    if isinstance(estimator, AutoELM):
        settings = {"effort": estimator.effort, "n_hidden": settings["n_hidden"]}
    shown = (f"{name} {value_text(value)}" for name, value in settings.items())
    return f"{type(estimator).__name__}, {', '.join(shown)}"


def _held_out_lines(held: HeldOut) -> list[str]:
    trial, names = held.trial, list(held.scores["model"])
    score, weighted = held.scores["model"][names[0]], trial.test_weights is not None
    which = {
        "random": "",
        "latest": f", the latest by '{trial.time}'",
        "file": f" of {trial.test.source}",
    }
    rows = f"{len(trial.test)} {'weighted ' * weighted}rows{terminal_text(which[trial.split])}"
    lines = [f"Held-out {names[0]}: {'undefined' if score is None else f'{score:.4f}'} on {rows}"]
    table = [["", *(_TITLES.get(name, name) for name in names)]]
    table += [[who, *map(_figure, names, each.values())] for who, each in held.scores.items()]
    lines += _indented(table)
    if held.coverages is not None:
        title = (
            f"Coverage of the {COVERAGE:.0%} interval, by tenths of the predictions, lowest first:"
        )
        lines += [title, *_indented([[f"{share:.0%}" for share in held.coverages]])]
    confusion, classes = held.confusion, trial.test_targets.classes
    if confusion is not None and classes is not None and len(classes) <= _MOST_CONFUSED_CLASSES:
        labels, form = [terminal_text(label) for label in classes], "{:.6g}" if weighted else "{}"
        counts = [
            [label, *map(form.format, row)] for label, row in zip(labels, confusion, strict=True)
        ]
        title = "Confusion weights:" if weighted else "Confusion counts:"
        lines += [title, *_indented([["true \\ predicted", *labels], *counts])]
    return lines


def _figure(metric: str, score: float | None) -> str:
    if score is None:
        return "-"
    return f"{abs(score):#.4g}".rstrip(".") if metric in _ERRORS else f"{score:.4f}"


def _indented(rows: list[list[str]]) -> list[str]:
    return [f"  {line}" for line in aligned(rows)]
