"""What `fastelm sweep` prints of a result."""

import json
import math
from collections.abc import Iterator

import numpy as np

from fastelm._runtime.text import aligned, terminal_text
from fastelm._selection.synonyms import synonyms
from fastelm._sweep import SweepResult
from fastelm._sweep.standings import beats_a_constant, constant_score, leaderboard
from fastelm._tools.cli.terminal import say

# Past this share of one class, a model may rank the rows well and still never predict another.
_UNBALANCED = 2 / 3
# With fewer training rows than this for each neuron, a fit without a penalty follows the noise.
_ROWS_PER_NEURON = 10


def show(name: str, result: SweepResult, y: np.ndarray, as_json: bool) -> None:
    print((_as_json if as_json else _as_table)(name, result), flush=True)
    for advice in _advice(result, y):
        say(f"{name}: {advice}")


def _as_json(name: str, result: SweepResult) -> str:
    best, top = result.best, leaderboard(result).iloc[0]
    others = {metric: _finite(top[metric]) for metric in result.other_scores}
    return json.dumps(
        {
            "dataset": name,
            "n_rows": result.n_rows,
            "n_features": result.n_features,
            "activation": best.activation,
            "n_hidden": best.n_hidden,
            "alpha": best.alpha,
            "score": _finite(best.score),
            "expected_score": _finite(result.expected_score),
            "scoring": result.scoring,
            "scores": {result.scoring: _finite(best.score), **others},
            "constant_score": _finite(constant_score(result)),
            "task": result.task,
            "seed": result.settings["random_state"],
            "failures": result.failures,
        }
    )


def _as_table(name: str, result: SweepResult) -> str:
    """Rank the activations by their best setting. Names that are one function share a rank."""
    names, penalties = synonyms(result.activations), len(result.alphas) > 1
    header = ["rank", "activation", "width", *["alpha"] * penalties, result.scoring, "std"]
    rows = [[*header, *result.other_scores]]
    for rank, (first, row) in enumerate(leaderboard(result).iterrows(), 1):
        cells = [str(row["n_hidden"]), *[f"{row['alpha']:g}"] * penalties]
        cells += [_number(row[column], result.scoring) for column in ("score", "std")]
        cells += [_number(row[metric], metric) for metric in result.other_scores]
        rows += [[str(rank), label, *cells] for label in names[first]]
    blanks = [""] * (1 + penalties), [""] * len(result.metrics)
    rows += [["", label, *blanks[0], "failed", *blanks[1]] for label in result.failures]

    lines = [line.rstrip() for line in aligned(rows, left=[1])]
    n_repeats, n_folds = result.scores.shape[-2:]
    grid = f"{len(result.n_hidden)} widths" + f" x {len(result.alphas)} penalties" * penalties
    title = (
        f"{terminal_text(name)}: best of {grid}, over {n_repeats} x {n_folds} folds "
        f"({result.scores.size:,} fits, seed {result.settings['random_state']})"
    )
    expected = (
        f"Expected {result.scoring} of the winner on new rows: "
        f"{_number(result.expected_score, result.scoring)}. The table's scores are each the best "
        "of many."
    )
    caution = "Gaps well under the std may be chance."
    return "\n".join(["", title, "", *lines, "", expected, caution])


def _advice(result: SweepResult, y: np.ndarray) -> Iterator[str]:
    """What is wrong with the best model, and the flag that may mend it."""
    if result.n_copies:
        yield f"kept {result.n_copies:,} repeated or nearly repeated rows with their originals"
    useless = beats_a_constant(result) is False
    if useless:
        best, constant = (
            _number(score, result.scoring) for score in (result.best.score, constant_score(result))
        )
        if result.scoring == "accuracy" and constant_score(result) > _UNBALANCED:
            yield (
                f"one class has {constant} of the rows, so an accuracy of {best} cannot tell a "
                "useful model from a constant; rank by --scoring roc_auc or balanced_accuracy"
            )
            return
        yield (
            f"the best, {best}, is no better than a constant, {constant}, within the noise of the "
            "folds"
        )
    if result.task == "regression" and not result.settings["fit_intercept"]:
        far_from_zero = (np.abs(y.mean(axis=0)) > y.std(axis=0)).any()
        if far_from_zero or useless:
            why = "the target is far from zero, and " if far_from_zero else ""
            yield f"{why}these models have no intercept; leave out --no-intercept"
    all_wide = _ROWS_PER_NEURON * result.n_hidden[0] > result.n_train
    if useless and all_wide and not result.alphas.any():
        yield "without a penalty, wide models fit the noise; add --alpha 0.01,1,100"


def _number(score: float, metric: str) -> str:
    return f"{score:.2%}" if "accuracy" in metric else f"{score:.4g}"


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
