"""Bringing Dask collections into this process. All that has a value a row comes in one call."""

from typing import Any

import numpy as np

from fastelm._backend.validation import shared_array
from fastelm._model.blocks import is_on_dask

_AT_HAND = {np.ndarray, type(None)}


def collected(X: Any, **beside: Any) -> tuple[Any, ...]:
    """X and the values `beside` it, such as y, all in this process and paired row by row."""
    given = X, *beside.values()
    if _AT_HAND.issuperset(map(type, given)):
        return given
    X, *values = collected_beside(X, **beside)
    return X.whole() if is_on_dask(X) else X, *values


def collected_beside(X: Any, **beside: Any) -> tuple[Any, ...]:
    """The same, but the rows of a Dask collection X stay where they are, as its blocks."""
    X, beside = shared_array(X, "X"), {name: shared_array(v, name) for name, v in beside.items()}
    if not any(map(is_on_dask, (X, *beside.values()))):
        return X, *beside.values()
    from fastelm._model.pairing import Partitions, collected_beside_local  # loads Dask

    if is_on_dask(X):
        X = Partitions.of(X, "X")
        return X, *(X.collected_beside(values, name) for name, values in beside.items())
    return X, *(
        collected_beside_local(X, values, name) if is_on_dask(values) else values
        for name, values in beside.items()
    )
