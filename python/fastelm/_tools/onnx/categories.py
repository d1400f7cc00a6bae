"""Finding cells among known categories, by regular expressions that follow `Matcher.code`.

ONNX cannot trim or normalise text, and its one operator that changes letter case needs a locale
that many servers lack. So the cell stays as it is, and each category becomes a pattern that
matches its spellings.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from fastelm._tables.categories import GAP, UNSEEN, Matcher, category_key
from fastelm._tables.column import MISSING, PADDING
from fastelm._tables.numbers import TRUTH
from fastelm._tools.onnx.graph import Tensor, look_up, where

# What Python's `str.split` splits at.
_SPACE = r"\t-\r\x1c- \x85\xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
_MOST_CHARACTERS = 50_000  # in one expression, well within what the RE2 library will compile
# ONNX Runtime turns any object among its strings into text, and these are what the gaps become:
# None, NaN, pandas' NA and NaT.
GAPS_AS_TEXT = ("None", "nan", "<NA>", "NaT")

_Patterns = dict[int, list[str]]  # of each code. No cell matches those of two codes.


def category_codes(cells: Tensor, names: Sequence[str], missing: Collection[str]) -> Tensor:
    """Each cell's index in `names`, or GAP, or UNSEEN."""
    matcher, missing = Matcher(names), (*missing, *GAPS_AS_TEXT)
    in_any_case: _Patterns = defaultdict(list)
    for key, code in matcher.by_key.items():
        variants = {stem + end for stem in (key, names[code].lower()) for end in ("", ".", ".0")}
        in_any_case[code] += [_any_case(v) for v in sorted(variants) if category_key(v) == key]
    # Most names need no exact pattern, since the one in any case already finds them.
    exactly: _Patterns = {
        code: [_spellings(name)]
        for name, code in matcher.exact.items()
        if name in missing or matcher.by_key[category_key(name)] != code
    }
    rules = [  # the first that matches decides
        exactly,
        {GAP: ["", *map(_literal, missing)]},
        in_any_case,
        {GAP: [*map(_literal, MISSING)]},
        {code: _numerals(Decimal(str(value))) for value, code in matcher.by_value.items()},
    ]
    codes: Tensor | int = UNSEEN
    for patterns in (batch for rule in reversed(rules) for batch in _batches(rule)):
        number = _number_of_match(cells, list(patterns.values()))
        codes = where(number > 0, look_up(np.array([UNSEEN, *patterns]), number), codes)
    assert isinstance(codes, Tensor)
    return codes


def matches(cells: Tensor, pattern: str) -> Tensor:
    """Whether each cell, without the padding around it, is a match of the whole pattern."""
    padding = f"[{_SPACE}{_literal(PADDING)}]*"
    return cells.op("RegexFullMatch", pattern=f"{padding}(?:{pattern}){padding}", dtype=bool)


def _number_of_match(cells: Tensor, patterns: list[list[str]]) -> Tensor:
    """Which entry each cell matches, counted from 1, or 0 for none.

    An expression costs the same however many alternatives it has. So there is one for each binary
    digit of the answer, which holds the entries whose number has that digit set.
    """
    digits = []
    for bit in (1 << place for place in range(len(patterns).bit_length())):
        chosen = (p for number, entry in enumerate(patterns, 1) if number & bit for p in entry)
        digits.append(matches(cells, "|".join(chosen)).cast(np.int64) * bit)
    return sum(digits[1:], digits[0])


def _batches(patterns: _Patterns) -> Iterator[_Patterns]:
    batch: _Patterns = {}
    size = 0
    for code, entry in patterns.items():
        batch[code] = entry
        size += sum(map(len, entry))
        if size > _MOST_CHARACTERS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def _literal(text: Iterable[str]) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def _spellings(name: str) -> str:
    """The name with any run of spaces for a space, and with its accents composed or not."""

    def either_form(c: str) -> str:
        parts = unicodedata.normalize("NFD", c)
        return _literal(c) if parts == c else f"(?:{_literal(c)}|{_literal(parts)})"

    return f"[{_SPACE}]+".join("".join(map(either_form, word)) for word in name.split(" "))


def _any_case(name: str) -> str:
    """The spellings of a name that is given in lower case, in any case."""
    pattern = _spellings(name)
    # Python folds each of these letters to two characters, which an expression does not.
    for letter in "ßİ":
        pair = _literal(letter.casefold())
        pattern = pattern.replace(pair, f"(?:{pair}|{_literal(letter)})")
    return f"(?i:{pattern})"


def _numerals(value: Decimal) -> list[str]:
    """The ways to write a code's value: 2 is also 02, +2.0 and 200%, and 1 is also true."""

    def numeral(digits: str) -> str:
        whole, _, fraction = digits.lstrip("-").partition(".")
        sign, fraction = "-" if value < 0 else r"\+?" if value else "[+-]?", fraction.rstrip("0")
        return f"{sign}0*{int(whole)}" + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?")

    words = [f"(?i:{word})" for word, meaning in TRUTH.items() if meaning == value]
    return [numeral(f"{value:f}"), numeral(f"{value:%}".removesuffix("%")) + "%", *words]
