"""The wording that messages about tables share."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def quote(text: object) -> str:
    """Quote a name or a cell for a message, cut short if it is long."""
    text = str(text)
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


def listing(items: Sequence[Item], most: int = 6, show: Callable[[Item], str] = quote) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(show(item) for item in items[:most]) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


@contextlib.contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name before the message of an error about it."""
    prefix = f"{source}: " if source else ""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{prefix}{error}") from None
    except MemoryError as error:
        raise MemoryError(f"{prefix}{str(error) or 'it does not fit in memory'}") from None
