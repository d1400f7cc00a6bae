"""The record of a model's columns, which is saved with it. docs/files.md gives the format."""

from typing import Any

import numpy as np

from fastelm._files.features import Feature, width_of

VERSION = 1


def make_record(
    header: bool, names: list[str], targets: list[str], features: list[Feature]
) -> dict[str, Any]:
    return {
        "version": VERSION,
        "header": header,
        "names": names,
        "targets": targets,
        "features": features,
    }


def number_feature(name: str, fill: float = 0.0) -> Feature:
    return {"name": name, "kind": "number", "fill": fill, "style": ""}


def record_of(model: Any) -> dict[str, Any]:
    """Return a model's record, checked. One that was fitted in Python takes plain numbers."""
    record = getattr(model, "columns_", None)
    if record is None:
        named = hasattr(model, "feature_names_in_")
        names = model.feature_names_in_ if named else range(1, model.n_features_in_ + 1)
        features = [number_feature(str(name), fill=np.nan) for name in names]
        return make_record(named, [*map(str, names), "<target>"], ["<target>"], features)
    try:
        if record["version"] > VERSION:
            raise ValueError("a newer fastelm recorded its columns; upgrade fastelm")
        features = record["features"]
        sound = (
            isinstance(record["header"], bool)
            and all(isinstance(name, str) for name in record["names"] + record["targets"])
            and {f["name"] for f in features} <= set(record["names"]) - set(record["targets"])
            and all(map(_is_sound, features))
            and sum(map(width_of, features)) == model.n_features_in_
        )
    except (KeyError, TypeError):
        sound = False
    if not sound:
        raise ValueError("the record of its columns is damaged; fit the model again")
    return record


def _is_sound(feature: Feature) -> bool:
    if feature["kind"] == "text":
        names = feature["categories"]
        texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
        return texts and feature["fill"] in names
    plain = isinstance(feature["fill"], int | float) and isinstance(feature["style"], str)
    return plain and feature["kind"] in ("number", "date")
