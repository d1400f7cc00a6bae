"""Text columns: which spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fastelm._tables.column import MISSING, Column
from fastelm._tables.numbers import TRUTH

GAP, UNSEEN = -1, -2
_SLIPS_ONE_IN = 20  # a spelling this many times rarer than the usual one is a slip
_CODE = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?%?", re.ASCII)


@dataclass
class Categories:
    names: list[str]  # each in its commonest spelling
    codes: np.ndarray  # each row's index in `names`, or GAP
    merged: list[tuple[str, str]]  # (a spelling, the name it was read as)


def learn_categories(
    column: Column, missing: Collection[str], weights: np.ndarray | None = None
) -> Categories:
    """Group the cells that differ only in letter case, Unicode form or a final full stop.

    A declared category is taken as it is written.
    """
    cells, codes = column.text()
    spellings = [_tidy(cell) if cell not in missing else "" for cell in cells]
    counts: Counter[str] = Counter()
    totals = np.bincount(codes + 1, weights, len(cells) + 1)[1:]
    for spelling, n in zip(spellings, totals.tolist(), strict=True):
        counts[spelling] += n
    del counts[""]
    commonest: dict[str, str] = {}
    name_of = {}
    for spelling, n in counts.most_common():
        key = category_key(spelling)
        main = commonest.setdefault(key, spelling)
        # In short codes case can be the meaning (Aa and aa), unless one spelling is rare.
        is_code = len(key) <= 2 and key.isalpha() and key != "no"
        is_own = column.declared or (is_code and n > max(1, counts[main] / _SLIPS_ONE_IN))
        name_of[spelling] = spelling if is_own else main
    names = sorted(set(name_of.values()), key=lambda name: (category_key(name), name))
    index = {name: code for code, name in enumerate(names)}
    recoded = np.array([*(index[name_of[s]] if s else GAP for s in spellings), GAP])[codes]
    return Categories(names, recoded, [pair for pair in name_of.items() if pair[0] != pair[1]])


class Matcher:
    """Finds new cells among known categories: exactly, or in another spelling, or by value."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = {name: code for code, name in enumerate(names)}
        self.by_key = {category_key(name): code for name, code in self.exact.items()}
        # 2 and 2.0 stand for the code 02, and 1 for True, unless another code has that value.
        values = [_value(name) for name in names]
        counts = Counter(values)
        self.by_value: dict[object, int] = {
            v: at for at, v in enumerate(values) if v is not None and counts[v] == 1
        }

    def code(self, cell: str, missing: Collection[str]) -> int:
        """Return the index of a cell's category, or GAP, or UNSEEN."""
        if (spelling := _tidy(cell)) in self.exact:
            return self.exact[spelling]
        if not spelling or cell in missing:
            return GAP
        if (key := category_key(spelling)) in self.by_key:
            return self.by_key[key]
        return GAP if cell in MISSING else self.by_value.get(_value(spelling), UNSEEN)


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def category_key(spelling: str) -> str:
    folded = unicodedata.normalize("NFKC", spelling).casefold()
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0$", "", folded) if "." in folded else folded


def _value(spelling: str) -> Decimal | float | None:
    if not _CODE.fullmatch(spelling):
        return TRUTH.get(spelling.lower())
    return Decimal(spelling.replace("%", "e-2"))
