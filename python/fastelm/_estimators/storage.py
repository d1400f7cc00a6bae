"""`save` and `load`: an estimator's class and arguments, around the record of what it learnt."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import fastelm
from fastelm._backend.activation import ActivationLike
from fastelm._backend.validation import check_flag
from fastelm._estimators.base import Estimator
from fastelm._model.functions import SuppliedFunctions
from fastelm._model.record import Record
from fastelm._model.storage import read_file, write_file


def _public_kind(name: object) -> type[Estimator] | None:
    kind = getattr(fastelm, name) if isinstance(name, str) and name in dir(fastelm) else None
    return kind if isinstance(kind, type) and issubclass(kind, Estimator) else None


def save(model: Estimator, path: str | os.PathLike[str], *, keep_rows: bool = False) -> None:
    """Write a fitted fastelm estimator to one data-only file, which `load` reads.

    The file is complete or absent: a failure leaves whatever was at `path` as it was. It holds no
    training row, and a loaded ELM goes on with `partial_fit` from sums over the rows.

    With `keep_rows`, the file may hold rows. A loaded ELM then goes on exactly as this one would.
    A model that is its rows, as a kernel ELM is, raises ValueError without it.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> model = fastelm.ELMClassifier(50).fit(X, y)
    >>> fastelm.save(model, "iris.elm")
    >>> np.array_equal(fastelm.load("iris.elm").predict_proba(X), model.predict_proba(X))
    True
    """
    if type(model) is not _public_kind(type(model).__name__):
        raise ValueError(
            f"save takes one of fastelm's fitted estimators, not a {type(model).__name__}; "
            "call it as save(model, path), and pickle a Pipeline or a subclass"
        )
    model = model.__fastelm_snapshot__()
    record = Record(keep_rows=check_flag(keep_rows, "keep_rows"))
    model.__fastelm_write__(record)
    write_file(record, path)


def load(
    path: str | os.PathLike[str], *, activations: Mapping[str, ActivationLike] | None = None
) -> Any:
    """Read the estimator that `save` wrote. No code in the file is run.

    A file holds only the name and the fingerprint of a custom activation. Give the function in
    `activations`, under that name.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a fastelm model, or from a newer format; or if the
        model's custom activation is not given, or computes something else than it did.

    Examples
    --------
    A model with a function of your own needs that function again:

    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> bump = fastelm.Activation.custom("bump", lambda z: 1 / (1 + z**2))
    >>> fastelm.save(fastelm.ELMClassifier(50, bump, random_state=0).fit(X, y), "bump.elm")
    >>> fastelm.load("bump.elm", activations={"bump": bump}).predict(X[:1]).tolist()
    ['Iris-setosa']
    """
    supplied = SuppliedFunctions(activations)
    estimator = read_file(path, lambda record: _estimator(supplied.put_into(record)))
    supplied.require_all(os.fspath(path))
    return estimator


def _estimator(record: Record) -> Estimator:
    kind = _public_kind(record.fields["kind"])
    if kind is None:
        raise ValueError("it is of an unknown kind")
    return kind.__fastelm_read__(record)
