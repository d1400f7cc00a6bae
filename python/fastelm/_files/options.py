"""What the user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader.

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
    threads: int | None = None
