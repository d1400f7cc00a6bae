"""How far the training score lies above the held-out one, along each axis of the grid."""

from fastelm._sweep import SweepResult
from fastelm._sweep.grid import AXIS_NOUNS, setting_text
from fastelm._sweep.result import grid_of
from fastelm._sweep.standings import around_the_best
from fastelm._tools.report.findings import assignment, listed, score_text, unit_of
from fastelm._tools.report.tables import Cell, TextTable

CAUTION = (
    "The other settings were chosen together with the best one, which favours its row. A smaller "
    "gap is a gain only where the held-out score does not fall."
)


def at_the_best(result: SweepResult, *apart_from: str) -> str:
    """The best activation and its other settings, as in "mish at alpha=1 and dropout=0"."""
    best = result.best
    axes = [axis for axis in grid_of(result).axes if axis not in apart_from]
    others = listed(assignment(axis, getattr(best, axis)) for axis in axes)
    return f"{best.activation} at {others}" if others else best.activation


def gap_table(result: SweepResult, axis: str) -> tuple[str, TextTable]:
    """A title, and a row for each value on `axis`, at the winner's other settings."""
    metric, best = result.scoring, getattr(result.best, axis)
    scores = around_the_best(result, axis)[[axis, "train_score", "mean"]]
    rows = [
        [
            setting_text(value),
            score_text(training, metric),
            Cell(score_text(held_out, metric), best=value == best),
            score_text(training - held_out, metric),
        ]
        for value, training, held_out in scores.itertuples(index=False)
    ]
    title = (
        f"Training and held-out {unit_of(metric)} by {AXIS_NOUNS[axis]}, for "
        f"{at_the_best(result, axis)}"
    )
    return title, TextTable([axis, "training", "held out", "gap"], rows, n_labels=0)
