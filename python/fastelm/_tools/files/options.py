"""What the user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    threads: int | None = None
