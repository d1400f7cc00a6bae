"""Features as entries of the column record, and back. docs/files.md gives the format."""

import math
from copy import copy
from dataclasses import fields

from fastelm._backend.types import Json
from fastelm._tables.features import BEYOND, CYCLES, Date, Feature, Number, Text

VERSION = 3
_KINDS: dict[str, type[Feature]] = {
    "number": Number,
    "duration": Number,
    "date": Date,
    "text": Text,
}
# Few features have other values than the defaults in these fields, and only those are stored.
_OPTIONAL = {"coded", "multiplies", "decimal", "zone", "goes_on", "ticks", "dotted", "exact"}


def entry_of(feature: Feature, version: int) -> Json:
    if version > 1:
        return {
            each.name: copy(getattr(feature, each.name))
            for each in fields(feature)
            if each.name not in _OPTIONAL or getattr(feature, each.name) != each.default
        }
    short = {"name": feature.name, "kind": feature.kind}
    if isinstance(feature, Text):
        return short | {"fill": feature.fill, "categories": list(feature.categories)}
    absent = {"absent": True} if feature.low == feature.high else {}
    return short | {"fill": feature.fill, "style": feature.style} | absent


def feature_of(entry: Json, version: int) -> Feature:
    """Return the feature that a stored entry describes. Anything amiss raises an exception."""
    if version == 1:
        entry = _upgraded(entry)
    feature = _KINDS[entry["kind"]](**entry)
    for each in fields(feature):
        simple = {"bool": bool, "str": str}.get(str(each.type), object)
        require(isinstance(getattr(feature, each.name), simple))
    if isinstance(feature, Text):
        require(are_texts(feature.categories))
        require(feature.coded is None or are_texts(feature.coded))
        require(feature.coded is None or len(set(feature.known)) == len(feature.known))
        unused = feature.gaps or bool(feature.coded)
        require(feature.fill in feature.categories or unused)
        return feature
    require(_is_finite(feature.fill))
    require(feature.low <= feature.fill <= feature.high)
    require(version == 1 or (_is_finite(feature.low) and _is_finite(feature.high)))
    if isinstance(feature, Date):
        require(isinstance(feature.cycles, list) and set(feature.cycles) <= set(CYCLES))
        require(isinstance(feature.weekdays, list))
        require(all(type(day) is int and 0 <= day < 7 for day in feature.weekdays))
    else:
        require(feature.decimal in ("", ".", ",") and are_texts(list(feature.words)))
        require(all(map(_is_finite, feature.words.values())))
        require(feature.below in BEYOND and feature.above in BEYOND)
    return feature


def _upgraded(entry: Json) -> Json:
    """Version 1 has no bounds, but marks a LIBSVM feature that was zero in every row."""
    known = {"name": entry["name"], "kind": entry["kind"], "fill": entry["fill"]}
    if entry["kind"] == "text":
        return known | {"categories": entry["categories"]}
    require(entry["kind"] != "duration")
    absent = {"low": 0.0, "high": 0.0} if entry.get("absent") else {}
    return known | {"style": entry["style"]} | absent


def require(condition: bool) -> None:
    if not condition:
        raise ValueError("a field has an impossible value")


def are_texts(items: object) -> bool:
    return isinstance(items, list) and all(isinstance(item, str) for item in items)


def _is_finite(value: float) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
