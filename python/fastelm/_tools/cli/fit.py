"""`fastelm fit`."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import fastelm
from fastelm._runtime.output import is_stream, refuse_overwriting
from fastelm._tools.cli import options

_HELD_OUT_SHARE = 0.2


def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file or a dataset's name.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to save the model in.")],
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    groups: options.Groups = None,
    sample_weight: options.SampleWeight = None,
    task: options.TaskOption = options.Task.auto,
    activation: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="The activation, or those to try.")
    ] = None,
    sizes: Annotated[
        str | None,
        typer.Option("--sizes", "--n-hidden", metavar="WIDTHS", help="The width, or those to try."),
    ] = None,
    alpha: Annotated[
        str | None, typer.Option(metavar="A,...", help="The ridge penalty, or those to try.")
    ] = None,
    weight_scale: Annotated[
        str | None, typer.Option(metavar="W,...", help="The weights' factor, or those to try.")
    ] = None,
    dropout: Annotated[
        str | None, typer.Option(metavar="P,...", help="The dropout rate, or those to try.")
    ] = None,
    scale: Annotated[
        options.Scale | None, typer.Option(help="The features' scaling. [default: standard]")
    ] = None,
    effort: Annotated[
        float | None, typer.Option(metavar="E", help="AutoELM's time, against the default of 1.")
    ] = None,
    class_weight: options.ClassWeight = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The positive one of two classes.")
    ] = None,
    scoring: options.Scoring = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Folds for the tuning.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=0.9,
            metavar="SHARE",
            help=f"Rows kept for the score; 0 skips it. [default: {_HELD_OUT_SHARE}]",
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Score on the latest rows by this column. [default: dates that order the rows]",
        ),
    ] = None,
    no_time: Annotated[
        bool, typer.Option("--no-time", help="Score on random rows, even if dates order them.")
    ] = False,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Score on this file, and hold no row out.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="S", help="Fixes weights and splits.")] = 0,
    threads: options.Threads = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
    force: Annotated[
        bool, typer.Option("--force", "--overwrite", help="Replace a file that is not a model.")
    ] = False,
    keep_rows: options.KeepRows = False,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    date_order: options.DateOrderOption = None,
    missing: options.Missing = None,
) -> None:
    """Fit a model, score it on held-out rows, and save it.

    The model is AutoELM, which needs no tuning. Any setting of the plain ELM (from --activation to
    --scale, or --folds) asks for that instead, with the settings that you leave open tuned by
    cross-validation. Rows in the order of a date are scored on the latest. The saved model is
    trained on every row.

    \b
    Examples:
      fastelm fit plants.csv --target species --out plants.elm
      fastelm fit houses.xlsx --target price --task regression --out houses.elm
      fastelm fit sales.csv --time week --sample-weight size --out sales.elm
      fastelm fit train.csv --test test.csv --out model.elm
      fastelm fit iris --activation mish --sizes 200 --out iris.elm
    """
    candidates = _candidates(
        activation, sizes, alpha=alpha, weight_scale=weight_scale, dropout=dropout
    )
    plain = bool(candidates or scale or folds)
    if plain and effort is not None:
        raise ValueError("--effort is for AutoELM; leave out either it or the plain ELM's settings")
    share = _held_out_share(holdout, test, time, no_time)
    _check_inputs(out, data, test)
    _check_destination(out, force)
    from fastelm._tools.cli import choices, describe, trial
    from fastelm._tools.cli.data import read_examples
    from fastelm._tools.cli.training import fit_and_score
    from fastelm._tools.files import ReadOptions
    from fastelm._tools.files.times import named_times, ordering_dates

    reading = ReadOptions(
        separator, decimal, header, encoding, sheet, date_order, missing, threads=threads
    )
    columns = {"target": target, "drop": drop, "categorical": categorical, "numeric": numeric}
    roles = {"groups": groups, "sample_weight": sample_weight, "time": time}
    examples = read_examples(data, reading, **columns, **roles, task=task.value)
    examples, targets = trial.without_wild_rows(examples, choices.targets_of(examples))
    if not no_time:
        table = examples.table
        examples.times = named_times(table, time) if time else ordering_dates(table)
    place = choices.positive_place(positive, examples, targets)
    metrics = choices.metrics_of(scoring, targets, place)

    common: dict[str, Any] = {"random_state": seed, "n_threads": threads}
    common |= choices.class_weight_setting(class_weight, examples, metrics[0])
    if plain:
        common["scale"] = (scale or options.Scale.standard).argument
        tuned_by = metrics[0] if scoring else None
        estimator = choices.plain_elm(targets, candidates, tuned_by, folds, common)
    else:
        estimator = choices.auto_elm(targets, effort, common)

    rows = None
    if test is not None:
        rows = trial.file_trial(examples, targets, test, reading)
    elif share:
        rows = trial.held_out_trial(examples, targets, share, seed, threads)
    estimator, n_trained, held = fit_and_score(estimator, examples, rows, metrics)

    if hasattr(estimator, "scoring"):
        estimator.set_params(scoring=scoring)  # a name can be saved, and a Metric cannot
    fastelm.save(estimator, out, keep_rows=keep_rows)
    if held and (measure := held.useless_by(metrics[0].name)):
        warnings.warn(
            f"by held-out {measure}, the model is no better than a constant", stacklevel=1
        )
    label = None if targets.classes is None or place is None else str(targets.classes[place])
    facts = {"model": str(out), "n_rows": len(examples.y), "n_features": examples.X.shape[1]}
    facts |= {"n_trained": n_trained, "scoring": metrics[0].name, "positive": label}
    describe.show_fit(facts, estimator, held, as_json)


def _held_out_share(
    holdout: float | None, test: str | None, time: str | None, no_time: bool
) -> float:
    """The share of DATA to score on, if the options that choose those rows agree."""
    if time is not None and no_time:
        raise ValueError("--time and --no-time contradict each other; leave one out")
    if test is not None and (holdout or time is not None):
        flag = "--holdout" if holdout else "--time"
        raise ValueError(f"--test gives the rows to score on, so {flag} has none to choose")
    if time is not None and holdout == 0:
        raise ValueError("--time chooses the rows to score on, but --holdout 0 skips the score")
    return 0 if test is not None else _HELD_OUT_SHARE if holdout is None else holdout


def _candidates(activation: str | None, sizes: str | None, **numbers: str | None) -> dict[str, Any]:
    given: dict[str, Any] = {}
    if activation is not None:
        names = options.parse_activations(activation)
        given["activation"] = list(fastelm.activations()) if names == "all" else names
    if sizes is not None:
        given["n_hidden"] = options.parse_sizes(sizes)
    for name, text in numbers.items():
        if text is not None:
            flag = f"--{name.replace('_', '-')}"
            given[name] = [options.parse_number(part, flag) for part in options.split_list(text)]
    return given


def _check_inputs(out: Path, data: str, test: str | None) -> None:
    from fastelm._tools.cli.data import files_of

    training, tested = files_of(data), [] if test is None else files_of(test)
    refuse_overwriting([out], [*training, *tested])
    if test == data or any(map(Path.samefile, training, tested)):
        raise ValueError(f"--test {test} is the training data; leave it out to hold some rows out")


def _check_destination(out: Path, force: bool) -> None:
    """Find out before the work, not after it, that the model cannot be saved."""
    from fastelm._model.storage import is_model_file

    if out.is_dir():
        raise ValueError(f"--out {out} is a folder; give a file's name, as in {out / 'model.elm'}")
    there = out.resolve()  # through any folder that is yet to be made, as in new/../notes.txt
    opened = is_stream(out)
    if there.is_file() and there.stat().st_size and not (force or opened or is_model_file(there)):
        raise ValueError(
            f"--out {out} exists and is not a fastelm model; choose another name, or add --force "
            "to replace it"
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    if not (os.access(out.parent, os.W_OK) or opened):
        raise ValueError(f"--out {out}: that folder cannot be written to; choose another")
