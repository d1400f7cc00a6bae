"""What every format's reader is told, and how it refuses a damaged file."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fastelm._tables.messages import naming as naming


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. None leaves the choice to the reader.

    `version` 1 reads a file as column record version 1 expects, so that an older study finds
    the very numbers that it was begun with.
    """

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    version: int = 2


@contextlib.contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """A damaged file can make a format's library raise nearly anything."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from None
