"""`fastelm predict`."""

import csv
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import fastelm
from fastelm._cli import options
from fastelm._cli.terminal import say
from fastelm._runtime.text import spreadsheet_text, terminal_text


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved model.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file or a dataset's name.")],
    probabilities: Annotated[
        bool,
        typer.Option("--probabilities", "--proba", help="Add a column for each class."),
    ] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN,...", help="Columns of DATA to copy, such as an id."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    threads: options.Threads = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Predict each row of a table, as CSV.

    Columns are matched by name, in any order, with or without the target.

    \b
    Examples:
      fastelm predict plants.elm new.csv > predictions.csv
      fastelm predict plants.elm new.xlsx --probabilities --keep id --out predictions.csv
    """
    from fastelm._cli.data import open_table, show_notes
    from fastelm._files import ReadOptions
    from fastelm._tables.messages import count, naming

    if out and out.exists() and any(p.exists() and out.samefile(p) for p in (model, Path(data))):
        raise ValueError(f"--out {out} would overwrite an input; choose another name")
    estimator = fastelm.load(model)
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{model} holds a {type(estimator).__name__}, which does not predict")
    if probabilities and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"{model} is a regression model, so it has no --probabilities")
    with naming(str(model)):
        columns = _encoding_of(estimator)
    estimator = getattr(estimator, "best_estimator_", estimator).set_params(n_threads=threads)

    reading = ReadOptions(separator, decimal, header, encoding, sheet, date_order)
    known = [feature.name for feature in columns.features] if columns.header else []
    table = open_table(data, reading, known)
    with naming(table.source):
        kept = [(table.names[j], table.cells(j)) for j in table.find(keep or [], "--keep")]
        X = columns.apply(table)
    say(f"{table.source}: {count(table.n_rows, 'row')} ({table.format})")
    show_notes(table)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # matched above
        outputs = [*kept, *_outputs(estimator, X, columns.targets, probabilities)]
    with out.open("w", encoding="utf-8", newline="") if out else nullcontext(sys.stdout) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(_cell(name) for name, _ in outputs)
        writer.writerows(zip(*(map(_cell, values) for _, values in outputs), strict=True))
        stream.flush()


def _encoding_of(estimator: Any) -> Any:
    from fastelm._tables import Encoding

    if not hasattr(estimator, "columns_"):
        return Encoding.of_numbers(
            getattr(estimator, "feature_names_in_", estimator.n_features_in_)
        )
    encoding = Encoding.from_record(estimator.columns_)
    if encoding.n_outputs != estimator.n_features_in_:
        raise ValueError("the record of its columns is damaged; fit the model again")
    return encoding


def _outputs(
    estimator: Any, X: Any, targets: list[str], probabilities: bool
) -> list[tuple[str, list[Any]]]:
    predicted = estimator.predict(X).reshape(X.shape[0], -1).T.tolist()
    if len(targets) != len(predicted):
        targets = [str(position) for position in range(1, len(predicted) + 1)]
    names = ["prediction"] if len(predicted) == 1 else [f"prediction_{name}" for name in targets]
    if probabilities:
        names += [f"probability_{label}" for label in estimator.classes_]
        predicted += estimator.predict_proba(X).T.tolist()
    return list(zip(names, predicted, strict=True))


def _cell(value: Any) -> Any:
    """The output is as likely to be opened in a spreadsheet as to be read in a terminal."""
    return spreadsheet_text(terminal_text(value)) if isinstance(value, str) else value
