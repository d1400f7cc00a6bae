"""One column as its source holds it, before it is given a meaning."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

MISSING = ("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
PADDING = " \t\r\n\0\x1a\u00a0\u200b\u3000\ufeff"
_PLAIN_TYPES = {float, int, type(None), np.float64, np.float32, np.int64, np.int32}


class Numeral(str):
    """The text of a number that its source holds as one, whose point is surely a decimal point."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Column:
    """Typed values, or text.

    Typed `values` are numbers, booleans, datetime64 in UTC or timedelta64, with NaN or NaT for a
    gap. Text keeps each distinct cell once, in `cells`, and `values` holds each row's index in
    them, or -1 for an empty cell. So text is parsed once a spelling, however many rows there are.
    """

    values: np.ndarray
    cells: list[str] | None = None
    declared: bool = False  # the source says that these are categories
    # For numbers that were parsed from text: reads that text again, where 007 is not 7.
    reread: Callable[[], Column] | None = None
    words: Column | None = None  # and the few cells among them that are no plain numbers
    decimal: str = ""  # and the mark that they were parsed with, unless all are whole
    zone: str = ""  # the IANA name or the offset that typed timestamps came in

    @classmethod
    def of_text(
        cls, cells: Iterable[str], codes: np.ndarray | None = None, padding: str = PADDING
    ) -> Column:
        """Make a column of `cells`, one for each row; or of `cells[codes]`, where -1 is a gap."""
        index = {"": -1}
        stripped = (cell if type(cell) is Numeral else cell.strip(padding) for cell in cells)
        found = [index.setdefault(cell, len(index) - 1) for cell in stripped]
        values = np.array([*found, -1], np.int32)
        return cls(values[:-1] if codes is None else values[codes], list(index)[1:])

    @classmethod
    def of_array(cls, values: np.ndarray) -> Column:
        """Make a column of a one-dimensional array of any type."""
        if values.dtype.kind in "biufmM":
            return cls(values)
        if values.dtype.kind == "c":
            raise ValueError("Complex data not supported; give real numbers")
        objects = values.tolist()
        types = set(map(type, objects))
        if types <= _PLAIN_TYPES:
            numbers = np.array(objects, float)
            if not has_long_numbers(numbers) or types <= {float, type(None)}:
                return cls(numbers)  # longer whole numbers are codes, and stay exact as text
        return cls.of_text(objects if types == {str} else map(spell, objects))

    @classmethod
    def of_categories(
        cls, categories: Sequence[object], codes: np.ndarray, declared: bool = True
    ) -> Column:
        """Make a column without the categories that no row has. Declared ones keep any padding."""
        column = cls.of_text(map(spell, categories), codes, "" if declared else PADDING)
        return replace(column, declared=declared).compact()

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        """Return the rows of `parts`, one after another."""
        declared = all(part.declared for part in parts)
        if all(part.cells is None for part in parts) and not _would_be_rounded(parts):
            words = None
            if any(part.words for part in parts):
                none = [cls(np.full(len(part), -1, np.int32), []) for part in parts]
                words = cls.joined([p.words or empty for p, empty in zip(parts, none, strict=True)])
            values = np.concatenate([part.values for part in parts])
            return replace(parts[0], values=values, declared=declared, reread=None, words=words)
        index: dict[str, int] = {}
        codes = [
            np.array([*(index.setdefault(cell, len(index)) for cell in cells), -1], np.int32)[rows]
            for cells, rows in (part.text() for part in parts)
        ]
        return cls(np.concatenate(codes), list(index), declared)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def kind(self) -> str:
        if self.cells is not None:
            return "text"
        return {"M": "date", "m": "duration"}.get(self.values.dtype.kind, "number")

    def gaps(self) -> np.ndarray:
        gaps = np.isnan(self.values) if self.cells is None else self.values < 0
        return gaps & self.words.gaps() if self.words else gaps

    def rows_with(self, cells: np.ndarray) -> np.ndarray:
        """Which rows of a text column have one of the `cells`, a mask over the distinct ones."""
        return np.append(cells, False)[self.values] if cells.any() else np.zeros(len(self), bool)

    def cell(self, row: int) -> str:
        if self.words and (word := self.words.cell(row)):
            return word
        if self.cells is None:
            return spell(self.values[row])
        return self.cells[self.values[row]] if self.values[row] >= 0 else ""

    def text(self) -> tuple[list[str], np.ndarray]:
        """Return the distinct cells as text, and each row's index in them, or -1."""
        if self.cells is not None:
            return self.cells, self.values
        if self.reread:
            return self.reread().text()
        distinct, codes = np.unique(self.values, return_inverse=True)
        return Column.of_text(map(spell, distinct), codes).text()

    def as_text(self) -> Column:
        cells, codes = self.text()
        return Column(codes, cells, self.declared)

    def take(self, rows: np.ndarray | slice) -> Column:
        reread = self.reread
        again = (lambda: reread().take(rows)) if reread else None
        words = self.words and self.words.take(rows)
        words = words if words and words.cells else None
        return replace(self, values=self.values[rows], reread=again, words=words).compact()

    def compact(self) -> Column:
        """Forget the cells that no row has."""
        if self.cells is None:
            return self
        used, codes = codes_in_use(self.values)
        if len(used) == len(self.cells):
            return self
        return replace(self, values=codes, cells=[self.cells[at] for at in used])


def has_long_numbers(values: np.ndarray) -> bool:
    """Whether some are so large that a float does not tell them from the next whole number."""
    return bool((np.abs(values, dtype=float) >= 2**53).any())


def _would_be_rounded(parts: Sequence[Column]) -> bool:
    """Whether one part's whole numbers are too long for the floats that another's gaps make."""
    whole = (part.values for part in parts if part.values.dtype.kind in "iu")
    mixed = len({part.values.dtype.kind for part in parts}) > 1
    return mixed and any(map(has_long_numbers, whole))


def codes_in_use(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that some row has, and each row's index in them. A gap stays -1."""
    is_used = np.bincount(np.add(codes, 1, dtype=np.intp))[1:] > 0
    used = np.flatnonzero(is_used)
    if len(used) == len(is_used):
        return used, codes
    places = np.full(len(is_used) + 1, -1, np.int32)
    places[used] = np.arange(len(used))
    return used, places[codes]


def spell(value: object) -> str:
    """Return a value as a text file would hold it: empty if it is a gap of any library."""
    if isinstance(value, str):
        return value if type(value) is Numeral else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    text = str(value)
    if text in ("None", "nan", "NaN", "NaT", "<NA>"):
        return ""
    if isinstance(value, datetime.datetime):
        return text.removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        return Numeral(text.removesuffix(".0"))
    return Numeral(text) if isinstance(value, Decimal | int | np.integer) else text
