"""The options that several commands share, and the parsing of their values.

Options that belong together are the fields of a dataclass, which a command takes as one parameter.
"""

import codecs
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_type_hints

import typer
from typer import Argument, Option

from fastelm._backend.activation import spelt_out

if TYPE_CHECKING:
    from fastelm._tools.files import ReadOptions


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer takes it: each group of options gives way to its fields."""

    def parameters(of: Callable[..., object]) -> list[Parameter]:
        types, declared = get_type_hints(of, include_extras=True), signature(of).parameters.values()
        return [p.replace(kind=p.KEYWORD_ONLY, annotation=types[p.name]) for p in declared]

    own = parameters(command)
    grouping = [parameter for parameter in own if is_dataclass(parameter.annotation)]
    groups = {parameter: parameters(parameter.annotation) for parameter in grouping}
    flat = [each for parameter in own for each in groups.get(parameter, [parameter])]

    @wraps(command)
    def run(**given: object) -> None:
        for group, fields in groups.items():
            given[group.name] = group.annotation(**{p.name: given.pop(p.name) for p in fields})
        command(**given)

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


class Scale(StrEnum):
    standard = "standard"
    minmax = "minmax"
    robust = "robust"
    l2 = "l2"
    none = "none"

    @property
    def argument(self) -> str | None:
        return None if self is Scale.none else self.value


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


@dataclass(frozen=True)
class ColumnOptions:
    """What the columns of a training table are for."""

    target: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The column to predict, by name or by position from 1; several for regression. "
            "[default: the last]",
        ),
    ] = None
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN,...", help="Columns to leave out.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMN,...", help="Columns whose numbers are codes of categories."),
    ] = None
    numeric: Annotated[
        list[str] | None,
        Option(metavar="COLUMN,...", help="Columns to keep although they look like row numbers."),
    ] = None
    groups: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Rows that share this column's value stay in one fold."),
    ] = None
    sample_weight: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that weighs the rows.")
    ] = None
    task: Annotated[
        Literal["auto", "classification", "regression"],
        Option(
            case_sensitive=False,
            help="auto follows --scoring, or else is classification for text and for at most 20 "
            "whole numbers that repeat.",
        ),
    ] = "auto"


@dataclass(frozen=True)
class FileOptions:
    """What a file may leave ambiguous."""

    separator: Annotated[
        str | None,
        Option(metavar="NAME", callback=_separator, help="comma, semicolon, tab, space or bar."),
    ] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", callback=_decimal, help="point or comma.")
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row holds the columns' names."),
    ] = None
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", callback=_encoding, help="If not UTF-8, UTF-16 or Western Windows."),
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The worksheet. [default: the first table]")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(case_sensitive=False, help="How to read 01/02/2024.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT,...",
            callback=_missing,
            help="The cells that mean missing, beside empty ones. "
            "[default: NA, ?, null and the like]",
        ),
    ] = None

    def for_reader(self, threads: int | None) -> "ReadOptions":
        from fastelm._tools.files import ReadOptions

        return ReadOptions(**asdict(self), threads=threads)


Data = Annotated[
    str, Argument(metavar="DATA", help="A file, a folder of Parquet or a dataset's name.")
]
SavedModel = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Sizes = Annotated[
    str, Option(metavar="WIDTHS", help="start:stop:step, stop included, or a comma list.")
]
ClassWeight = Annotated[
    str | None, Option(metavar="balanced|LABEL=W,...", help="Weights for the classes.")
]
Threads = Annotated[
    int | None, Option(min=1, metavar="N", help="Threads to use. [default: every core]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
AsJson = Annotated[bool, Option("--json", help="Print one line of JSON.")]
KeepRows = Annotated[
    bool, Option("--keep-rows", help="Let the file hold training rows, which its readers can see.")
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


def parse_numbers(text: str, flag: str) -> list[float | str]:
    """Read a list, of which each is a number or the word auto."""
    numbers: list[float | str] = []
    for part in split_list(text):
        try:
            numbers.append("auto" if part.lower() == "auto" else float(part))
        except ValueError:
            raise typer.BadParameter(f"{part!r} is not a number", param_hint=flag) from None
    return numbers


def split_list(text: str) -> list[str]:
    """Split at commas, except those inside brackets, as in `seslu(a=1,b=2)`."""
    return [part.strip() for part in re.split(r",(?![^()]*\))", text) if part.strip()]
