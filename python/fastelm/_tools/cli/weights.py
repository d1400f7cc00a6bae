"""The option --class-weight of `fastelm sweep` and `fastelm fit`."""

import math
from collections.abc import Iterable

import numpy as np
import typer

from fastelm._backend.types import ClassWeight
from fastelm._tables.categories import Matcher
from fastelm._tables.messages import listing, quote
from fastelm._tools.cli.options import split_list
from fastelm._tools.files import Examples


def of_classes(text: str | None, datasets: Iterable[Examples]) -> ClassWeight:
    """Read `balanced`, `none`, or `LABEL=WEIGHT,...` with the labels as the datasets have them."""
    if text is None or (word := text.strip().lower()) == "none":
        return None
    if word == "balanced":
        return word
    try:
        pairs = [part.rsplit("=", 1) for part in split_list(text)]
        given = {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        given = {}
    if not given or not all(0 <= weight < math.inf for weight in given.values()):
        raise typer.BadParameter(
            f"{text!r} is not balanced, none, or a list of weights such as yes=5,no=1",
            param_hint="--class-weight",
        )
    every_class = (label for each in datasets for label in np.unique(each.y).tolist())
    classes = list(dict.fromkeys(every_class))
    return {classes[class_place(classes, k, "--class-weight")]: v for k, v in given.items()}


def class_place(classes: Iterable[object], label: str, flag: str) -> int:
    """Find a label among the classes, in any spelling that a file may use for it."""
    names = [str(each) for each in classes]
    if (place := Matcher(names).code(label, ())) < 0:
        raise ValueError(
            f"{flag} names {quote(label)}, but the classes are {listing(names, 20)}: "
            f"{quote(label)} is not a class"
        )
    return place
