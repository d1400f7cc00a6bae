"""What `fastelm sweep` prints of a result."""

import json
import math
from collections.abc import Iterator

import numpy as np

from fastelm._runtime.text import aligned, terminal_text
from fastelm._sweep import SweepResult
from fastelm._sweep.grid import AXIS_NOUNS, AXIS_PLURALS, Grid
from fastelm._sweep.result import grid_of
from fastelm._sweep.standings import Standing, constant_score
from fastelm._tools.cli.terminal import say
from fastelm._tools.report import gaps
from fastelm._tools.report.conclusion import conclusion
from fastelm._tools.report.findings import Findings

# Past this share of one class, a model may rank the rows well and still never predict another.
_UNBALANCED = 2 / 3
# With fewer training rows than this for each neuron, a fit without a penalty follows the noise.
_ROWS_PER_NEURON = 10


def show(name: str, result: SweepResult, y: np.ndarray, as_json: bool) -> None:
    findings = Findings({name: result})
    print(_as_json(name, findings) if as_json else _as_table(findings), flush=True)
    for advice in _advice(result, y, useless=bool(findings.idle)):
        say(f"{name}: {advice}")


def _as_json(name: str, findings: Findings) -> str:
    [result], [board] = findings.study.values(), findings.boards.values()
    best, top, standings = result.best, board.iloc[0], findings.standings.iloc[:, 0]
    others = {metric: _finite(top[metric]) for metric in result.other_scores}
    return json.dumps(
        {
            "dataset": name,
            "n_rows": result.n_rows,
            "n_features": result.n_features,
            "activation": best.activation,
            **{axis: getattr(best, axis) for axis in Grid._fields},
            "score": _finite(best.score),
            "expected_score": _finite(result.expected_score),
            "train_score": _finite(top["train_score"]),
            "scoring": result.scoring,
            "scores": {result.scoring: _finite(best.score), **others},
            "constant_score": _finite(constant_score(result)),
            "standings": {
                label: standings[first].value for label, first in findings.first_name.items()
            },
            "task": result.task,
            "seed": result.settings["random_state"],
            "failures": result.failures,
            "failed_scales": [
                {"activation": label, "weight_scale": scale, "reason": reason}
                for (label, scale), reason in result.failed_scales.items()
            ],
        }
    )


def _as_table(findings: Findings) -> str:
    """Rank the activations by their best setting. Names that are one function share a rank."""
    [(name, result)], [board] = findings.study.items(), findings.boards.values()
    metric, axes = result.scoring, grid_of(result).axes
    # Each column of scores: its heading, its name in the board, and its metric.
    scores = [(metric, "score", metric), ("std", "std", metric)]
    scores += [("training", "train_score", metric)] * findings.has_train_scores
    scores += [(other, other, other) for other in result.other_scores]
    header = ["rank", "activation", "width", *findings.axes[1:], *(each[0] for each in scores)]
    rows = [[*header, "standing"]]
    for rank, first in enumerate(board.index, 1):
        cells = findings.setting(first, name)
        cells += [_number(board.at[first, column], unit) for _, column, unit in scores]
        cells.append(board.at[first, "standing"].value)
        rows += [[str(rank), label, *cells] for label in findings.names[first]]
    for first in findings.having(Standing.FAILED, name):
        blanks = [""] * (len(header) - 2)
        rows += [["", label, *blanks, Standing.FAILED.value] for label in findings.names[first]]

    n_repeats, n_folds = result.scores.shape[-2:]
    grid = " x ".join(
        f"{len(values)} {(AXIS_PLURALS if len(values) > 1 else AXIS_NOUNS)[axis]}"
        for axis, values in axes.items()
    )
    title = (
        f"{terminal_text(name)}: best of {grid}, over {n_repeats} x {n_folds} folds "
        f"({result.scores.size:,} fits, seed {result.settings['random_state']})"
    )
    lines = ["", title, "", *(line.rstrip() for line in aligned(rows, left=[1, len(header)])), ""]
    for axis in findings.axes[1:] * findings.has_train_scores:
        heading, table = gaps.gap_table(result, axis)
        lines += [f"{terminal_text(heading)}:", "", str(table)]
    lines.append("The table's scores are each the best of many.")
    return "\n".join([*lines, *map(terminal_text, conclusion(findings))])


def _advice(result: SweepResult, y: np.ndarray, useless: bool) -> Iterator[str]:
    """What is wrong with the best model, and the flag that may mend it."""
    if result.n_copies:
        yield f"kept {result.n_copies:,} repeated or nearly repeated rows with their originals"
    if useless:
        constant = _number(constant_score(result), result.scoring)
        if result.scoring == "accuracy" and constant_score(result) > _UNBALANCED:
            yield (
                f"one class has {constant} of the rows, so accuracy cannot tell a useful model "
                "from a constant; rank by --scoring roc_auc or balanced_accuracy"
            )
            return
        yield f"the best is no better than a constant, {constant}, within the noise of the folds"
    if result.task == "regression" and not result.settings["fit_intercept"]:
        far_from_zero = (np.abs(y.mean(axis=0)) > y.std(axis=0)).any()
        if far_from_zero or useless:
            why = "the target is far from zero, and " if far_from_zero else ""
            yield f"{why}these models have no intercept; leave out --no-intercept"
    all_wide = _ROWS_PER_NEURON * result.n_hidden[0] > result.n_train
    if useless and all_wide and not (result.alphas.any() or result.dropouts.any()):
        yield "without a penalty, wide models fit the noise; add --alpha 0.01,1,100"


def _number(score: float, metric: str) -> str:
    return f"{score:.2%}" if "accuracy" in metric else f"{score:.4g}"


def _finite(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
