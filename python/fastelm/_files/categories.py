"""Text columns: which spellings are one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from fastelm._files.numbers import distinct_cells
from fastelm._files.table import Column, as_text


@dataclass
class Categories:
    names: list[str]  # each in its commonest spelling
    codes: np.ndarray  # each row's index in `names`, or -1 if it is missing
    merged: list[tuple[str, str]]  # (a spelling, the name it was read as)


def learn_categories(column: Column) -> Categories:
    """Group the cells that differ only in letter case, Unicode form or a final full stop."""
    spellings, codes = _spellings(column)
    counts: Counter[str] = Counter()
    for spelling, n in zip(spellings, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[spelling] += n
    commonest: dict[str, str] = {}
    name_of = {}
    for spelling, n in counts.most_common():
        key = _key(spelling)
        main = commonest.setdefault(key, spelling)
        # In short codes case can be the meaning (Aa and aa), unless one spelling is rare.
        is_code = len(key) <= 2 and key.isalpha() and key != "no"
        name_of[spelling] = spelling if is_code and n > max(1, counts[main] / 20) else main
    names = sorted(set(name_of.values()), key=lambda name: (_key(name), name))
    index = {name: code for code, name in enumerate(names)}
    recoded = np.array([*(index[name_of[spelling]] for spelling in spellings), -1])[codes]
    return Categories(names, recoded, [pair for pair in name_of.items() if pair[0] != pair[1]])


def match_categories(column: Column, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Return each row's index in `names` (-1 if missing, -2 if new), and the new spellings."""
    spellings, codes = _spellings(column)
    exact = {name: code for code, name in enumerate(names)}
    loose = defaultdict(lambda: -2, {_key(name): code for name, code in exact.items()})
    found = [exact.get(spelling, loose[_key(spelling)]) for spelling in spellings]
    new = [spelling for spelling, code in zip(spellings, found, strict=True) if code == -2]
    return np.array([*found, -1])[codes], new


def _spellings(column: Column) -> tuple[list[str], np.ndarray]:
    cells, codes = distinct_cells(as_text(column))
    tidy = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells.to_pylist()]
    return tidy, codes


def _key(spelling: str) -> str:
    folded = unicodedata.normalize("NFKC", spelling).casefold()
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0$", "", folded)
