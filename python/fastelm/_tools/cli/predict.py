"""`fastelm predict`."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import fastelm
from fastelm._runtime.output import refuse_overwriting, whole_file
from fastelm._runtime.text import csv_text
from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say

if TYPE_CHECKING:
    from fastelm._model.fitted import Model
    from fastelm._tables import Table

_NOT_TEXT = (".xlsx", ".xls", ".parquet", ".gz", ".bz2", ".xz", ".zip")
_SLICE_CELLS = 2**22  # of the matrix and the outputs that are held at one time
_CELLS_PER_OUTPUT = 8  # it is held as a number, as a Python object and as text

_Columns = list[tuple[str, Iterable[object]]]  # the name and the cells of each


def predict(
    model: options.SavedModel,
    data: options.Data,
    probabilities: Annotated[
        bool, Option("--probabilities", "--proba", help="Add a column for each class.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(metavar="COVERAGE", help="Add the ends of an interval, such as 0.9 for 90%."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each column's part in the prediction.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN,...", help="Columns of DATA to copy, such as an id."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    threads: options.Threads = None,
    *,
    file: options.FileOptions,
) -> None:
    """Predict each row of a table, as CSV.

    Columns are matched by name, in any order, with or without the target.

    \b
    Examples:
      fastelm predict plants.elm new.csv > predictions.csv
      fastelm predict plants.elm new.xlsx --probabilities --keep id --out predictions.csv
      fastelm predict houses.elm new.csv --interval 0.9 --explain
    """
    from fastelm._model.storage import load_model
    from fastelm._tools.cli.data import files_of, open_batches

    # Appended to their own input with >>, the predictions would be read back as rows.
    refuse_overwriting([out or "/dev/stdout"], [model, *files_of(data)])
    if out and out.suffix.lower() in _NOT_TEXT:
        raise ValueError(
            f"predictions are written as CSV, not {out.suffix}; use --out {out.with_suffix('.csv')}"
        )
    fitted = load_model(model)
    if probabilities and not fitted.meaning.classifies:
        raise ValueError(f"{model} is a regression model, so it has no --probabilities")
    extras = _extras(model, interval, explain, threads)
    reading, report = file.for_reader(threads), _Report(warnings.showwarning)

    def texts() -> Iterator[str]:
        for table in _slices(open_batches(data, reading, fitted.encoding), fitted, explain):
            outputs = _outputs(fitted, table, keep or [], probabilities, threads)
            outputs += extras(replace(table, quiet=True, notes=[]))  # its faults have been told
            yield _as_csv(outputs, with_header=not report.n_rows)
            report.add(table)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning, append=True)
        warnings.showwarning = report.warn
        _write(texts(), out)
    report.show()


def _as_csv(columns: _Columns, with_header: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if with_header:
        writer.writerow(_cell(name) for name, _ in columns)
    writer.writerows(zip(*(cells for _, cells in columns), strict=True))
    return text.getvalue()


def _write(texts: Iterable[str], out: Path | None) -> None:
    if out:
        with whole_file(out) as file:
            return file.writelines(text.encode() for text in texts)
    for text in texts:
        try:
            print(text, end="", flush=True)
        except OSError as error:
            raise OSError(error.errno, error.strerror, "standard output") from None


def _slices(batches: Iterable[Table], model: Model, explain: bool) -> Iterator[Table]:
    """Cut the batches short, since a narrow table can make a wide matrix."""
    n_outputs = len(model.readout.intercept) * (1 + explain * len(model.encoding.inputs))
    row_cells = model.encoding.row_cells + _CELLS_PER_OUTPUT * n_outputs
    n_rows = max(1, _SLICE_CELLS // row_cells)
    for batch in batches:
        if len(batch) <= n_rows or (batch.sparse is not None and not explain):
            yield batch
        else:
            for start in range(0, len(batch), n_rows):
                yield replace(batch[start : start + n_rows], notes=batch.notes)


class _Report:
    """What was read. Each batch of a long file raises the same messages, which are given once."""

    def __init__(self, show_warning: Callable[..., None]) -> None:
        self.n_rows = 0
        self._show_warning = show_warning
        self._warned: Counter[tuple[object, ...]] = Counter()
        self._notes: dict[str, tuple[str, int, int]] = {}  # a note, and the rows that it is about

    def warn(self, message: Warning | str, *where: object, **more: object) -> None:
        kind = (*where[:3], *re.findall(r"'.*?'", str(message))[:1])  # its origin and its column
        self._warned[kind] += 1
        if self._warned[kind] == 1:
            self._show_warning(message, *where, **more)

    def add(self, table: Table) -> None:
        first, self.n_rows, self._last = self.n_rows + 1, self.n_rows + len(table), table
        for note in table.notes:
            self._notes.setdefault(re.sub(r" [\d,]+ .*", "", note), (note, first, self.n_rows))
        table.notes.clear()

    def show(self) -> None:
        from fastelm._tables.messages import count

        say(f"{self._last.source}: {count(self.n_rows, 'row')} ({self._last.format})")
        for note, first, last in self._notes.values():
            partial = (
                note.startswith(("filled", "flagged", "pooled")) and last - first + 1 < self.n_rows
            )
            say(f"  {note}" + f", in rows {first:,} to {last:,} alone" * partial)
        for note in self._last.notes:
            say(f"  {note}")
        if n_repeats := self._warned.total() - len(self._warned):
            say(f"  later rows drew {count(n_repeats, 'more warning')} like those above")


def _outputs(
    model: Model, table: Table, keep: list[str], probabilities: bool, threads: int | None
) -> _Columns:
    from fastelm._tables.messages import naming

    with naming(table.source):
        kept = [(table.names[j], map(_cell, table.cells(j))) for j in table.find(keep, "--keep")]
        X = model.encoding.apply(table)
    predicted = model.predict(X, threads).reshape(len(table), -1).T.tolist()
    targets = model.encoding.targets
    if len(targets) != len(predicted):
        targets = [str(position) for position in range(1, len(predicted) + 1)]
    names = ["prediction"] if len(predicted) == 1 else [f"prediction_{name}" for name in targets]
    if model.meaning.classes is not None:
        safe = {label: _cell(label) for label in model.meaning.classes.tolist()}
        predicted = [[safe[label] for label in labels] for labels in predicted]
        targets = list(safe)
    if probabilities:
        names += [f"probability_{label}" for label in targets]
        predicted += model.probabilities(X, threads).T.tolist()
    return [*kept, *zip(names, predicted, strict=True)]


def _extras(
    path: Path, coverage: float | None, explain: bool, threads: int | None
) -> Callable[[Table], _Columns]:
    """What --interval and --explain add. They take the whole estimator, which is slower to load."""
    if coverage is None and not explain:
        return lambda table: []
    estimator = fastelm.load(path).set_params(n_threads=threads)
    lacks = f"{path} holds a model of the kind {type(estimator).__name__}, which has no"
    if coverage is not None and not hasattr(estimator, "predict_interval"):
        raise ValueError(f"{lacks} --interval; only AutoELM for a numeric target has one")
    if explain and not hasattr(estimator, "explain"):
        raise ValueError(f"{lacks} --explain; fit without the plain ELM's settings to get AutoELM")
    if coverage is not None and not 0 < coverage < 1:
        raise ValueError(f"--interval must lie between 0 and 1, such as 0.9, not {coverage:g}")

    def columns(table: Table) -> _Columns:
        added: _Columns = []
        if coverage is not None:
            ends = estimator.predict_interval(table, coverage).T.tolist()
            added += zip(["lower", "upper"], ends, strict=True)
        if explain:
            added += [
                (f"part_{name}", parts.tolist()) for name, parts in estimator.explain(table).items()
            ]
        return added

    return columns


def _cell(value: object) -> object:
    return csv_text(value) if isinstance(value, str) else value
