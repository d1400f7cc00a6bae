"""The groups of options of `fastelm fit`. Each refuses a contradiction before any data is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from typer import Option

from fastelm._tools.cli import options

_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class ModelOptions:
    """Any of these but `effort` and `class_weight` asks for a plain ELM."""

    activation: Annotated[
        str | None, Option(metavar="NAME,...", help="The activation, or those to try.")
    ] = None
    sizes: Annotated[
        str | None,
        Option("--sizes", "--n-hidden", metavar="WIDTHS", help="The width, or those to try."),
    ] = None
    alpha: Annotated[
        str | None, Option(metavar="A,...", help="The ridge penalty, or those to try.")
    ] = None
    weight_scale: Annotated[
        str | None, Option(metavar="W,...", help="The weights' factor, or those to try.")
    ] = None
    dropout: Annotated[
        str | None, Option(metavar="P,...", help="The dropout rate, or those to try.")
    ] = None
    scale: Annotated[
        options.Scale | None, Option(help="The features' scaling. [default: standard]")
    ] = None
    folds: Annotated[int | None, Option(min=2, metavar="K", help="Folds for the tuning.")] = None
    effort: Annotated[
        float | None, Option(metavar="E", help="AutoELM's time, against the default of 1.")
    ] = None
    class_weight: options.ClassWeight = None

    def __post_init__(self) -> None:
        if self.is_plain and self.effort is not None:
            raise ValueError(
                "--effort is for AutoELM; leave out either it or the plain ELM's settings"
            )

    @property
    def is_plain(self) -> bool:
        return bool(self.candidates() or self.scale or self.folds)

    def candidates(self) -> dict[str, Sequence[str | float]]:
        """The values that were given, under the names of the estimators' arguments."""
        given: dict[str, Sequence[str | float]] = {}
        if self.activation is not None:
            given["activation"] = options.parse_activations(self.activation)
        if self.sizes is not None:
            given["n_hidden"] = options.parse_sizes(self.sizes)
        numbers = {"alpha": self.alpha, "weight_scale": self.weight_scale, "dropout": self.dropout}
        for name, text in numbers.items():
            if text is not None:
                given[name] = options.parse_numbers(text, f"--{name.replace('_', '-')}")
        return given


@dataclass(frozen=True)
class ScoreOptions:
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The positive one of two classes.")
    ] = None
    scoring: Annotated[
        str | None,
        Option(metavar="METRIC", help="A scikit-learn metric. [default: accuracy or r2]"),
    ] = None


@dataclass(frozen=True)
class HoldOutOptions:
    """Which rows give the scores."""

    holdout: Annotated[
        float | None,
        Option(
            min=0,
            max=0.9,
            metavar="SHARE",
            help=f"Rows kept for the score; 0 skips it. [default: {_HELD_OUT_SHARE}]",
        ),
    ] = None
    time: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Score on the latest rows by this column. [default: dates that order the rows]",
        ),
    ] = None
    no_time: Annotated[
        bool, Option("--no-time", help="Score on random rows, even if dates order them.")
    ] = False
    test: Annotated[
        str | None, Option(metavar="FILE", help="Score on this file, and hold no row out.")
    ] = None

    def __post_init__(self) -> None:
        if self.time is not None and self.no_time:
            raise ValueError("--time and --no-time contradict each other; leave one out")
        if self.test is not None and (self.holdout or self.time is not None):
            flag = "--holdout" if self.holdout else "--time"
            raise ValueError(f"--test gives the rows to score on, so {flag} has none to choose")
        if self.time is not None and self.holdout == 0:
            raise ValueError("--time chooses the rows to score on, but --holdout 0 skips the score")

    @property
    def share(self) -> float:
        return _HELD_OUT_SHARE if self.holdout is None else self.holdout
