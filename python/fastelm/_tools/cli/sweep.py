"""`fastelm sweep`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

import fastelm
from fastelm._runtime.output import refuse_overwriting
from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say

_WRITTEN = ("scores.csv", "report.html", "table.md", "table.tex", "study.sqlite", "study.lock")
_EXTENSIONS = re.compile(r"(?i)(?<=.)(\.[a-z][\w-]*)?(\.gz|\.bz2|\.xz)?$")


@dataclass(frozen=True)
class GridOptions:
    """What is tried, and how it is scored."""

    activation: Annotated[
        str, Option(metavar="NAME,...", help="Names such as mish or 'elu(a=0.5)', or all.")
    ] = "all"
    sizes: options.Sizes = "100:5000:100"
    alpha: Annotated[str, Option(metavar="A,...", help="The ridge penalties.")] = "0"
    weight_scale: Annotated[
        str, Option(metavar="W,...", help="Factors on the random weights; auto is sqrt(3/d).")
    ] = "1"
    dropout: Annotated[
        str, Option(metavar="P,...", help="Rates of expected dropout, from 0 to under 1.")
    ] = "0"
    folds: Annotated[int, Option(min=2, metavar="K", help="Cross-validation folds.")] = 10
    repeats: Annotated[
        int, Option(min=1, metavar="R", help="Times to draw new folds and weights.")
    ] = 1
    scoring: Annotated[
        str | None,
        Option(
            metavar="METRIC,...",
            help="scikit-learn metrics; the first ranks. [default: accuracy or r2]",
        ),
    ] = None
    train_score: Annotated[
        bool, Option("--train-score", help="Also score each fit on its training rows.")
    ] = False

    def arguments(self) -> dict[str, Any]:
        return {
            "activation": options.parse_activations(self.activation),
            "n_hidden": options.parse_sizes(self.sizes),
            "alpha": _parse_penalties(self.alpha),
            "weight_scale": options.parse_numbers(self.weight_scale, "--weight-scale"),
            "dropout": options.parse_numbers(self.dropout, "--dropout"),
            "return_train_score": self.train_score,
            "cv": self.folds,
            "n_repeats": self.repeats,
            "scoring": None if self.scoring is None else options.split_list(self.scoring),
        }


@dataclass(frozen=True)
class SharedOptions:
    """What all the models of the grid have in common."""

    intercept: Annotated[
        bool | None,
        Option("--intercept/--no-intercept", help="Fit an intercept. [default: for regression]"),
    ] = None
    init: Annotated[
        Literal["uniform", "normal", "orthogonal"],
        Option(case_sensitive=False, help="How the random weights are drawn."),
    ] = "uniform"
    direct_links: Annotated[
        bool, Option("--direct-links", help="The readout also sees the features (RVFL).")
    ] = False
    scale: Annotated[
        options.Scale, Option(case_sensitive=False, help="The features' scaling; l2 is by row.")
    ] = options.Scale.standard
    scale_per_fold: Annotated[
        bool, Option("--scale-per-fold", help="Learn the scaling in each fold; slower.")
    ] = False

    def arguments(self) -> dict[str, Any]:
        return {
            "fit_intercept": "auto" if self.intercept is None else self.intercept,
            "init": self.init,
            "direct_links": self.direct_links,
            "scale": self.scale.argument,
            "scale_per_fold": self.scale_per_fold,
        }


def sweep(
    data: Annotated[list[str], Argument(metavar="DATA...", help="Files, folders or datasets.")],
    *,
    columns: options.ColumnOptions,
    class_weight: options.ClassWeight = None,
    grid: GridOptions,
    shared: SharedOptions,
    seed: Annotated[
        int | None,
        Option(min=0, metavar="S", help="Fixes the weights and folds. [default: random]"),
    ] = None,
    threads: options.Threads = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write scores.csv and report.html here, and resume here."),
    ] = None,
    scheduler: options.Scheduler = None,
    as_json: Annotated[
        bool, Option("--json", help="Print a line of JSON per dataset, and no table.")
    ] = False,
    file: options.FileOptions,
) -> None:
    """Cross-validate every activation at every width, and rank them.

    \b
    Examples:
      fastelm sweep breast_cancer
      fastelm sweep plants.csv --target species --drop id --out study
      fastelm sweep a.csv b.xlsx --activation mish,relu --sizes 10:500:10 --repeats 5 --json
      fastelm sweep houses.csv --direct-links --alpha 0.01,1,100 --out surface
    """
    settings = grid.arguments() | shared.arguments()
    from fastelm._sweep.matrix import Encoded
    from fastelm._tools.cli import ranking, weights
    from fastelm._tools.cli.data import files_of, read_examples

    if out:
        inputs = [file for source in data for file in files_of(source)]
        refuse_overwriting([out / name for name in _WRITTEN], inputs)
    reading, sources = file.for_reader(threads), _name_datasets(data)
    metrics = settings["scoring"] or []
    examples = {
        name: read_examples(source, reading, columns, metrics) for name, source in sources.items()
    }
    try:
        results = fastelm.study(
            {name: (Encoded(e.encoding, e.X, e.table), e.y) for name, e in examples.items()},
            sample_weight={name: each.weights for name, each in examples.items()},
            class_weight=weights.of_classes(class_weight, examples.values()),
            groups={name: each.groups for name, each in examples.items()},
            task={name: each.task for name, each in examples.items()},
            random_state=seed,
            n_threads=threads,
            out=out,
            client=scheduler,
            progress=True,
            **settings,
        )
    except KeyboardInterrupt:
        say(f"Stopped. The same command resumes from {out}." if out else "Stopped.")
        raise
    failed = [name for name, each in results.items() if len(each.failures) == len(each.activations)]
    for name, result in results.items():
        if name not in failed:
            ranking.show(name, result, examples[name].y, as_json)
    if out:
        say(f"Wrote scores.csv, report.html, table.md, table.tex and figures in {out}")
    if failed:
        raise ValueError(f"every activation failed on {', '.join(failed)}; try another --scale")


def _parse_penalties(text: str) -> list[float]:
    try:
        penalties = [float(part) for part in options.split_list(text)]
        if min(penalties) >= 0:
            return penalties
    except ValueError:
        pass
    raise BadParameter(
        f"{text!r} is neither a number of at least 0 nor a list such as 0,0.1,10",
        param_hint="--alpha",
    )


def _name_datasets(sources: list[str]) -> dict[str, str]:
    """Name each file without its folder and extension, unless two would then share a name."""
    sources = list(dict.fromkeys(sources))
    short = [_EXTENSIONS.sub("", Path(source).name, count=1) for source in sources]
    return {
        name if name and short.count(name) == 1 else source: source
        for name, source in zip(short, sources, strict=True)
    }
