"""`fastelm info`."""

import json
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from typer import Argument

import fastelm
from fastelm._backend.types import Json
from fastelm._runtime.text import terminal_text
from fastelm._tools.cli import options

_LEADING_FEATURES = 5


def info(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A saved model.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Describe a saved model, or else the build, the activations and the named datasets.

    \b
    Examples:
      fastelm info
      fastelm info --json
      fastelm info plants.elm
    """
    if model is None:
        from fastelm._tools.datasets.catalogue import DATASETS

        facts = fastelm.build_info()
        facts |= {"activations": list(fastelm.activations()), "datasets": sorted(DATASETS)}
    else:
        facts = _saved_model_facts(model)
    lines = (f"{k.replace('_', ' '):17}{terminal_text(value_text(v))}" for k, v in facts.items())
    print(json.dumps(facts) if as_json else "\n".join(lines))


def _saved_model_facts(path: str) -> Json:
    """What a model's file holds, as plain values. A user's activation is named, and not needed."""
    from fastelm._model.storage import read_file, read_model
    from fastelm._model.values import decode_parameter

    record, model = read_file(path, lambda record: (record, read_model(record)))
    fields = record.fields
    chosen = fields.get("best", fields)
    facts: Json = {"estimator": fields["kind"]}
    if model is not None:
        encoding, classes = model.encoding, model.meaning.classes
        facts["task"] = "classification" if model.meaning.classifies else "regression"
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


def leading_features(names: Sequence[str], shares: np.ndarray) -> dict[str, float]:
    order = sorted(range(len(shares)), key=lambda at: -shares[at])[:_LEADING_FEATURES]
    return {str(names[at]): float(shares[at]) for at in order if shares[at] > 0}


def value_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({value_text(each)})" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(value_text, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
