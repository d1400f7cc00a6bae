"""Which of a sheet's first rows are titles, which is the header, and where the data starts.

Names differ from data in two ways: a word stands above a column of numbers, and a value occurs
once in a column whose other values repeat.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from fastelm._tables import Encoding
from fastelm._tables.column import MISSING
from fastelm._tables.features import Text
from fastelm._tables.numerals import is_number, looks_numeric
from fastelm._tables.table import name_key

_GAPS = {"", *MISSING}
_UNIT = re.compile(r"[\[(].*[\])]|[-%€$]|°.?|[kcmµn]?[gmslVAW]|\w{1,3}/\w{1,3}|EUR|USD|years?")
TOTAL = re.compile(r"(?i)\b((sub-?|grand )?totals?|sum|summe|gesamt|ergebnis)\b:?")
MEAN = re.compile(r"(?i)\b(mean|average)\b:?")


def usual_width(rows: Iterable[list[str]]) -> int:
    """Return the length of row that accounts for the most cells."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * width, width))


def filled_width(row: list[str]) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


class Layout:
    """Judges rows against a sample: the first non-empty rows of a sheet, cells stripped."""

    def __init__(self, sample: list[list[str]]) -> None:
        self.sample = sample
        self.width = usual_width(sample)
        rows = [row for row in sample if len(row) == self.width]
        self._counts = [Counter(cells) for cells in zip(*rows, strict=True)]
        self._numeric, self._plain, self._repeats = [], [], []
        self._n_used = 0
        for column in zip(*rows, strict=True):
            cells = column[len(rows) // 2 :]
            present = [cell for cell in cells if cell not in _GAPS]
            known = present or [cell for cell in column if cell not in _GAPS]
            self._numeric.append(2 * sum(map(looks_numeric, known)) > len(known))
            self._plain.append(all(map(is_number, known[:10])))
            self._repeats.append(0 < 2 * len(set(present)) <= len(present))
            self._n_used += any(cells)

    def split(self, header: bool | None, known: Encoding | None) -> tuple[int | None, int]:
        """Return the index of the header, if there is one, and that of the first row of data.

        `known` describes the columns of a model, if the rows are to be predicted.
        """
        rows = self.sample
        full = [index for index, row in enumerate(rows) if self._is_full(row)] or [0]
        steady = next((index for index in full if self._starts_data(index)), full[0] + 1)
        if known and header is not False and (named := self._named_row(known, steady)) is not None:
            return named, named + 1

        first = min(full[0], self._first_data(steady))
        least = -1 if known and not known.header else 0
        names = [i for i in full if i < steady and self._could_be_names(rows[i], least)]
        chosen = max(names, key=self._merit, default=None)
        if chosen is None and (header or self._is_numbered_header(rows[first])):
            chosen = first
        if (
            header is False
            or chosen is None
            or (known and not header and self._is_data(known, chosen))
        ):
            # To predict, only a line that has no separator at all is a title.
            lone = (index for index, row in enumerate(rows) if len(row) > 1)
            return None, min(first, next(lone, 0)) if known else first
        start = chosen + 1
        while not known and start < min(steady, len(rows) - 1) and self._is_caption(rows[start]):
            start += 1
        return chosen, start

    def is_remark(self, row: list[str]) -> bool:
        """Tell whether a row that is too short or too long is a total, or one remark."""
        (index, first), *others = ((at, c.strip()) for at, c in enumerate(row) if c.strip())
        if index >= self.width or self._counts[index][first] > 1 or looks_numeric(first):
            return False
        return not others or bool(TOTAL.fullmatch(first) or MEAN.fullmatch(first))

    def _votes(self, row: list[str]) -> list[int]:
        """Return a vote for each cell: positive if it is like its column, negative if not."""
        votes = []
        columns = zip(row, self._numeric, self._plain, self._repeats, self._counts, strict=False)
        for cell, numeric, plain, repeats, counts in columns:
            if cell in _GAPS:
                continue
            if numeric:
                named = plain and not is_number(cell) and any(map(str.isalpha, cell))  # 1st, 2nd
                votes.append(2 if looks_numeric(cell) and not named else -2)
            else:
                votes.append(1 if counts[cell] > 1 else -1 if repeats else 0)
        return votes

    def _is_full(self, row: list[str]) -> bool:
        # A header may lack a name for its column of row names, as R and pandas write it.
        n_filled = sum(map(bool, row))
        if self._n_used == 2 and len(row) == self.width and not row[0]:
            return True
        return 2 * n_filled > self._n_used and filled_width(row) <= 2 * self.width

    def _starts_data(self, index: int) -> bool:
        return all(sum(self._votes(row)) > 0 for row in self.sample[index : index + 2])

    def _first_data(self, steady: int) -> int:
        rows = enumerate(self.sample[:steady])
        like_data = (i for i, row in rows if len(row) == self.width and sum(self._votes(row)) > 0)
        return next(like_data, steady)

    def _is_data(self, known: Encoding, index: int) -> bool:
        """Tell whether a row that looks like a header could be data to the model."""
        row = self.sample[index]
        values = {name for f in known.features if isinstance(f, Text) for name in f.known}
        if any(values.intersection(cells) for cells in self.sample[: index + 1]):
            return True
        # 0,1,2 names the columns only above numbers that are not whole.
        below = [cell for cells in self.sample[index + 1 :] for cell in cells if is_number(cell)]
        return all(map(is_number, row)) and all(cell.lstrip("-").isdecimal() for cell in below)

    def _named_row(self, known: Encoding, steady: int) -> int | None:
        keys = {name_key(feature.name) for feature in known.features if known.header}
        for index, row in enumerate(self.sample[: steady + 1]):
            if 2 * len(keys.intersection(map(name_key, row))) > len(keys):
                return index
        return None

    def _could_be_names(self, row: list[str], least: int) -> bool:
        votes = self._votes(row)
        return sum(votes) < 0 or (sum(votes) <= least and 2 not in votes)

    def _merit(self, index: int) -> tuple[bool, bool, int, int]:
        """Names are neither categories nor units, all differ, and follow any titles."""
        row = self.sample[index]
        return 1 not in self._votes(row), not self._is_units(row), len(set(row) - {""}), index

    def _is_units(self, row: list[str]) -> bool:
        cells = [cell for cell in row if cell]
        return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)

    def _is_caption(self, row: list[str]) -> bool:
        """Tell whether a row below the header holds units or a rule, and no data."""
        votes = self._votes(row)
        return max(votes, default=1) <= 0 and (-2 in votes or self._is_units(row))

    def _is_numbered_header(self, row: list[str]) -> bool:
        """Tell whether columns are named 0, 1, 2..., or by years or wavelengths beside a word."""
        numbers = [cell for cell in row if is_number(cell)]
        if len(row) >= 3 and row == [str(n) for n in range(len(row))]:
            return True
        pieces = [re.split("[.,]", cell)[0] for cell in numbers]
        if not all(piece.isdigit() and len(piece) < 9 for piece in pieces):
            return False
        steps = {b - a for a, b in pairwise(map(int, pieces))}
        regular = steps == {1} or (len(numbers) >= 3 and len(steps) == 1)
        ordered = len(numbers) >= 8 and (min(steps) >= 0 or max(steps) <= 0)
        return (regular or ordered) and steps != {0} and min(self._votes(row)) < 0
