"""Finding a cell among very many spellings, by reading it a letter at a time.

An expression that lists them all would take long to load and to run. These expressions each tell
one binary digit of the letter at one place, so their number does not grow with the spellings. The
digits make a number, which a hash table knows.
"""

from collections.abc import Mapping

import numpy as np

from fastelm._tables.categories import UNSEEN
from fastelm._tools.onnx.graph import Tensor, where
from fastelm._tools.onnx.patterns import BLANK, SPACE, literal, matches, worth_of_matches
from fastelm._tools.onnx.searching import translated

MOST_LETTERS = 64  # the expressions' size grows with the square of this
_WORTH_BITS = 52  # so that two texts share a number by a chance of 2^-52, and no sum overflows


def codes_by_letters(cells: Tensor, spellings: Mapping[str, int]) -> Tensor:
    """The code of the spelling that each cell has in any case and with any spaces, or UNSEEN."""
    used = set("".join(spellings)) - {" "}
    folded = {c: c.casefold() if len(c.casefold()) == 1 else c for c in used}
    alphabet = sorted(set(folded.values()))
    n_places = max(len(spelling) - spelling.count(" ") for spelling in spellings)
    # A letter's digits are those of its number from 1, and a last one for a space before it.
    digits = np.arange(1, len(alphabet) + 1)[:, None] >> np.arange(len(alphabet).bit_length()) & 1
    worths = np.random.default_rng(0).integers(2**_WORTH_BITS, size=(n_places, digits.shape[1] + 1))
    tests = [f"[{BLANK}]*(?i:[{literal(np.compress(each, alphabet))}])" for each in digits.T]
    tests.append(f"[{BLANK}]+[^{BLANK}]")
    patterns = [
        f"(?:[{BLANK}]*[^{BLANK}]){{{k}}}{t}(?s:.*)" for k in range(n_places) for t in tests
    ]
    worths[0, -1] = 0  # the padding
    of_letter = dict(zip(alphabet, (digits @ worths[:, :-1].T).tolist(), strict=True))
    of_space = worths[:, -1].tolist()

    def number(spelling: str) -> int:
        total = place = 0
        for c in spelling:
            total += of_space[place] if c == " " else of_letter[folded[c]][place]
            place += c != " "
        return total

    table = {number(spelling): code for spelling, code in spellings.items()}
    codes = translated(worth_of_matches(cells, patterns, worths.ravel()), table, UNSEEN)
    letter = f"(?i:[{literal(alphabet)}])"
    read_whole = matches(cells, f"{letter}(?:[{SPACE}]*{letter}){{0,{n_places - 1}}}")
    return where(read_whole, codes, UNSEEN)


def codes_by_digits(cells: Tensor, numbers: Mapping[int, int]) -> Tensor:
    """The code of the whole number that each cell is, written like 7, 007 or +7.0, or UNSEEN."""
    n_places, end = len(str(max(numbers))), r"(?:\.0+)?"
    with_bit = {1: "13579", 2: "2367", 4: "4567", 8: "89"}
    worths = {
        rf"[{BLANK}]*\+?\d*[{digits}]\d{{{place}}}{end}[{BLANK}]*": bit * 10**place
        for place in range(n_places)
        for bit, digits in with_bit.items()
    }
    values = worth_of_matches(cells, list(worths), list(worths.values()))
    read_whole = matches(cells, rf"\+?0*\d{{1,{n_places}}}{end}")
    return where(read_whole, translated(values, numbers, UNSEEN), UNSEEN)
