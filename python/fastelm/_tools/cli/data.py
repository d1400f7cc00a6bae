"""The DATA argument: open it, and say what was understood of it."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from fastelm._model.targets import infer_task
from fastelm._selection.metrics import task_for
from fastelm._tables import Encoding, Table
from fastelm._tables.messages import count, listing, quote
from fastelm._tools.cli.options import ColumnOptions
from fastelm._tools.cli.terminal import say
from fastelm._tools.files import Examples, ReadOptions, learn_columns, read_batches, read_table
from fastelm._tools.files.parquet import files_in

_TARGET_NAMES = {"class", "label", "target"}


def open_table(data: str, options: ReadOptions, known: Encoding | None = None) -> Table:
    """Read a file or a folder of Parquet or, if there is none of that name, a named dataset.

    With `known`, the columns of a model, it is read as rows to predict are.
    """
    path = Path(data).expanduser()
    return read_table(path, options, known) if _files_at(path) else _dataset(data, options)


def open_batches(data: str, options: ReadOptions, known: Encoding) -> Iterable[Table]:
    """Read rows to predict, some at a time."""
    path = Path(data).expanduser()
    return read_batches(path, options, known) if _files_at(path) else [_dataset(data, options)]


def files_of(data: str) -> list[Path]:
    """Return the user's files that DATA stands for, if any, so that no output replaces one."""
    if files := _files_at(Path(data).expanduser()):
        return files
    from fastelm._tools.datasets import local_file

    return [found] if (found := local_file(data)) else []


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        return [path / part for part in files_in(path)[0]]
    return [path] if path.exists() else []


def _dataset(data: str, options: ReadOptions) -> Table:
    from fastelm._tools.datasets import DATASETS, dataset_table, is_dataset

    if is_dataset(data):
        table = dataset_table(data)
        return table if options.missing is None else replace(table, missing=options.missing)
    path = Path(data).expanduser()
    if path.is_dir():
        raise ValueError(f"{data} is a folder without Parquet files; give a file in it")
    beside = [str(path.with_name(other.name)) for other in path.parent.glob("*")]
    close = difflib.get_close_matches(str(path), [*DATASETS, *beside], 1, cutoff=0.75)
    hint = f"did you mean {close[0]}?" if close else "`fastelm info` lists the named datasets"
    raise ValueError(f"{data}: no such file or dataset; {hint}")


def read_examples(
    data: str,
    options: ReadOptions,
    columns: ColumnOptions,
    metrics: Sequence[str | None],
    time: str | None = None,
) -> Examples:
    """Return the training rows of DATA, after printing what they are."""
    task = task_for(columns.task, metrics)
    table, chosen = open_table(data, options), asdict(columns)
    try:
        examples = learn_columns(table, **chosen | {"task": task}, time=time)
    except ValueError as error:
        if task == columns.task:
            raise
        # This raises any fault that the table has whatever the metric.
        learn_columns(replace(table, quiet=True), **chosen, time=time)
        raise ValueError(f"--scoring asks for {task}, which does not suit {error}") from None
    y, encoding = examples.y, examples.encoding
    task = infer_task(y) if examples.task == "auto" else examples.task

    n_features, n_columns = examples.X.shape[1], len(encoding.features)
    origin = "" if n_features == n_columns else f" from {count(n_columns, 'column')}"
    layout = table.format if table.has_header else f"{table.format}, no header"
    say(f"{table.source}: {len(y)} rows, {n_features} features{origin} ({layout})")
    target = listing(encoding.targets)
    if task == "classification":
        sizes = list(zip(*np.unique(y, return_counts=True), strict=True))
        classes = listing(sizes, 20, lambda item: f"{item[0]} ({item[1]})")
        say(f"  target {target}: classification, {len(sizes)} classes: {classes}")
    else:
        say(f"  target {target}: regression, from {y.min():g} to {y.max():g}")
    for note in table.notes:
        say(f"  {note}")

    if len(np.unique(y)) == 1:
        raise ValueError(
            f"{table.source}: the target {target} is {quote(y.flat[0])} in every row; "
            "choose another column with --target"
        )
    labels = [f.name for f in encoding.features if f.name.lower() in _TARGET_NAMES]
    if labels and not columns.target and encoding.targets[0].lower() not in _TARGET_NAMES:
        table.warn(f"the target is the last column; if it is {quote(labels[0])}, use --target")
    return examples
