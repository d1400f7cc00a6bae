"""A table as a file holds it, before its columns are given a meaning."""

import contextlib
import difflib
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

# Arrow strings with nulls for missing cells, or float64 with NaN for them.
Column: TypeAlias = "pa.Array | np.ndarray"


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. None leaves the choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: str | None = None


@dataclass
class Table:
    """Named columns of equal length, and what the reader saw on the way.

    A LIBSVM file keeps its features in `sparse`, a CSR matrix with one column for each name
    but the last, and has None for them in `columns`.
    """

    source: str
    format: str
    names: list[str]
    columns: list[Column]
    has_header: bool = True
    lines: np.ndarray | None = None  # where each row is in the file, from 1
    line_word: str = "line"
    decimal: str | None = None  # the file's decimal mark, if anything shows it
    date_order: str | None = None
    categorical: set[int] = field(default_factory=set)  # columns that the file declares so
    sparse: Any = None
    notes: list[str] = field(default_factory=list)

    @property
    def n_rows(self) -> int:
        return len(self.columns[-1])

    def cells(self, index: int) -> list[str | None]:
        """Return a column as text, with None where a cell is missing."""
        if self.columns[index] is None:
            return as_text(self.sparse[:, index].toarray().ravel()).to_pylist()
        return as_text(self.columns[index]).to_pylist()

    def place(self, row: int) -> str:
        """Say where row `row` (from 0) is, as the user would look for it."""
        line = "" if self.lines is None else f" ({self.line_word} {self.lines[row]})"
        return f"row {row + 1}{line}"

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.source}: {message}", UserWarning, stacklevel=2)

    def position(self, name: str) -> int | None:
        """Return the index of the column called `name`, give or take case and spacing."""
        return self._positions.get(name, self._positions.get(name_key(name)))

    def find(self, given: Iterable[str], option: str) -> list[int]:
        """Return the indices of columns given by name or position, singly or in comma lists."""
        found = []
        for item in given:
            parts = [item] if self.position(item) is not None else item.split(",")
            found += [self._find_one(part.strip(), option) for part in parts]
        return list(dict.fromkeys(found))

    def _find_one(self, name: str, option: str) -> int:
        if (index := self.position(name)) is not None:
            return index
        width = len(self.names)
        if re.fullmatch(r"-?\d{1,9}", name):
            if not 1 <= abs(int(name)) <= width:
                raise ValueError(
                    f"{option} {name} is no column: positions run from 1 to {width}, "
                    "or back from -1 for the last"
                )
            return int(name) - 1 if int(name) > 0 else width + int(name)
        if not self.has_header:
            raise ValueError(
                f"{option} {quote(name)}: the file has no header, so give a position from 1 to "
                f"{width} (or add --header if its first row holds the names)"
            )
        close = difflib.get_close_matches(name, self.names)
        hint = f"did you mean {listing(close)}?" if close else f"it has {listing(self.names, 12)}"
        raise ValueError(f"{option} {quote(name)}: there is no such column; {hint}")

    @cached_property
    def _positions(self) -> dict[str, int]:
        keys = [name_key(name) for name in self.names]
        counts = Counter(keys)
        loose = {key: index for index, key in enumerate(keys) if counts[key] == 1}
        return loose | {name: index for index, name in enumerate(self.names)}


def as_text(column: Column) -> pa.Array:
    if isinstance(column, np.ndarray):
        return pa.array(column, mask=np.isnan(column)).cast(pa.string())
    return column


def name_key(name: str) -> str:
    """Return what is left of a column's name without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Name blank columns by their position, and number those that repeat a name."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"column {position}"
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)


def quote(text: object) -> str:
    """Quote a name or a cell for a message, cut short if it is long."""
    text = str(text)
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


def listing(items: Sequence[Any], most: int = 6, show: Any = quote) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(show(item) for item in items[:most]) + rest


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


@contextlib.contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name before the message of an error about it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    except MemoryError as error:
        raise MemoryError(f"{source}: {str(error) or 'it does not fit in memory'}") from None


@contextlib.contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """A damaged file can make a format's library raise nearly anything."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from None
