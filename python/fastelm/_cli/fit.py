"""`fastelm fit`."""

from __future__ import annotations

import json
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastelm
from fastelm._cli import options
from fastelm._cli.terminal import say
from fastelm._runtime.text import terminal_text

if TYPE_CHECKING:
    from fastelm._files import Examples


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
    scale: options.ScaleOption = options.Scale.standard,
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
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    date_order: options.DateOrderOption = None,
) -> None:
    """Tune a model, score it on held-out rows, and save it.

    Settings that you leave open are tuned by cross-validation. One activation and one width fit
    that model with no search. The saved model is trained on every row.

    \b
    Examples:
      fastelm fit plants.csv --target species --out plants.elm
      fastelm fit houses.xlsx --target price --task regression --drop id --out houses.elm
      fastelm fit iris --activation mish --sizes 200 --out iris.elm
    """
    candidates = _candidates(
        activation, sizes, alpha=alpha, weight_scale=weight_scale, dropout=dropout
    )
    _check_destination(out, Path(data))
    import numpy as np

    from fastelm._cli.data import read_examples
    from fastelm._cli.holdout import fit_rows, held_out_score
    from fastelm._files import ReadOptions
    from fastelm._model.targets import encode_targets
    from fastelm._selection.formulas import Tested
    from fastelm._selection.metrics import Metric

    reading = ReadOptions(separator, decimal, header, encoding, sheet, date_order)
    columns = {"target": target, "drop": drop, "categorical": categorical, "groups": groups}
    examples = read_examples(data, reading, **columns, task=task.value)
    classify = _task_of(examples) == "classification"
    metric = Metric.of(
        scoring, encode_targets(examples.y, "classification" if classify else "regression")
    )
    n_rows = len(examples.y)
    metric.check_defined(Tested(np.arange(n_rows), np.array([n_rows])), calibrated=True)

    common: dict[str, Any] = {"scale": scale.argument, "random_state": seed, "n_threads": threads}
    single = all(len(values) == 1 for values in candidates.values())
    if single and {"activation", "n_hidden"} <= candidates.keys():
        kind = fastelm.ELMClassifier if classify else fastelm.ELMRegressor
        model = kind(**{name: values[0] for name, values in candidates.items()}, **common)
    else:
        kind = fastelm.ELMClassifierCV if classify else fastelm.ELMRegressorCV
        model = kind(**candidates, **common, scoring=scoring, cv=folds)

    score, n_test = held_out_score(model, examples, metric, holdout, seed)
    say(f"Fitting on all {len(examples.y)} rows")
    fit_rows(model, examples, slice(None))
    model.columns_ = examples.record
    fastelm.save(model, out)

    chosen = _settings(model)
    if as_json:
        facts = {"model": str(out), "n_rows": len(examples.y), "n_features": examples.X.shape[1]}
        print(
            json.dumps(facts | chosen | {"scoring": metric.name, "score": score, "n_test": n_test})
        )
        return
    shown = (f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in chosen.items())
    print(f"Model: {', '.join(shown)}")
    if score is not None:
        print(f"Held-out {metric.name}: {score:.4f} on {n_test} rows")
    print(f"Saved {terminal_text(out)}")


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


def _check_destination(out: Path, data: Path) -> None:
    """Find out before the work, not after it, that the model cannot be saved."""
    if out.is_dir():
        raise ValueError(f"--out {out} is a folder; give a file's name, as in {out / 'model.elm'}")
    if out.exists() and data.exists() and out.samefile(data):
        raise ValueError(f"--out {out} is the data file; give the model a name of its own")
    out.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(out.parent, os.W_OK):
        raise ValueError(f"--out {out}: that folder cannot be written to; choose another")


def _task_of(examples: Examples) -> str:
    from fastelm._model.targets import are_whole_numbers, infer_task

    if examples.task != "auto":
        return examples.task
    task = infer_task(examples.y)
    if task == "regression" and are_whole_numbers(examples.y):
        warnings.warn(
            "the target has over 20 whole numbers and is taken for a quantity; "
            "if they are classes, add --task classification",
            stacklevel=2,
        )
    return task


def _settings(model: Any) -> dict[str, Any]:
    chosen = model.get_params() | getattr(model, "best_params_", {})
    scale = chosen["weight_scale"]
    return {
        "activation": str(chosen["activation"]),
        "n_hidden": int(chosen["n_hidden"]),
        "weight_scale": scale if isinstance(scale, str) else float(scale),
        "alpha": float(model.alpha_),
        "dropout": float(chosen["dropout"]),
    }
