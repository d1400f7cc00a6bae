"""One number as people write it: decimal commas, thousands marks, brackets, and marks around it."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastelm._tables.column import Numeral
from fastelm._tables.reading import way_shown

TRUTH = {"true": 1.0, "false": 0.0}
_SAMPLED_CELLS = 3000
_CURRENCY = "$\u00a2-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0"
MONEY = re.compile(f"[A-Z]{{0,2}}[{_CURRENCY}]|USD|EUR|GBP|CHF|JPY|CAD|AUD")
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = re.compile(
    rf"(?a)[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d\d)*(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}"
)
_WITH_COMMA = re.compile(
    rf"(?a)[+-]?(?:(?:\d+(?:,\d+)?|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d+)?)"
)
_SPACED_THOUSANDS = re.compile(r"[+-]?\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)?")
_NEGATIVE = re.compile(rf"({MONEY.pattern})? ?\((.*\d.*)\)( ?(?:{MONEY.pattern}|%))?|(.*\d)-")
_LETTER = r"[^\W\d_]"
_WITH_MARKS = re.compile(
    rf"([+-]?)({MONEY.pattern})? ?([+-]?[\d.,' \u2019]*\d)"
    rf"( ?)((?:{_LETTER}|[{_CURRENCY}%°])(?:{_LETTER}|[/%°]){{0,9}}[23]?)?"
)
_LOOKS_NUMERIC = re.compile(r"[-+\u2212($€£¥]{0,2} ?\(?[.,]?\d")
_RAISED_DIGIT = re.compile(r"\d[²³¹\u2070-\u2089]")  # Unicode's plain form of 10² is 102


class Parts(NamedTuple):
    """A cell's signed digits, the mark before them, and the space and the mark after them."""

    digits: str = ""
    before: str = ""
    space: str = ""
    after: str = ""


def parts_of(cell: str) -> Parts:
    if is_number(cell):
        return Parts(cell)
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + "".join(negative.groups(""))
    found = _WITH_MARKS.fullmatch(text)
    sign, before, number, space, after = found.groups("") if found else ("", "", text, "", "")
    if _SPACED_THOUSANDS.fullmatch(number):
        number = re.sub("[ '\u2019]", "", number)
    if _RAISED_DIGIT.search(cell) or not is_number(sign + number):
        return Parts()
    return Parts(type(cell)(sign + number), before, space, after)  # a Numeral stays one


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell starts as a number or a date does: enough to tell data from names."""
    return _LOOKS_NUMERIC.match(cell) is not None


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def numbers_among(missing: Iterable[str]) -> list[float]:
    """The codes such as -999 among the cells that are gaps."""
    return [float(cell) for cell in missing if is_number(cell) and "," not in cell]


def marks_of(numerals: Iterable[str]) -> np.ndarray:
    """Each one's decimal mark: "?" if it could be either, as in 1.234, and "" if it shows none."""

    def mark(text: str) -> str:
        if isinstance(text, Numeral) or not ("." in text or "," in text):
            return ""
        point, comma = _WITH_POINT.fullmatch(text), _WITH_COMMA.fullmatch(text)
        return "?" if point and comma else "." if point else "," if comma else ""

    return np.array(list(map(mark, numerals)), "U1")


def decimal_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark that the different cells insist on, or none."""
    marked = (cell for cell in dict.fromkeys(cells) if "." in cell or "," in cell)
    numerals = (parts_of(cell).digits for cell in islice(marked, _SAMPLED_CELLS))
    return way_shown(marks_of(numerals), ".", ",") or ""
