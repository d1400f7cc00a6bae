"""`fastelm fit`."""

from __future__ import annotations

import json
import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastelm
from fastelm._cli import options
from fastelm._cli.terminal import say
from fastelm._runtime.output import is_stream, refuse_overwriting
from fastelm._runtime.text import terminal_text

if TYPE_CHECKING:
    from fastelm._cli.holdout import HeldOut
    from fastelm._files import Examples
    from fastelm._model.targets import Targets
    from fastelm._selection.metrics import Metric

# These count every class alike, which a model that follows the classes' sizes does not aim at.
_WANT_BALANCE = ("balanced_accuracy", "recall_macro")


def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A file or a dataset's name.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The file to save the model in.")],
    target: options.Target = None,
    drop: options.Drop = None,
    categorical: options.Categorical = None,
    groups: options.Groups = None,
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
    class_weight: Annotated[
        str | None, typer.Option(metavar="balanced|LABEL=W,...", help="Weights for the classes.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The positive one of two classes.")
    ] = None,
    scoring: options.Scoring = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="K", help="Folds for the tuning.")
    ] = None,
    holdout: Annotated[
        float,
        typer.Option(min=0, max=0.9, metavar="SHARE", help="Rows kept for the score; 0 skips it."),
    ] = 0.2,
    seed: Annotated[int, typer.Option(min=0, metavar="S", help="Fixes weights and splits.")] = 0,
    threads: options.Threads = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON.")] = False,
    force: Annotated[
        bool, typer.Option("--force", "--overwrite", help="Replace a file that is not a model.")
    ] = False,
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
    cross-validation. The saved model is trained on every row.

    \b
    Examples:
      fastelm fit plants.csv --target species --out plants.elm
      fastelm fit houses.xlsx --target price --task regression --drop id --out houses.elm
      fastelm fit iris --activation mish --sizes 200 --out iris.elm
    """
    candidates = _candidates(
        activation, sizes, alpha=alpha, weight_scale=weight_scale, dropout=dropout
    )
    plain = bool(candidates or scale or folds)
    if plain and effort is not None:
        raise ValueError("--effort is for AutoELM; leave out either it or the plain ELM's settings")
    _check_destination(out, data, force)
    from fastelm._cli import describe
    from fastelm._cli.data import read_examples
    from fastelm._cli.holdout import assess, fit_rows
    from fastelm._files import ReadOptions
    from fastelm._model.targets import encode_targets

    reading = ReadOptions(
        separator, decimal, header, encoding, sheet, date_order, missing, threads=threads
    )
    columns = {"target": target, "drop": drop, "categorical": categorical, "groups": groups}
    examples = read_examples(data, reading, weighted=True, **columns, task=task.value)
    targets = encode_targets(examples.y, _task_of(examples))
    classes, place = targets.classes, _positive_place(targets, positive)
    metrics = _metrics(scoring, targets, place)

    common: dict[str, Any] = {"random_state": seed, "n_threads": threads}
    if classes is not None:
        common["class_weight"] = _class_weight(class_weight, classes, metrics[0].name)
    elif class_weight is not None:
        raise ValueError(
            "--class-weight is for classes; add --task classification, or leave it out"
        )
    if plain:
        common["scale"] = (scale or options.Scale.standard).argument
        tuned_by = scoring if positive is None or scoring is None else metrics[0]
        estimator = _plain_elm(classes is not None, candidates, common, tuned_by, folds)
    else:
        kind = fastelm.AutoELMRegressor if classes is None else fastelm.AutoELMClassifier
        estimator = kind(effort=1.0 if effort is None else effort, **common)

    held = assess(estimator, examples, metrics, holdout, seed) if holdout else None
    say(f"Fitting on all {len(examples.y)} rows")
    fit_rows(estimator, examples, slice(None))
    if hasattr(estimator, "scoring"):
        estimator.set_params(scoring=scoring)  # a name can be saved, and a Metric cannot
    estimator.columns_ = examples.record
    fastelm.save(estimator, out)

    shares = getattr(estimator, "feature_importances_", held.reliance if held else None)
    leading = {} if shares is None else describe.leading_features(examples.encoding.inputs, shares)
    label = None if classes is None or place is None else str(classes[place])
    score = held.scores["model"][metrics[0].name] if held else None
    _warn_if_useless(held, metrics[0].name)
    # If the model itself went to standard output, these lines would damage it.
    file = sys.stderr if str(out) in ("/dev/stdout", "/dev/fd/1") else sys.stdout
    if as_json:
        facts = {"model": str(out), "n_rows": len(examples.y), "n_features": examples.X.shape[1]}
        facts |= describe.settings_of(estimator) | {"scoring": metrics[0].name, "score": score}
        facts |= {"n_test": held.n_rows if held else 0, "estimator": type(estimator).__name__}
        facts |= {"scores": held.scores if held else None, "positive": label}
        confusion = None if not held or held.confusion is None else held.confusion.tolist()
        print(json.dumps(facts | {"confusion": confusion, "leading_features": leading}), file=file)
        return
    lines = [f"Model: {describe.model_line(estimator)}"]
    lines += [] if label is None else [f"Positive class: {terminal_text(label)}"]
    lines += describe.held_out_lines(held, classes) if held else []
    lines += [f"Leading features: {describe.shares_text(leading)}"] if leading else []
    print(*lines, f"Saved {terminal_text(out)}", sep="\n", file=file)


def _plain_elm(
    classifies: bool, candidates: dict[str, Any], common: dict[str, Any], scoring: Any, folds: Any
) -> Any:
    single = all(len(values) == 1 for values in candidates.values())
    if single and {"activation", "n_hidden"} <= candidates.keys():
        kind = fastelm.ELMClassifier if classifies else fastelm.ELMRegressor
        return kind(**{name: values[0] for name, values in candidates.items()}, **common)
    search = fastelm.ELMClassifierCV if classifies else fastelm.ELMRegressorCV
    return search(**candidates, **common, scoring=scoring, cv=folds)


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


def _check_destination(out: Path, data: str, force: bool) -> None:
    """Find out before the work, not after it, that the model cannot be saved."""
    from fastelm._cli.data import files_of
    from fastelm._model.storage import is_model_file

    if out.is_dir():
        raise ValueError(f"--out {out} is a folder; give a file's name, as in {out / 'model.elm'}")
    refuse_overwriting([out], files_of(data))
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


def _task_of(examples: Examples) -> str:
    from fastelm._model.targets import are_whole_numbers, infer_task

    if examples.task != "auto":
        return examples.task
    task = infer_task(examples.y)
    if task == "regression" and are_whole_numbers(examples.y):
        warnings.warn(
            "the target is taken for a quantity, as its whole numbers are many or seldom repeat; "
            "if they are classes, add --task classification",
            stacklevel=2,
        )
    return task


def _class_place(classes: Any, label: str, flag: str) -> int:
    from fastelm._tables.categories import Matcher
    from fastelm._tables.messages import listing, quote

    names = [str(each) for each in classes]
    if (place := Matcher(names).code(label, ())) < 0:
        raise ValueError(f"{flag} {quote(label)} is not a class; they are {listing(names, 20)}")
    return place


def _positive_place(targets: Targets, label: str | None) -> int | None:
    from fastelm._selection.metrics import positive_class

    if (classes := targets.classes) is not None and len(classes) == 2:
        return (
            positive_class(targets) if label is None else _class_place(classes, label, "--positive")
        )
    if label is not None:
        raise ValueError("--positive is for a target of two classes; leave it out")
    return None


def _class_weight(text: str | None, classes: Any, scoring: str) -> Any:
    if text is None and scoring in _WANT_BALANCE:
        say(f"Weighing the classes equally, as {scoring} does")
        return "balanced"
    if text is None or text.lower() in ("none", "balanced"):
        return "balanced" if text and text.lower() == "balanced" else None
    weights = {}
    for label, _, weight in (part.rpartition("=") for part in options.split_list(text)):
        if not label:
            raise ValueError("--class-weight takes balanced, none, or weights such as yes=5,no=1")
        factor = options.parse_number(weight, "--class-weight")
        weights[classes.tolist()[_class_place(classes, label, "--class-weight")]] = factor
    return weights


def _metrics(scoring: str | None, targets: Targets, positive: int | None) -> list[Metric]:
    """The metric that was asked for, checked before any work, and then the usual others."""
    import numpy as np

    from fastelm._selection.formulas import Tested
    from fastelm._selection.metrics import Metric

    first, n_rows = Metric.of(scoring, targets, positive), len(targets.values)
    with warnings.catch_warnings(action="ignore"):
        first.check_defined(Tested(np.arange(n_rows), np.array([n_rows])), calibrated=True)
    others = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    if targets.classes is not None:
        by_count = ["balanced_accuracy", "roc_auc_ovr"] if positive is None else ["f1", "roc_auc"]
        others = ["accuracy", *by_count, "neg_log_loss"]
    return [first, *(Metric.of(name, targets, positive) for name in others if name != first.name)]


def _warn_if_useless(held: HeldOut | None, metric: str) -> None:
    score, constant = (held.scores[who][metric] if held else None for who in ("model", "constant"))
    if score is not None and constant is not None and score <= constant:
        warnings.warn(f"by held-out {metric}, the model is no better than a constant", stacklevel=2)
