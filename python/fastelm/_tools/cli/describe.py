"""What `fastelm fit` and `fastelm info` say of a model."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

from fastelm._runtime.text import terminal_text

if TYPE_CHECKING:
    from fastelm._tools.cli.assessment import HeldOut

_LEADING_FEATURES, _MOST_CONFUSED_CLASSES = 5, 12
# Errors are shown as the positive numbers that people know, not negated as scores are.
_ERRORS = {
    "neg_log_loss": "log loss",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
}
_TITLES = {"roc_auc": "AUC", "roc_auc_ovr": "AUC", **_ERRORS}


def show_fit(facts: dict[str, Any], estimator: Any, held: HeldOut | None, as_json: bool) -> None:
    """Print what `fit` made. `facts` are those that neither the estimator nor its scores tell."""
    from fastelm._tools.cli.assessment import reliance

    model, shares = estimator.__fastelm_model__(), getattr(estimator, "feature_importances_", None)
    if shares is None and held:
        shares = reliance(model, held.trial.test, estimator.random_state)
    leading = {} if shares is None else leading_features(model.encoding.inputs, shares)
    # If the model itself went to standard output, these lines would damage it.
    file = sys.stderr if facts["model"] in ("/dev/stdout", "/dev/fd/1") else sys.stdout
    if as_json:
        facts = facts | {"estimator": type(estimator).__name__} | settings_of(estimator)
        facts |= _held_out_facts(held, facts["scoring"]) | {"leading_features": leading}
        print(json.dumps(facts), file=file)
        return
    lines = [f"Model: {model_line(estimator)}"]
    if facts["positive"] is not None:
        lines.append(f"Positive class: {terminal_text(facts['positive'])}")
    lines += held_out_lines(held) if held else []
    lines += [f"Leading features: {shares_text(leading)}"] if leading else []
    print(*lines, f"Saved {terminal_text(facts['model'])}", sep="\n", file=file)


def _held_out_facts(held: HeldOut | None, metric: str) -> dict[str, Any]:
    if held is None:
        return dict.fromkeys(["score", "split", "time", "scores", "confusion"]) | {"n_test": 0}
    trial, confusion = held.trial, held.confusion
    return {
        "score": held.scores["model"][metric],
        "n_test": len(trial.test),
        "split": trial.split,
        "time": trial.time,
        "scores": held.scores,
        "confusion": None if confusion is None else confusion.tolist(),
    }


def settings_of(estimator: Any) -> dict[str, Any]:
    """The settings in force. AutoELM has no one activation or penalty, and scales itself."""
    model = estimator.__fastelm_model__()
    chosen = estimator.get_params() | getattr(estimator, "best_params_", {})
    scale = chosen.get("weight_scale", "auto")
    is_plain, alpha = "activation" in chosen, model.readout.alpha
    return {
        "activation": str(chosen["activation"]) if is_plain else None,
        "n_hidden": int(chosen.get("n_hidden", model.features.n_neurons)),
        "weight_scale": scale if isinstance(scale, str) else float(scale),
        "alpha": (alpha if isinstance(alpha, float) else alpha.tolist()) if is_plain else None,
        "dropout": float(chosen.get("dropout", 0)),
    }


def model_line(estimator: Any) -> str:
    settings = settings_of(estimator)
    if hasattr(estimator, "effort"):
        settings = {"effort": estimator.effort, "n_hidden": settings["n_hidden"]}
    shown = (f"{name} {_value_text(value)}" for name, value in settings.items())
    return f"{type(estimator).__name__}, {', '.join(shown)}"


def leading_features(names: Any, shares: Any) -> dict[str, float]:
    order = sorted(range(len(shares)), key=lambda at: -shares[at])[:_LEADING_FEATURES]
    return {str(names[at]): float(shares[at]) for at in order if shares[at] > 0}


def shares_text(shares: dict[str, float]) -> str:
    return ", ".join(f"{terminal_text(name)} {share:.0%}" for name, share in shares.items())


def held_out_lines(held: HeldOut) -> list[str]:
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
    lines += _aligned(table)
    confusion, classes = held.confusion, trial.test_targets.classes
    if confusion is not None and classes is not None and len(classes) <= _MOST_CONFUSED_CLASSES:
        labels, form = [terminal_text(label) for label in classes], "{:.6g}" if weighted else "{}"
        counts = [
            [label, *map(form.format, row)] for label, row in zip(labels, confusion, strict=True)
        ]
        title = "Confusion weights:" if weighted else "Confusion counts:"
        lines += [title, *_aligned([["true \\ predicted", *labels], *counts])]
    return lines


def _figure(metric: str, score: float | None) -> str:
    if score is None:
        return "-"
    return f"{abs(score):#.4g}".rstrip(".") if metric in _ERRORS else f"{score:.4f}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in rows
    ]


def saved_model_facts(path: str) -> dict[str, Any]:
    """What a model's file holds, as plain values. A user's activation is named, and not needed."""
    from fastelm._model.storage import read_file, read_model
    from fastelm._model.values import decode_parameter

    record, model = read_file(path, lambda record: (record, read_model(record)))
    fields = record.fields
    chosen = fields.get("best", fields)
    facts: dict[str, Any] = {"estimator": fields["kind"]}
    if model is not None:
        encoding, classes = model.encoding, model.meaning.classes
        facts["task"] = "regression" if classes is None else "classification"
        facts |= {"targets": encoding.targets} if encoding.targets else {}
        facts |= {} if classes is None else {"classes": [str(label) for label in classes]}
        facts["columns"] = {feature.name: feature.kind for feature in encoding.features}
        facts |= {"n_features": encoding.n_outputs, "n_hidden": model.features.n_neurons}
        if "feature_importances" in record.tensors:
            shares = record.tensors["feature_importances"]
            facts["leading_features"] = leading_features(encoding.inputs, shares)
    settings = {name: decode_parameter(value) for name, value in chosen["params"].items()}
    facts["settings"] = {
        name: value if isinstance(value, int | float | str) else str(value)
        for name, value in settings.items()
        if value is not None
    }
    return facts | {"partial_fit": "evidence" in chosen}


def facts_lines(facts: dict[str, Any]) -> list[str]:
    return [f"{k.replace('_', ' '):17}{terminal_text(_value_text(v))}" for k, v in facts.items()]


def _value_text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({_value_text(each)})" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_value_text, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
