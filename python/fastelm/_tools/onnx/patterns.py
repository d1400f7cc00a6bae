"""Regular expressions over cells of text, (N, 1)."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastelm._tables.column import PADDING
from fastelm._tools.onnx.graph import Tensor, side_by_side


def literal(text: Iterable[str]) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


# What Python's `str.split` splits at, and with that what is stripped from around a cell.
SPACE = r"\t-\r\x1c- \x85\xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}"
BLANK = SPACE + literal(PADDING)


def fits(cells: Tensor, pattern: str) -> Tensor:
    """Whether each cell is a match of the whole pattern."""
    return cells.op("RegexFullMatch", pattern=pattern, dtype=bool)


def padded(pattern: str) -> str:
    return f"[{BLANK}]*(?:{pattern})[{BLANK}]*"


def matches(cells: Tensor, pattern: str) -> Tensor:
    """Whether each cell, without the padding around it, is a match of the whole pattern."""
    return fits(cells, padded(pattern))


def worth_of_matches(cells: Tensor, patterns: Sequence[str], worths: ArrayLike) -> Tensor:
    """The sum of the whole numbers `worths` over the patterns that a cell fits."""
    found = side_by_side([fits(cells, pattern) for pattern in patterns])
    return found.cast(np.int64).op("MatMul", np.array(worths, np.int64)[:, None])
