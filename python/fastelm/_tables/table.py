"""A table as its source holds it, before its columns are given a meaning."""

from __future__ import annotations

import difflib
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastelm._backend.types import Sparse
from fastelm._tables.column import MISSING, Column
from fastelm._tables.messages import listing, quote

MANY_ROWS = 50_000  # from here on, sampling and threads save time


@dataclass
class Table:
    """Named columns of equal length, and what was seen on the way to them.

    A sparse table has a matrix, `sparse`, with a column for each of the first names. That holds
    the cells of those that have None in `columns`, with NaN for a gap.
    """

    source: str  # a file's name, or empty for a frame or an array
    format: str
    names: list[str]
    columns: list[Any]  # of Column; arrays are converted
    has_header: bool = True
    lines: np.ndarray | None = None  # where each row is in the file, from 1
    line_word: str = "line"
    row_numbers: np.ndarray | None = None  # from 0, if these are only some rows of the source
    decimal: str | None = None  # these two are as the user gave them
    date_order: str | None = None
    shown_decimal: str = ""  # the mark that the source as a whole shows, if any
    points_may_group: bool = False  # as between semicolons, where 1.234 may be over a thousand
    # For some columns, the decimal mark or the order of day and month that other rows showed.
    ways_seen: dict[str, str] = field(default_factory=dict)
    missing: Sequence[str] = MISSING  # the cells that are gaps, beside the empty one
    typed: bool = False  # the source tells text from numbers, as a frame or Parquet does
    targets: list[str] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)  # neither features nor targets
    categorical: set[str] = field(default_factory=set)  # categories, whatever they look like
    numeric: set[str] = field(default_factory=set)  # quantities, though they look like codes
    unreadable: list[str] = field(default_factory=list)  # in the file, but not in `names`
    weights: np.ndarray | None = None  # of the rows, if the file gives them
    sparse: Sparse = None
    binary: frozenset[int] = frozenset()  # its columns that are declared as the categories 0 and 1
    quiet: bool = False  # its faults have been told already, so it gives no warning
    n_threads: int = 1  # that may work on it
    notes: list[str] = field(default_factory=list)
    heard: list[str] | None = None  # if given it takes the warnings, which a worker cannot show

    def __post_init__(self) -> None:
        self.columns = [
            column if column is None or isinstance(column, Column) else _from_array(column)
            for column in self.columns
        ]

    def __len__(self) -> int:
        return len(self.columns[-1]) if self.sparse is None else self.sparse.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.names) - len(self.targets)

    def __getitem__(self, rows: np.ndarray | slice | tuple[np.ndarray, object]) -> Table:
        """Return some rows, chosen by a slice, a mask or indices. They start with no notes."""
        rows = rows[0] if isinstance(rows, tuple) else rows  # scikit-learn asks for [rows, ...]
        numbers = np.arange(len(self)) if self.row_numbers is None else self.row_numbers
        return replace(
            self,
            columns=[None if column is None else column.take(rows) for column in self.columns],
            lines=None if self.lines is None else self.lines[rows],
            row_numbers=numbers[rows],
            weights=None if self.weights is None else self.weights[rows],
            sparse=None if self.sparse is None else self.sparse[rows],
            notes=[],
        )

    def column(self, index: int) -> Column:
        if self.columns[index] is not None:
            return self.columns[index]
        values = self.sparse[:, [index]].toarray().ravel()
        if index in self.binary:
            return Column.of_categories("01", np.nan_to_num(values, nan=-1).astype(np.int32))
        return Column(values)

    def dense(self, indices: Sequence[int] | None = None) -> Table:
        """Return some columns, or by default all, as a dense table."""
        chosen = range(len(self.names)) if indices is None else indices
        names, columns = [self.names[at] for at in chosen], list(map(self.column, chosen))
        return replace(self, names=names, columns=columns, sparse=None)

    def cells(self, index: int) -> list[str]:
        cells, codes = self.column(index).text()
        return np.array([*cells, ""], object)[codes].tolist()

    def place(self, row: int) -> str:
        """Say where row `row` (from 0) is, as the user would look for it."""
        number = row if self.row_numbers is None else self.row_numbers[row]
        if not self.source:
            return f"row {number} (from 0)"
        line = "" if self.lines is None else f" ({self.line_word} {self.lines[row]})"
        return f"row {number + 1}{line}"

    def cell(self, index: int, row: int) -> str:
        """Quote a cell and say where it is."""
        return f"{quote(self.column(index).cell(row))} in {self.place(row)}"

    def warn(self, message: str) -> None:
        if self.heard is not None:
            self.heard.append(message)
        elif not self.quiet:
            warnings.warn(f"{self.source}: {message}" if self.source else message, stacklevel=2)

    @contextmanager
    def mapping(self) -> Iterator[Callable[..., Iterator[Any]]]:
        """A `map` for work on columns, which uses threads if they are long."""
        if self.n_threads > 1 and len(self) > MANY_ROWS:
            with ThreadPoolExecutor(self.n_threads) as pool:
                yield pool.map
        else:
            yield map

    def may_be_feature(self, index: int) -> bool:
        return self.names[index] not in self.targets and self.names[index] not in self.ignored

    def leave_out(self, name: str, reason: str) -> None:
        self.unreadable.append(name)
        self.notes.append(f"left out {quote(name)}, which {reason}")

    def position(self, name: str) -> int | None:
        """Return the index of the column called `name`, give or take case and spacing."""
        if name in self._positions:
            return self._positions[name]
        return self._loose_positions.get(name_key(name))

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
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _loose_positions(self) -> dict[str, int]:
        keys = [name_key(name) for name in self.names]
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if counts[key] == 1}


def _from_array(values: ArrayLike) -> Column:
    return Column.of_array(np.asarray(values))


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
