"""Text columns: which spellings are one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fastelm._tables.column import MISSING, PADDING, Column
from fastelm._tables.numerals import TRUTH

GAP, UNSEEN = -1, -2
_SLIPS_ONE_IN = 20  # a spelling this much rarer than the usual one is a slip
_LEAST_PADDED = 4  # values that come both with and without zeros, where two formats were mixed
FEW_VALUES, RARE_ROWS = 20, 5
_NUMERAL = re.compile(r"(?a)[+-]?\d+(\.\d+)?([eE]\d+)?")
_CODE = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?%?", re.ASCII)
# Case may have a meaning without three letters in a row, or as in AAA, RRYY and dQw4w9.
_CASED_CODE = re.compile(r"(?!no$|.*[^\W\d_]{3}).*[^\W\d_].*|(\w)\1\1|((\w)\3)+|\w*\d[a-z]\w*")
_FINAL_STOP = re.compile(r"(?<=\w)\.$|(?<=\d)\.0$")

_Spellings = dict[float, Counter[str]]  # the rows of each way in which a value is written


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
    are_apart = column.declared or (twins and are_codes(column))  # then 250.0 is not 250
    for key, group in () if are_apart else twins.items():
        keeps_case = has_codes and (
            bool(_CASED_CODE.fullmatch(key)) or any(map(_is_oddly_cased, group))
        )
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
    most_slips = max(1, min(RARE_ROWS - 1, counts[spellings[0]] / _SLIPS_ONE_IN))
    cases = {_plain(spelling) for spelling in spellings if counts[spelling] > most_slips}
    n_odd = sum(map(_is_oddly_cased, cases))  # a longer word may have one such, as iPhone has
    return len(cases) > 1 and (bool(_CASED_CODE.fullmatch(key)) or n_odd > (len(key) > 4))


def _is_oddly_cased(text: str) -> bool:
    """Words are written as red, Red or RED, and genes and units as AaBb and mPa."""
    return text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def are_codes(column: Column) -> bool:
    """Tell whether recurring cells that differ would be one number, as 3.1 and 3.10 would."""
    may_be_long = column.kind == "number" and (column.reread or column.values.dtype.kind in "iu")
    if (
        may_be_long
        and max(np.fmax.reduce(column.values), -float(np.fmin.reduce(column.values))) >= 2**53
    ):
        recur = 2 * len(np.unique(column.values)) <= len(column)  # reading the text takes long
        column = column.as_text() if recur else column
    if not column.cells or (2 * len(column.cells) > len(column) and not column.declared):
        return False
    spellings = _spellings_by_value(column)
    twins = {v: each for v, each in spellings.items() if len(each) > 1 and (v or column.declared)}
    n_second = [each.most_common(2)[1][1] for each in twins.values()]  # rows of the rarer spelling
    if not twins or column.declared:
        return any(n_second)
    if max(map(abs, twins)) >= 2**53:  # their digits differ, and no format explains that
        return max(n_second) > 1
    if len(spellings) > FEW_VALUES:
        recur = min(n_second) >= RARE_ROWS
    else:
        recur = 2 * sum(n > 1 for n in n_second) > len(twins)
    return recur and not _most_have_twins(spellings, twins) and not _are_padded(spellings, twins)


def _spellings_by_value(column: Column) -> _Spellings:
    spellings: _Spellings = defaultdict(Counter)
    cells, codes = column.text()
    sizes = np.bincount(codes + 1, minlength=len(cells) + 1)[1:].tolist()
    for cell, n in zip(cells, sizes, strict=True):
        if _NUMERAL.fullmatch(text := cell.replace(",", ".")):
            spellings[float(text)][cell if column.declared else _plain(text).lstrip("+")] += n
    return spellings


def _most_have_twins(spellings: _Spellings, twins: _Spellings) -> bool:
    """Where two formats were mixed, most values that are short enough come in both."""
    fractions = {repr(value).rstrip("0").partition(".")[2] for value in twins}
    n_short = sum(round(value, max(map(len, fractions))) == value for value in spellings)
    are_varied = len(fractions) >= _LEAST_PADDED or fractions <= {"", "25", "5", "75"}
    return are_varied and len(twins) >= _LEAST_PADDED and 2 * len(twins) > n_short


def _are_padded(spellings: _Spellings, twins: _Spellings) -> bool:
    """Tell the amount 2.50 among 3.99 and 4.75 from the code 3.10, which lies next to 3.11."""
    others = [cell for value, each in spellings.items() if value not in twins for cell in each]
    padded = [max(each, key=len).partition(".") for each in twins.values()]
    next_ones = [f"{a}.{int(b) + step}" for a, _, b in padded if b.isdigit() for step in (-1, 1)]
    count_on = not next_ones or not set(next_ones).isdisjoint(others)
    if len(spellings) > FEW_VALUES:  # so many amounts are neighbours too, but no code is like 3.05
        return not count_on or any(re.search(r"\.0\d", cell) for cell in others)
    places = {len(cell.partition(".")[2]) for cell in others} | {len(b) for _, _, b in padded}
    return len(others) > 1 and len(places) == 1 and not count_on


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
            if not exact or (counts[key] == 1 and not _CASED_CODE.fullmatch(key))
        }
        self.by_value: dict[object, int] = {
            v: at for at, v in enumerate(values) if v is not None and counts[v] == 1
        }

    def code(self, cell: str, missing: Collection[str]) -> int:
        """Return the index of a cell's category, or GAP, or UNSEEN."""
        spelling = cell if cell in self.exact else _tidy(cell.strip(PADDING))
        if spelling in self.exact:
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
