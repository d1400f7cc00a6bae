"""`fastelm fit`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

import fastelm
from fastelm._runtime.output import is_stream, refuse_overwriting
from fastelm._tools.cli import options
from fastelm._tools.cli.fit_options import HoldOutOptions, ModelOptions, ScoreOptions


def fit(
    data: options.Data,
    out: Annotated[Path, Option(metavar="MODEL", help="The file to save the model in.")],
    *,
    columns: options.ColumnOptions,
    model: ModelOptions,
    score: ScoreOptions,
    hold_out: HoldOutOptions,
    seed: Annotated[int, Option(min=0, metavar="S", help="Fixes weights and splits.")] = 0,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
    force: Annotated[
        bool, Option("--force", "--overwrite", help="Replace a file that is not a model.")
    ] = False,
    keep_rows: options.KeepRows = False,
    file: options.FileOptions,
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
    _check_inputs(out, data, hold_out.test)
    _check_destination(out, force)
    from fastelm._tools.cli import choices, summary, training, trial

    reading = file.for_reader(threads)
    examples, targets = trial.training_examples(data, reading, columns, score.scoring, hold_out)
    metrics = choices.metrics_of(score, examples, targets)
    estimator = choices.estimator_of(model, score, examples, metrics[0], seed, threads)
    scored_on = trial.trial_of(hold_out, examples, targets, reading, seed)
    fitted = training.fit_and_score(estimator, examples, scored_on, metrics)
    fastelm.save(fitted.estimator, out, keep_rows=keep_rows)
    summary.show_fit(fitted, examples, metrics[0], str(out), as_json)


def _check_inputs(out: Path, data: str, test: str | None) -> None:
    from fastelm._tools.cli.data import files_of

    training, tested = files_of(data), [] if test is None else files_of(test)
    refuse_overwriting([out], [*training, *tested])
    if test == data or _identities(training) & _identities(tested):
        raise ValueError(f"--test {test} is the training data; leave it out to hold some rows out")


def _identities(files: list[Path]) -> set[tuple[int, int]]:
    """What stays the same through any path or link to each file."""
    return {(about.st_dev, about.st_ino) for about in map(Path.stat, files)}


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
