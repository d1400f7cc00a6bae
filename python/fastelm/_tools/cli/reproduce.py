"""`fastelm reproduce activations` and `fastelm reproduce dropout`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say

app = typer.Typer(
    help="""Rerun a paper's experiment, and print our figures beside the published ones.

    \b
    Examples:
      fastelm reproduce activations --out activations --datasets sonar,ionosphere --repeats 5
      fastelm reproduce dropout --out dropout
    """,
    no_args_is_help=True,
    rich_markup_mode=None,
)


Out = Annotated[Path, typer.Option(metavar="DIR", help="Write table.csv and report.html here.")]
Datasets = Annotated[
    str, typer.Option(metavar="NAME,...", help="Some of the paper's datasets, or all.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="S", help="Fixes the weights and the splits.")]


@app.command()
def activations(
    out: Out,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="published matches the paper's table, and textbook is the usual ELM. Or list "
            "some of the changes between them: unit-rows,row-bias,output-activation.",
        ),
    ] = "published",
    datasets: Datasets = "all",
    activation: Annotated[
        str, typer.Option(metavar="NAME,...", help="Some of the 36 activations, or all.")
    ] = "all",
    sizes: options.Sizes = "100:5000:100",
    repeats: Annotated[int, typer.Option(min=1, metavar="R", help="Repeats of ten folds.")] = 50,
    seed: Seed = 0,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare 36 activations on ten datasets, after Struniawski, Konopka and Kozera.

    The defaults are the paper's nine million fits, which take hours. The same command resumes
    a run, and more repeats, activations or datasets extend it.

    \b
    Examples:
      fastelm reproduce activations --out whole
      fastelm reproduce activations --out quick --datasets sonar --repeats 2 --protocol textbook
      fastelm reproduce activations --out part --datasets sonar --protocol unit-rows,row-bias
    """
    grid: dict[str, Any] = {
        "activation": options.parse_activations(activation),
        "n_hidden": options.parse_sizes(sizes),
        "n_repeats": repeats,
        "random_state": seed,
    }
    from fastelm._runtime.resources import resolve_threads
    from fastelm._sweep.design import Design
    from fastelm._tools.reproduce import activation_paper, protocols, published

    protocol = protocols.choose_protocol(options.split_list(protocol))
    design, n_threads = Design.checked(**grid), resolve_threads(threads)
    known = list(published.activation_table().columns)
    names = published.choose_datasets(options.split_list(datasets), known)
    data = {name: activation_paper.load(name) for name in names}
    n_fits = len(data) * len(design.activations) * len(design.sizes) * repeats * design.cv
    duration = _duration(activation_paper.estimate_seconds(data, design, n_threads))
    say(
        f"{n_fits:,} fits under the {protocol} protocol. Estimated time: about {duration} on this "
        f"machine at --threads {n_threads}, less any work already in {out}."
    )
    command = _command(
        "activations",
        protocol=protocol,
        datasets=",".join(names),
        activation=activation,
        sizes=sizes,
        repeats=repeats,
        seed=seed,
    )
    running = {"n_threads": threads, "client": scheduler, "progress": True}
    try:
        study = activation_paper.run(data, protocol, out, command, **grid, **running)
    except KeyboardInterrupt:
        say(f"Stopped. The same command resumes from {out}.")
        raise
    print(activation_paper.summary(study))
    say(f"Wrote table.csv, scores.csv, report.html, table.md and table.tex in {out}")


@app.command()
def dropout(
    out: Out,
    datasets: Datasets = "all",
    splits: Annotated[
        int, typer.Option("--splits", "--repeats", min=1, metavar="N", help="Random 80/20 splits.")
    ] = 10,
    activation: Annotated[
        str, typer.Option(metavar="NAME,...", help="Activations; the paper names none.")
    ] = "sigmoid,tanh",
    scale: Annotated[
        str, typer.Option(metavar="NAME,...", help=f"Scalings, of {', '.join(options.Scale)}.")
    ] = "minmax,standard",
    seed: Seed = 0,
) -> None:
    """Compare a plain ELM with dropout and ridge on 13 datasets, after Alnagashi et al.

    The paper's claims are judged for each activation with each scaling. The first pair is set
    beside the paper's table, and fills table.csv and splits.csv.

    \b
    Examples:
      fastelm reproduce dropout --out dropout
      fastelm reproduce dropout --out quick --activation relu --scale standard
      fastelm reproduce dropout --out precise --splits 100 --datasets iris,pima,A1_2
    """
    from fastelm._backend.activation import as_activation
    from fastelm._tools.reproduce import dropout_paper, dropout_report, published
    from fastelm._tools.reproduce.dropout_results import DropoutResults

    functions = [str(as_activation(name)) for name in options.parse_activations(activation)]
    scales = list(dict.fromkeys(options.split_list(scale.lower())))
    if not functions:
        raise typer.BadParameter("name at least one", param_hint="--activation")
    if not scales or not set(scales) <= set(options.Scale):
        raise typer.BadParameter(f"choose from {', '.join(options.Scale)}", param_hint="--scale")
    functions, scalings = (
        list(dict.fromkeys(functions)),
        [options.Scale(s).argument for s in scales],
    )
    widths = published.dropout_table()["n_hidden"]
    names = published.choose_datasets(options.split_list(datasets), list(widths.index))
    data = {name: dropout_paper.load(name, seed) for name in names}
    out.mkdir(parents=True, exist_ok=True)  # a bad folder is found before the work, not after
    results = DropoutResults(dropout_paper.run(data, widths, functions, scalings, splits, seed))
    command = _command(
        "dropout",
        datasets=",".join(names),
        splits=splits,
        activation=",".join(functions),
        scale=",".join(scales),
        seed=seed,
    )
    dropout_report.write(results, out, command)
    print(dropout_report.summary(results))
    say(f"Wrote table.csv, splits.csv, all_splits.csv and report.html in {out}")


def _command(paper: str, **flags: object) -> str:
    words = [word for flag, value in flags.items() for word in (f"--{flag}", str(value))]
    return shlex.join(["fastelm", "reproduce", paper, "--out", "DIR", *words])


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
