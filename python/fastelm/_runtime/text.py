"""Keep users' text as text when it is written to a terminal or a spreadsheet."""

import re
from collections.abc import Collection, Sequence

# Control characters, line separators, the marks that reverse the direction of writing, and
# the lone surrogates that stand for undecodable bytes in a file's name.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGN_OR_NUMBER = re.compile(r"[+-]+|[+-](\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def terminal_text(text: object) -> str:
    """Return `text` on one line, with escape sequences spelled out instead of obeyed.

    Rich's markup is not escaped: hand the result to Rich as a `rich.text.Text`.
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def aligned(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> list[str]:
    """The lines of a table. The columns in `left` are set flush left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{'<' if at in left else '>'}{width}" for at, width in enumerate(widths)]
    return ["  ".join(map(format, row, forms)) for row in rows]


def spreadsheet_text(text: object) -> str:
    """Return `text` for a CSV cell, behind an apostrophe if it could be taken for a formula.

    Signed numbers and bare signs, both common as class labels, are left as they are.
    """
    cell = str(text)
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGN_OR_NUMBER.fullmatch(cell) else cell


def csv_text(text: object) -> str:
    """Return `text` for a CSV file, which is as likely to go to a terminal as to a spreadsheet."""
    return spreadsheet_text(terminal_text(text))
