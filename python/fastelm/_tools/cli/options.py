"""The options that several commands share, and the parsing of their values."""

import codecs
import re
from enum import StrEnum
from typing import Annotated

import typer

from fastelm._backend.activation import spelt_out


class Task(StrEnum):
    auto = "auto"
    classification = "classification"
    regression = "regression"


class Scale(StrEnum):
    standard = "standard"
    minmax = "minmax"
    robust = "robust"
    l2 = "l2"
    none = "none"

    @property
    def argument(self) -> str | None:
        return None if self is Scale.none else self.value


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


def _separator(value: str | None) -> str | None:
    names = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "bar": "|"}
    if value is not None and (
        len(value := names.get(value.lower(), value)) != 1 or value in '"\r\n'
    ):
        raise typer.BadParameter("give comma, semicolon, tab, space, bar or one character")
    return value


def _decimal(value: str | None) -> str | None:
    marks = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
    if value not in marks:
        raise typer.BadParameter("give point or comma")
    return marks[value]


def _encoding(value: str | None) -> str | None:
    try:
        return value and codecs.lookup(value).name
    except LookupError:
        raise typer.BadParameter("give a name such as utf-8, cp1251 or shift_jis") from None


def _missing(values: list[str] | None) -> list[str] | None:
    return [cell.strip() for value in values for cell in value.split(",")] if values else None


Target = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="The column to predict, by name or by position from 1; several for regression. "
        "[default: the last]",
    ),
]
Drop = Annotated[list[str] | None, typer.Option(metavar="COLUMN,...", help="Columns to leave out.")]
Categorical = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,...", help="Columns whose numbers are codes of categories."),
]
Numeric = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,...", help="Columns to keep although they look like row numbers."),
]
SampleWeight = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that weighs the rows.")
]
ClassWeight = Annotated[
    str | None, typer.Option(metavar="balanced|LABEL=W,...", help="Weights for the classes.")
]
Groups = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Rows that share this column's value stay in one fold."),
]
TaskOption = Annotated[
    Task,
    typer.Option(
        case_sensitive=False,
        help="auto is classification for text and for at most 20 whole numbers that repeat.",
    ),
]
ScaleOption = Annotated[
    Scale, typer.Option(case_sensitive=False, help="The features' scaling; l2 is by row.")
]
Scoring = Annotated[
    str | None,
    typer.Option(metavar="METRIC", help="A scikit-learn metric. [default: accuracy or r2]"),
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads to use. [default: every core]")
]
KeepRows = Annotated[
    bool,
    typer.Option("--keep-rows", help="Let the file hold training rows, which its readers can see."),
]
Separator = Annotated[
    str | None,
    typer.Option(metavar="NAME", callback=_separator, help="comma, semicolon, tab, space or bar."),
]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", callback=_decimal, help="point or comma.")
]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the first row holds the columns' names."),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", callback=_encoding, help="If not UTF-8, UTF-16 or Western Windows."
    ),
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The worksheet. [default: the first table]")
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(case_sensitive=False, help="How to read 01/02/2024.")
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TEXT,...",
        callback=_missing,
        help="The cells that mean missing, beside empty ones. [default: NA, ?, null and the like]",
    ),
]


def parse_sizes(text: str) -> range | list[int]:
    """Read `start:stop:step`, stop included, or a comma list."""
    try:
        if ":" not in text:
            sizes = [int(part) for part in split_list(text)]
            if min(sizes) >= 1:
                return sizes
        else:
            start, stop, step = map(int, text.split(":"))
            if 1 <= start <= stop < 2**63 - 1 and step >= 1:
                return range(start, stop + 1, step)
    except ValueError:
        pass
    raise typer.BadParameter(
        f"{text!r} is neither start:stop:step, as in 100:5000:100, nor a list such as 50,100,200; "
        "widths start at 1",
        param_hint="--sizes",
    )


def parse_activations(text: str) -> list[str]:
    return list(dict.fromkeys(spelt_out(split_list(text))))


def parse_number(text: str, flag: str) -> float | str:
    """Read a number, or the word auto."""
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number", param_hint=flag) from None


def split_list(text: str) -> list[str]:
    """Split at commas, except those inside brackets, as in `seslu(a=1,b=2)`."""
    return [part.strip() for part in re.split(r",(?![^()]*\))", text) if part.strip()]
