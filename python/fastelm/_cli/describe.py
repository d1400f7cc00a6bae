"""What `fastelm fit` and `fastelm info` say of a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastelm._runtime.text import terminal_text

if TYPE_CHECKING:
    import numpy as np

    from fastelm._cli.holdout import HeldOut

_LEADING_FEATURES, _MOST_CONFUSED_CLASSES = 5, 12
# Errors are shown as the positive numbers that people know, not negated as scores are.
_ERRORS = {
    "neg_log_loss": "log loss",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_absolute_error": "MAE",
}
_TITLES = {"roc_auc": "AUC", "roc_auc_ovr": "AUC", **_ERRORS}


def settings_of(estimator: Any) -> dict[str, Any]:
    """The settings in force. AutoELM mixes several kinds of neurons, and scales each itself."""
    model = estimator.__fastelm_model__()
    chosen = estimator.get_params() | getattr(estimator, "best_params_", {})
    scale = chosen.get("weight_scale", "auto")
    return {
        "activation": str(chosen.get("activation", chosen.get("kernel", "mixed"))),
        "n_hidden": int(chosen.get("n_hidden", model.features.n_neurons)),
        "weight_scale": scale if isinstance(scale, str) else float(scale),
        "alpha": alpha if isinstance(alpha := model.readout.alpha, float) else alpha.tolist(),
        "dropout": float(chosen.get("dropout", 0)),
    }


def model_line(estimator: Any) -> str:
    settings = settings_of(estimator)
    if hasattr(estimator, "effort"):
        settings = {"effort": estimator.effort, "n_hidden": settings["n_hidden"]}
    shown = (f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in settings.items())
    return f"{type(estimator).__name__}, {', '.join(shown)}"


def leading_features(names: Any, shares: Any) -> dict[str, float]:
    order = sorted(range(len(shares)), key=lambda at: -shares[at])[:_LEADING_FEATURES]
    return {str(names[at]): float(shares[at]) for at in order if shares[at] > 0}


def shares_text(shares: dict[str, float]) -> str:
    return ", ".join(f"{terminal_text(name)} {share:.0%}" for name, share in shares.items())


def held_out_lines(held: HeldOut, classes: np.ndarray | None) -> list[str]:
    names = list(held.scores["model"])
    score, lines = held.scores["model"][names[0]], []
    if score is not None:
        lines.append(f"Held-out {names[0]}: {score:.4f} on {held.n_rows} rows")
    table = [["", *(_TITLES.get(name, name) for name in names)]]
    table += [[who, *map(_figure, names, each.values())] for who, each in held.scores.items()]
    lines += _aligned(table)
    if (
        held.confusion is not None
        and classes is not None
        and len(classes) <= _MOST_CONFUSED_CLASSES
    ):
        labels = [terminal_text(label) for label in classes]
        counts = [
            [label, *map(str, row)] for label, row in zip(labels, held.confusion, strict=True)
        ]
        lines += ["Confusion counts:", *_aligned([["true \\ predicted", *labels], *counts])]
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
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} ({text(each)})" for name, each in value.items())
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return [f"{k.replace('_', ' '):17}{terminal_text(text(v))}" for k, v in facts.items()]
