"""Changed copies of frozen dataclasses, for the path of a single row."""

from typing import TypeVar

_Frozen = TypeVar("_Frozen")


def changed(original: _Frozen, **fields: object) -> _Frozen:
    """As `dataclasses.replace`, in a fraction of its time. What is cached is copied too."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **fields)
    return copy
