"""What the user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from fastelm._tables.record import VERSION


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader.

    An earlier `version` reads a file as that column record expects, so that an older study finds
    the very numbers that it was begun with.
    """

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    version: int = VERSION
    threads: int | None = None
