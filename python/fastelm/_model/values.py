"""Parameters and class labels as JSON, in a way that brings back their types."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from fastelm._backend.activation import (
    Activation,
    as_activation,
    as_activations,
    from_stored_form,
    stored_form,
)
from fastelm._backend.types import Json


def encode_parameter(value: object) -> Any:
    """What is code rather than data (a splitter, a scorer, a generator) becomes None."""
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, Activation):
        return {"activation": stored_form(value)}
    if isinstance(value, dict):
        return {"dict": [[encode_parameter(k), encode_parameter(v)] for k, v in value.items()]}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, list | tuple | set):
        items = [encode_parameter(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    return None


def encode_activations(value: Any) -> Any:
    """The same for an `activation` argument, in which a function is stored by its name."""
    if callable(value):
        return encode_parameter(as_activation(value))
    if isinstance(value, Collection) and any(map(callable, value)):
        pairs = zip(value, as_activations(value), strict=True)
        return encode_parameter([each if callable(given) else given for given, each in pairs])
    return encode_parameter(value)


def decode_parameter(value: Any) -> Any:
    match value:
        case list():
            return [decode_parameter(item) for item in value]
        case {"activation": stored}:
            return from_stored_form(stored)
        case {"dict": pairs}:
            return dict(decode_parameter(pairs))
        case {"range": bounds}:
            return range(*bounds)
        case {"tuple": items}:
            return tuple(decode_parameter(items))
        case dict():
            raise ValueError("a parameter is of an unknown kind")
    return value


def encode_classes(classes: np.ndarray) -> Json:
    kind = classes.dtype.kind
    if kind == "S":
        values = [label.decode("latin-1") for label in classes]
    elif kind in "mM":
        values = classes.astype(np.int64).tolist()
    else:
        values = [label.item() if isinstance(label, np.generic) else label for label in classes]
    for value in values:
        if not isinstance(value, str | int | float):
            raise ValueError(
                f"a file cannot hold labels of type {type(value).__name__}; "
                "fit with text, numbers or NumPy dates as labels"
            )
    return {"dtype": kind if kind in "OSU" else classes.dtype.name, "values": values}


def decode_classes(fields: Json) -> np.ndarray:
    dtype, values = np.dtype(str(fields["dtype"])), list(fields["values"])
    plain = all(isinstance(value, str | int | float) for value in values)
    if not (plain and dtype.kind in "biufmMOSU" and dtype.itemsize <= 8):
        raise ValueError("its classes are of an unknown type")
    if dtype.kind == "S":
        values = [value.encode("latin-1") for value in values]
    classes = np.array(values, dtype)
    if len(set(classes.tolist())) < len(values) or not values:
        raise ValueError("its classes are missing or repeated")
    return classes
