"""`fastelm sweep`."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import fastelm
from fastelm._runtime.output import refuse_overwriting
from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say

_WRITTEN = ("scores.csv", "report.html", "table.md", "table.tex", "study.sqlite", "study.lock")
_EXTENSIONS = re.compile(r"(?i)(?<=.)(\.[a-z][\w-]*)?(\.gz|\.bz2|\.xz)?$")


class Init(StrEnum):
    uniform = "uniform"
    normal = "normal"
    orthogonal = "orthogonal"


def sweep(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files or datasets' names.")],
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    groups: options.Groups = None,
    task: options.TaskOption = options.Task.auto,
    activation: Annotated[
        str, typer.Option(metavar="NAME,...", help="Names such as mish or 'elu(a=0.5)', or all.")
    ] = "all",
    sizes: Annotated[
        str, typer.Option(metavar="WIDTHS", help="start:stop:step, stop included, or a comma list.")
    ] = "100:5000:100",
    folds: Annotated[int, typer.Option(min=2, metavar="K", help="Cross-validation folds.")] = 10,
    repeats: Annotated[
        int, typer.Option(min=1, metavar="R", help="Times to draw new folds and weights.")
    ] = 1,
    scoring: Annotated[
        str | None,
        typer.Option(
            metavar="METRIC,...",
            help="scikit-learn metrics; the first ranks. [default: accuracy or r2]",
        ),
    ] = None,
    alpha: Annotated[str, typer.Option(metavar="A,...", help="The ridge penalties.")] = "0",
    intercept: Annotated[
        bool | None,
        typer.Option(
            "--intercept/--no-intercept", help="Fit an intercept. [default: for regression]"
        ),
    ] = None,
    sample_weight: options.SampleWeight = None,
    class_weight: options.ClassWeight = None,
    init: Annotated[
        Init, typer.Option(case_sensitive=False, help="How the random weights are drawn.")
    ] = Init.uniform,
    direct_links: Annotated[
        bool, typer.Option("--direct-links", help="The readout also sees the features (RVFL).")
    ] = False,
    scale: options.ScaleOption = options.Scale.standard,
    scale_per_fold: Annotated[
        bool, typer.Option("--scale-per-fold", help="Learn the scaling in each fold; slower.")
    ] = False,
    weight_scale: Annotated[
        str, typer.Option(metavar="W", help="Multiplies the random weights; auto is sqrt(3/d).")
    ] = "1",
    seed: Annotated[
        int | None,
        typer.Option(min=0, metavar="S", help="Fixes the weights and folds. [default: random]"),
    ] = None,
    threads: options.Threads = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write scores.csv and report.html here, and resume here."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON per dataset, and no table.")
    ] = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    sheet: options.Sheet = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Cross-validate every activation at every width, and rank them.

    \b
    Examples:
      fastelm sweep breast_cancer
      fastelm sweep plants.csv --target species --drop id --out study
      fastelm sweep a.csv b.xlsx --activation mish,relu --sizes 10:500:10 --repeats 5 --json
      fastelm sweep houses.csv --direct-links --alpha 0.01,1,100 --out surface
    """
    settings: dict[str, Any] = {
        "activation": options.parse_activations(activation),
        "n_hidden": options.parse_sizes(sizes),
        "weight_scale": options.parse_number(weight_scale, "--weight-scale"),
        "alpha": _parse_penalties(alpha),
        "scoring": None if scoring is None else options.split_list(scoring),
    }
    if out:
        refuse_overwriting([out / name for name in _WRITTEN], data)
    from fastelm._sweep.matrix import Encoded
    from fastelm._tools.cli import ranking, weights
    from fastelm._tools.cli.data import read_examples
    from fastelm._tools.files import ReadOptions

    reading = ReadOptions(
        separator,
        decimal,
        header,
        encoding,
        sheet,
        date_order,
        missing=missing,
        threads=threads,
    )
    columns = {"target": target, "drop": drop, "categorical": categorical, "numeric": numeric}
    roles = {"groups": groups, "sample_weight": sample_weight}
    examples = {
        name: read_examples(source, reading, **columns, **roles, task=task.value)
        for name, source in _name_datasets(data).items()
    }
    try:
        results = fastelm.study(
            {
                name: (Encoded(each.encoding, each.X, each.table), each.y)
                for name, each in examples.items()
            },
            sample_weight={name: each.weights for name, each in examples.items()},
            class_weight=weights.of_classes(class_weight, examples.values()),
            groups={name: each.groups for name, each in examples.items()},
            task={name: each.task for name, each in examples.items()},
            cv=folds,
            n_repeats=repeats,
            fit_intercept="auto" if intercept is None else intercept,
            init=init.value,
            direct_links=direct_links,
            scale=scale.argument,
            scale_per_fold=scale_per_fold,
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
    complete = {name: r for name, r in results.items() if len(r.failures) < len(r.activations)}
    for name, result in complete.items():
        print(
            ranking.as_json(name, result) if as_json else ranking.as_table(name, result), flush=True
        )
        for advice in ranking.advice(result, examples[name].y):
            say(f"{name}: {advice}")
    if out:
        say(f"Wrote scores.csv, report.html, table.md, table.tex and figures in {out}")
    if failed := [name for name in results if name not in complete]:
        raise ValueError(f"every activation failed on {', '.join(failed)}; try another --scale")


def _parse_penalties(text: str) -> list[float]:
    try:
        penalties = [float(part) for part in options.split_list(text)]
        if min(penalties) >= 0:
            return penalties
    except ValueError:
        pass
    raise typer.BadParameter(
        f"{text!r} is neither a number of at least 0 nor a list such as 0,0.1,10",
        param_hint="--alpha",
    )


def _name_datasets(sources: list[str]) -> dict[str, str]:
    """Name each file without its folder and extension, unless two would then share a name."""
    sources = list(dict.fromkeys(sources))
    short = [_EXTENSIONS.sub("", Path(source).name, count=1) for source in sources]
    return {
        name if short.count(name) == 1 else source: source
        for name, source in zip(short, sources, strict=True)
    }
