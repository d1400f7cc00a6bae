"""Finding cells among known categories, as `Matcher.code` does.

A hash table finds those that are spelt as in training. For the rest, ONNX cannot trim or normalise
text, and its one operator that changes letter case needs a locale that many servers lack. So the
cell stays as it is, and each category becomes a pattern that matches its spellings.
"""

import unicodedata
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal

import numpy as np

from fastelm._tables.categories import GAP, UNSEEN, Matcher, category_key
from fastelm._tables.column import MISSING, PADDING
from fastelm._tables.numerals import TRUTH
from fastelm._tools.onnx.graph import Tensor, look_up, where
from fastelm._tools.onnx.letters import MOST_LETTERS, codes_by_digits, codes_by_letters
from fastelm._tools.onnx.patterns import SPACE, literal, padded, worth_of_matches
from fastelm._tools.onnx.searching import translated

_MOST_CHARACTERS = 50_000  # in one expression, well within what the RE2 library will compile
_MOST_LISTED = 300  # with more categories than this, reading a cell by its letters costs less
_FOLDED_TO_TWO = "ßİ"  # Python folds each of these to two characters, which an expression does not
_INVISIBLE = frozenset(PADDING) - {" "}
# ONNX Runtime turns any object among its strings into text, and these are what the gaps become:
# None, NaN, pandas' NA and NaT.
GAPS_AS_TEXT = ("None", "nan", "<NA>", "NaT")

_Patterns = dict[int, list[str]]  # of each code. No cell matches those of two codes.


def category_codes(
    cells: Tensor, names: Sequence[str], missing: Collection[str], exact: bool = False
) -> Tensor:
    """Each cell's index in `names`, or GAP, or UNSEEN."""
    matcher, missing = Matcher(names, exact), (*missing, *GAPS_AS_TEXT)
    usual = {cell: matcher.code(cell.strip(PADDING), missing) for cell in ("", *missing)}
    usual |= matcher.exact
    codes = translated(cells, usual, UNSEEN)
    missed = codes.equals(UNSEEN)

    def with_other_spellings() -> Tensor:
        rows = missed.reshape(-1).op("NonZero", dtype=np.int64).reshape(-1)
        *earlier, found = _rules(cells.op("Gather", rows), names, matcher, missing)
        for each in reversed(earlier):
            found = where(each > UNSEEN, each, found)
        return codes.op("ScatterElements", rows.reshape(-1, 1), found)

    return (missed.count() > 0).choose(with_other_spellings, lambda: codes)


def _rules(
    cells: Tensor, names: Sequence[str], matcher: Matcher, missing: Collection[str]
) -> Iterator[Tensor]:
    """The codes by each rule. The first that knows a cell decides."""
    # Most names need no exact pattern, since the one in any case already finds them.
    exactly: _Patterns = {
        code: [_spellings(name)]
        for name, code in matcher.exact.items()
        if name in missing
        or (matcher.by_key.get(category_key(name)) != code and name == " ".join(name.split()))
    }
    yield from _listed(cells, exactly)
    yield from _listed(cells, {GAP: ["", *map(literal, missing)]})
    yield from _in_any_case(cells, names, matcher)
    yield from _listed(cells, {GAP: [*map(literal, MISSING)]})
    yield from _by_value(cells, matcher)


def _in_any_case(cells: Tensor, names: Sequence[str], matcher: Matcher) -> Iterator[Tensor]:
    """The longest few names are listed, and any others are read by their letters."""
    lengths = sorted(map(len, matcher.by_key), reverse=True)
    short = min(lengths[_MOST_LISTED], MOST_LETTERS) if len(lengths) > _MOST_LISTED else -1
    listed: _Patterns = {}
    spellings: dict[str, int] = {}
    for key, code in matcher.by_key.items():
        variants = {stem + end for stem in (key, names[code].lower()) for end in ("", ".", ".0")}
        alike = sorted(v for v in variants if category_key(v) == key)
        if len(key) <= short and _INVISIBLE.isdisjoint(key):
            spellings |= {form: code for v in alike for form in _forms(v)}
        elif alike:
            listed[code] = [*map(_any_case, alike)]
    yield from _listed(cells, listed)
    if spellings:
        yield codes_by_letters(cells, spellings)


def _by_value(cells: Tensor, matcher: Matcher) -> Iterator[Tensor]:
    """If there are many whole numbers, they are read by their digits. 0 and 1 are also words."""
    values = {Decimal(str(value)): code for value, code in matcher.by_value.items()}
    whole = {int(v): code for v, code in values.items() if 1 < v < 10**18 and v == int(v)}
    if len(whole) > _MOST_LISTED:
        yield codes_by_digits(cells, whole)
        values = {v: code for v, code in values.items() if v not in whole}
    yield from _listed(cells, {code: _numerals(v) for v, code in values.items()})


def _listed(cells: Tensor, patterns: _Patterns) -> Iterator[Tensor]:
    """The codes by each batch of the patterns.

    An expression costs the same however many alternatives it has. So the entries are counted from
    1, and there is an expression for each binary digit, which holds those that have it set.
    """
    for batch in _batches(patterns):
        bits = [1 << place for place in range(len(batch).bit_length())]
        entries = list(enumerate(batch.values(), 1))
        chosen = ("|".join(p for k, entry in entries if k & bit for p in entry) for bit in bits)
        number = worth_of_matches(cells, [*map(padded, chosen)], bits)
        yield look_up(np.array([UNSEEN, *batch]), number)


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


def _forms(name: str) -> list[str]:
    """The name with all its accents composed or none, and with the letters that fold to two."""
    joined = name
    for letter in _FOLDED_TO_TWO:
        joined = joined.replace(letter.casefold(), letter)
    return [" ".join(form.split()) for form in (name, joined, unicodedata.normalize("NFD", name))]


def _spellings(name: str) -> str:
    """The name with any run of spaces for a space, and with its accents composed or not."""

    def either_form(c: str) -> str:
        parts = unicodedata.normalize("NFD", c)
        return literal(c) if parts == c else f"(?:{literal(c)}|{literal(parts)})"

    return f"[{SPACE}]+".join("".join(map(either_form, word)) for word in name.split(" "))


def _any_case(name: str) -> str:
    """The spellings of a name that is given in lower case, in any case."""
    pattern = _spellings(name)
    for letter in _FOLDED_TO_TWO:
        pair = literal(letter.casefold())
        pattern = pattern.replace(pair, f"(?:{pair}|{literal(letter)})")
    return f"(?i:{pattern})"


def _numerals(value: Decimal) -> list[str]:
    """The ways to write a code's value: 2 is also 02, +2.0 and 200%, and 1 is also true."""

    def numeral(digits: str) -> str:
        whole, _, fraction = digits.lstrip("-").partition(".")
        sign, fraction = "-" if value < 0 else r"\+?" if value else "[+-]?", fraction.rstrip("0")
        return f"{sign}0*{int(whole)}" + (rf"\.{fraction}0*" if fraction else r"(?:\.0+)?")

    words = [f"(?i:{word})" for word, meaning in TRUTH.items() if meaning == value]
    return [numeral(f"{value:f}"), numeral(f"{value:%}".removesuffix("%")) + "%", *words]
