"""The options --sample-weight and --class-weight of `fastelm sweep`."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import typer

from fastelm._files import Examples
from fastelm._files.labels import read_target
from fastelm._sweep.matrix import Encoded
from fastelm._tables import Encoding
from fastelm._tables.messages import listing, naming, quote


def of_rows(examples: Examples, column: str | None) -> np.ndarray | None:
    """The numbers in a column, which must have one for every row, or else the file's own."""
    if column is None:
        return examples.weights if examples.encoding.version > 1 else None
    table = examples.table
    with naming(table.source):
        index, *others = table.find([column], "--sample-weight")
        if others:
            raise ValueError("--sample-weight takes one column")
        values, present = read_target(table, index, "regression", examples.encoding.version)
        if not (usable := present & (values >= 0)).all():
            raise ValueError(
                f"the weight in {quote(table.names[index])} is missing or negative in "
                f"{table.place(int(usable.argmin()))}; each row needs a number of at least 0"
            )
    return values.astype(float)


def encoded(examples: Examples, weights: np.ndarray | None) -> Encoded:
    """The features. Weights change which categories are rare and which value is typical."""
    if weights is None or weights is examples.weights:
        return Encoded(examples.encoding, examples.X, examples.table)
    with warnings.catch_warnings(action="ignore"):  # reading the table has given them already
        version = examples.encoding.version
        return Encoded(*Encoding.learn_and_apply(examples.table, weights, version), examples.table)


def of_classes(text: str | None, datasets: Iterable[Examples]) -> str | dict[Any, float] | None:
    """Read `balanced`, or `LABEL=WEIGHT,...` with the labels as the datasets have them."""
    if text is None or text.strip().lower() == "balanced":
        return text and "balanced"
    try:
        pairs = [part.rsplit("=", 1) for part in text.split(",")]
        given = {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is neither balanced nor a list such as yes=5,no=1",
            param_hint="--class-weight",
        ) from None
    classes = {str(label): label for each in datasets for label in np.unique(each.y).tolist()}
    if unknown := [label for label in given if label not in classes]:
        raise ValueError(
            f"--class-weight names {listing(unknown)}, but the classes are {listing(list(classes))}"
        )
    return {classes[label]: weight for label, weight in given.items()}
