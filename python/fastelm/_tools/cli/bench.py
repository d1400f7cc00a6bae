"""`fastelm bench`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fastelm._runtime.output import refuse_overwriting, whole_file
from fastelm._runtime.resources import MOST_THREADS, resolve_threads
from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say


def bench(
    threads: Annotated[
        str | None,
        Option(
            metavar="N,...",
            help="The numbers of threads, beside 1. [default: 2, 4 and so on, to every core]",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE.json", help="Save the run.")] = None,
    compare: Annotated[
        Path | None,
        Option(metavar="OLD.json", help="A saved run. Exit with 1 if something is slower now."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Time fastelm on this machine, beside NumPy, SciPy and scikit-learn.

    It takes about a minute, and checks the answers. Run nothing else meanwhile.

    \b
    Examples:
      fastelm bench
      fastelm bench --threads 8,32 --out before.json
      fastelm bench --compare before.json
    """
    asked = None if threads is None else _parse_threads(threads)

    from fastelm._tools.bench import plan, text
    from fastelm._tools.bench.comparison import Comparison
    from fastelm._tools.bench.measure import measure
    from fastelm._tools.bench.record import read_run

    cores = resolve_threads(None)
    old = read_run(compare) if compare else None
    # The sizes of some jobs follow the threads, so a comparison takes the earlier run's if it can.
    as_before = sorted(old.peak) if old and old.most_threads <= cores else None
    counts = asked or as_before or plan.doubling_up_to(cores)
    if counts[-1] > cores:
        say(f"warning: this process may use {cores} cores, so {counts[-1]} threads will share them")
    if out and compare:
        refuse_overwriting([out], [compare])
    # The file is opened first, so that a wrong path does not cost a run.
    with whole_file(out) if out else nullcontext() as file:
        run = measure(counts, lambda run: Comparison(old, run).in_doubt() if old else [])
        if file:
            file.write(f"{json.dumps(run.as_json())}\n".encode())

    comparison = Comparison(old, run) if old else None
    if as_json:
        print(
            json.dumps(run.as_json() | ({"compared": comparison.as_json()} if comparison else {}))
        )
    else:
        print(text.describe(run, comparison))
    if comparison and not comparison.changes:
        raise ValueError(f"{compare} has none of these jobs; save a new run with --out")
    if comparison and (slower := comparison.with_verdict("slower")):
        say(f"Slower than in {compare}: {'; '.join(dict.fromkeys(c.new.job for c in slower))}.")
        raise typer.Exit(1)


def _parse_threads(text: str) -> list[int]:
    """One thread is always among them, since the others are measured against it."""
    parts = options.split_list(text)
    if not parts or not all(
        part.isdecimal() and 1 <= float(part) <= MOST_THREADS for part in parts
    ):
        raise typer.BadParameter(
            f"{text!r} is not a list of numbers from 1 to {MOST_THREADS}, such as 1,2,4",
            param_hint="--threads",
        )
    return sorted({1, *map(int, parts)})
