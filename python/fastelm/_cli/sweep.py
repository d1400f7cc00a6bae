"""`fastelm sweep`."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastelm
from fastelm._cli import options
from fastelm._cli.terminal import say
from fastelm._runtime.output import refuse_overwriting
from fastelm._runtime.text import terminal_text

if TYPE_CHECKING:
    from fastelm._sweep import SweepResult

_WRITTEN = ("scores.csv", "report.html", "table.md", "table.tex", "study.sqlite", "study.lock")
_EXTENSIONS = re.compile(r"(?i)(?<=.)(\.[a-z][\w-]*)?(\.gz|\.bz2|\.xz)?$")


def sweep(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files or datasets' names.")],
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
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
    scoring: options.Scoring = None,
    alpha: Annotated[float, typer.Option(min=0, metavar="A", help="The ridge penalty.")] = 0.0,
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
    sheet: options.Sheet = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Cross-validate every activation at every width, and rank them.

    \b
    Examples:
      fastelm sweep breast_cancer
      fastelm sweep plants.csv --target species --drop id --out study
      fastelm sweep a.csv b.xlsx --activation mish,relu --sizes 10:500:10 --repeats 5 --json
    """
    settings: dict[str, Any] = {
        "activation": options.parse_activations(activation),
        "n_hidden": options.parse_sizes(sizes),
        "weight_scale": options.parse_number(weight_scale, "--weight-scale"),
    }
    if out:
        refuse_overwriting([out / name for name in _WRITTEN], data)
    from fastelm._cli.data import read_examples
    from fastelm._files import ReadOptions

    reading = ReadOptions(separator, decimal, header, encoding, sheet, date_order)
    columns = {"target": target, "drop": drop, "categorical": categorical, "groups": groups}
    examples = {
        name: read_examples(source, reading, **columns, task=task.value)
        for name, source in _name_datasets(data).items()
    }
    try:
        results = fastelm.study(
            {name: (each.dense(), each.y) for name, each in examples.items()},
            groups={name: each.groups for name, each in examples.items()},
            task={name: each.task for name, each in examples.items()},
            cv=folds,
            n_repeats=repeats,
            scoring=scoring,
            alpha=alpha,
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
        print(_as_json(name, result) if as_json else _as_table(name, result))
    if out:
        say(f"Wrote scores.csv, report.html, table.md and table.tex in {out}")
    if failed := [name for name in results if name not in complete]:
        raise ValueError(f"every activation failed on {', '.join(failed)}; try another --scale")


def _name_datasets(sources: list[str]) -> dict[str, str]:
    """Name each file without its folder and extension, unless two would then share a name."""
    sources = list(dict.fromkeys(sources))
    short = [_EXTENSIONS.sub("", Path(source).name, count=1) for source in sources]
    return {
        name if short.count(name) == 1 else source: source
        for name, source in zip(short, sources, strict=True)
    }


def _as_json(name: str, result: SweepResult) -> str:
    best = result.best
    return json.dumps(
        {
            "dataset": name,
            "n_rows": result.n_rows,
            "n_features": result.n_features,
            "activation": best.activation,
            "n_hidden": best.n_hidden,
            "score": best.score if math.isfinite(best.score) else None,
            "scoring": result.scoring,
            "task": result.task,
            "seed": result.settings["random_state"],
            "failures": result.failures,
        }
    )


def _as_table(name: str, result: SweepResult) -> str:
    """Rank the activations by their best width; ties go to the narrower, as in `result.best`."""
    summary = result.summary().dropna(subset="mean")
    ranked = summary.sort_values(["mean", "n_hidden"], ascending=[False, True], kind="stable")
    form = "{:.2%}" if "accuracy" in result.scoring else "{:.4g}"
    rows = [("rank", "activation", "width", result.scoring, "std")]
    rows += [
        (str(rank), row.activation, str(row.n_hidden), form.format(row.mean), form.format(row.std))
        for rank, row in enumerate(ranked.drop_duplicates("activation").itertuples(), 1)
    ]
    rows += [("", label, "", "failed", "") for label in result.failures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(f"{cell:{side}{n}}" for cell, side, n in zip(row, "><>>>", widths, strict=True))
        for row in rows
    ]
    _, n_widths, n_repeats, n_folds = result.scores.shape
    title = (
        f"{terminal_text(name)}: best of {n_widths} widths, over {n_repeats} x {n_folds} folds "
        f"({result.scores.size:,} fits, seed {result.settings['random_state']})"
    )
    caution = "A best score flatters a little, and gaps well under the std may be chance."
    return "\n".join(["", title, "", *map(str.rstrip, lines), "", caution])
