"""Text columns: which spellings are one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fastelm._tables.column import MISSING, Column
from fastelm._tables.numerals import TRUTH

GAP, UNSEEN = -1, -2
_SLIPS_ONE_IN, _MOST_SLIPS = 20, 4  # a spelling this much rarer than the usual one is a slip
_LEAST_PADDED = 4  # values that come both with and without zeros, where two formats were mixed
_CODE = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?%?", re.ASCII)
_WORD = re.compile(r"([^\W\d_])(?!\1\1)[^\W\d_]{2}|^no$")  # and not a code, such as Aa, a1 or AAA
_FINAL_STOP = re.compile(r"(?<=\w)\.$|(?<=\d)\.0$")


@dataclass
class Categories:
    names: list[str]  # each in its commonest spelling
    codes: np.ndarray  # each row's index in `names`, or GAP
    merged: list[tuple[str, str]]  # (a spelling, the name it was read as)
    exact: bool  # some names differ only in letter case, or in zeros


def learn_categories(
    column: Column, missing: Collection[str], weights: np.ndarray | None = None
) -> Categories:
    """Group the cells that differ only in letter case, spacing, Unicode form or a final full stop.

    Declared categories are taken as they are written, and so are codes whose case has a meaning.
    """
    cells, codes = column.text()
    spellings = ["" if c in missing else str(c) if column.declared else _tidy(c) for c in cells]
    counts: Counter[str] = Counter()
    totals = np.bincount(codes + 1, weights, len(cells) + 1)[1:]
    for spelling, n in zip(spellings, totals.tolist(), strict=True):
        counts[spelling] += n
    del counts[""]
    groups: dict[str, list[str]] = defaultdict(list)
    for spelling, _ in counts.most_common():
        groups[category_key(spelling)].append(spelling)
    twins = {key: group for key, group in groups.items() if len(group) > 1}
    has_codes = any(_case_tells(key, group, counts) for key, group in twins.items())
    name_of = {spelling: spelling for spelling in counts}
    for key, group in () if column.declared else twins.items():
        keeps_case = has_codes and (not _WORD.search(key) or any(map(_is_oddly_cased, group)))
        commonest: dict[str, str] = {}
        name_of |= {s: commonest.setdefault(_plain(s) if keeps_case else key, s) for s in group}
    names = sorted(set(name_of.values()), key=lambda name: (category_key(name), name))
    index = {name: code for code, name in enumerate(names)}
    recoded = np.array([*(index[name_of[s]] if s else GAP for s in spellings), GAP])[codes]
    values = [value for name in names if (value := _value(name)) is not None]
    exact = len(groups) < len(names) or len(set(values)) < len(values)
    return Categories(names, recoded, [p for p in name_of.items() if p[0] != p[1]], exact)


def _case_tells(key: str, spellings: list[str], counts: Counter[str]) -> bool:
    """Tell whether spellings recur whose case has a meaning. The commonest comes first."""
    most_slips = max(1, min(_MOST_SLIPS, counts[spellings[0]] / _SLIPS_ONE_IN))
    cases = {_plain(spelling) for spelling in spellings if counts[spelling] > most_slips}
    n_odd = sum(map(_is_oddly_cased, cases))  # a longer word may have one such, as iPhone has
    return len(cases) > 1 and (not _WORD.search(key) or n_odd > (len(key) > 4))


def _is_oddly_cased(text: str) -> bool:
    """Words are written as red, Red or RED, and genes and units as AaBb and mPa."""
    return text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def are_codes(column: Column) -> bool:
    """Tell whether recurring cells that differ would be one number, as 3.1 and 3.10 would."""
    if column.kind == "number" and np.fmax.reduce(np.abs(column.values[:1000]), initial=0) >= 2**53:
        column = column.as_text()
    if not column.cells or (2 * len(column.cells) > len(column) and not column.declared):
        return False
    spellings: dict[float, Counter[str]] = defaultdict(Counter)
    sizes = np.bincount(column.values + 1, minlength=len(column.cells) + 1)[1:].tolist()
    for cell, n in zip(column.cells, sizes, strict=True):
        if _CODE.fullmatch(digits := cell.replace(",", ".")) and "%" not in cell:
            spellings[float(digits)][cell if column.declared else _plain(digits).lstrip("+")] += n
    twins = {value: sorted(each.values())[-2] for value, each in spellings.items() if len(each) > 1}
    if not twins or column.declared or max(map(abs, twins)) >= 2**53:
        return any(n > 1 or column.declared for n in twins.values())
    # Where two formats were mixed, most values of as few decimals come in both.
    places = max(len(repr(value).rstrip("0").partition(".")[2]) for value in twins)
    n_short = sum(round(value, places) == value for value in spellings)
    mixed = len(twins) >= _LEAST_PADDED and 2 * len(twins) > n_short
    return not mixed and 2 * sum(n > 1 for n in twins.values()) > len(twins)


class Matcher:
    """Finds new cells among known categories: exactly, or in another spelling, or by value.

    Among `exact` names, a code or a name that has a twin is found only as it is written.
    """

    def __init__(self, names: Sequence[str], exact: bool = False) -> None:
        self.exact = {name: code for code, name in enumerate(names)}
        keys = [category_key(_tidy(name)) for name in names]
        # 2 and 2.0 stand for the code 02, and 1 for True, unless another code has that value.
        values = [None if exact else _value(name) for name in names]
        counts = Counter([*keys, *values])
        self.by_key = {
            key: at
            for at, key in enumerate(keys)
            if not exact or (counts[key] == 1 and _WORD.search(key))
        }
        self.by_value: dict[object, int] = {
            v: at for at, v in enumerate(values) if v is not None and counts[v] == 1
        }

    def code(self, cell: str, missing: Collection[str]) -> int:
        """Return the index of a cell's category, or GAP, or UNSEEN."""
        if (spelling := cell) in self.exact or (spelling := _tidy(cell)) in self.exact:
            return self.exact[spelling]
        if not spelling or cell in missing:
            return GAP
        if (key := category_key(spelling)) in self.by_key:
            return self.by_key[key]
        return GAP if cell in MISSING else self.by_value.get(_value(spelling), UNSEEN)


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _plain(spelling: str) -> str:
    return _FINAL_STOP.sub("", unicodedata.normalize("NFKC", spelling))


def category_key(spelling: str) -> str:
    return _plain(spelling).casefold()


def _value(spelling: str) -> Decimal | float | None:
    if not _CODE.fullmatch(spelling):
        return TRUTH.get(spelling.lower())
    return Decimal(spelling.replace("%", "e-2"))
