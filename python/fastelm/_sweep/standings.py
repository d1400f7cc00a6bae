"""How a sweep's activations compare: with each other, with a constant, and with the grid."""

import numpy as np
import pandas as pd

from fastelm._selection import statistics
from fastelm._selection.ranking import first_best
from fastelm._selection.synonyms import synonyms
from fastelm._sweep.result import SweepResult, by_setting, cross_selected_scores, grid_of


def leaderboard(result: SweepResult) -> pd.DataFrame:
    """The board of `statistics.leaderboard`, with a row for each function under its first name.

    A setting has a column for each axis of the `Grid`. Each further metric adds its mean there.

    One fold with a wild score raises the t-test's standard error as much as it lowers the mean, so
    the test then passes any mean, however low. An activation that is further below a constant than
    the best is above it therefore counts as `erratic`, and not as `tied`.
    """
    names = list(synonyms(result.activations))
    settings = grid_of(result).settings()
    scores = by_setting(result, result.scores, names)
    board = statistics.leaderboard(scores, names, settings, _test_to_train(result))
    best, constant = board["score"].max(), constant_score(result)
    is_hopeless = constant - board["score"] > best - constant
    board["erratic"] = board["tied"] & is_hopeless & bool(len(board) and beats_a_constant(result))
    board["tied"] &= ~board["erratic"]
    if not result.disjoint_folds:
        board["cross_selected"] = np.nan
    for metric, others in result.other_scores.items():
        chosen = by_setting(result, others, list(board.index))[range(len(board)), board["setting"]]
        board[metric] = chosen.mean(axis=(1, 2))
    return board


def constant_score(result: SweepResult) -> float:
    """The mean score of the best constant prediction; NaN if it is not known."""
    return float(result.constant_scores.mean()) if result.constant_scores.size else np.nan


def beats_a_constant(result: SweepResult) -> bool | None:
    """Whether the winner is better by more than the folds' noise; None if it is not known.

    The best of a grid has a higher mean even where the labels are pure noise. So each fold is
    scored at the setting that the others choose, wherever there are such folds.
    """
    if np.isnan(constant_score(result)):
        return None
    if (fits := cross_selected_scores(result)) is None:
        [scores] = by_setting(result, result.scores, [result.best.activation])
        fits = scores[first_best(scores.mean(axis=(1, 2)))]
    gains = fits - result.constant_scores
    one_sided = statistics.corrected_p_value(gains.ravel(), _test_to_train(result)) / 2
    return bool(gains.mean() > 0 and not one_sided >= statistics.LEVEL)  # one fit has no p-value


def grid_edges(result: SweepResult) -> list[str]:
    """The edges of the grid at which the best setting lies, each with what to try next."""
    best, edges = result.best, []
    for name, value, grid, least, less, more in (
        ("width", best.n_hidden, result.n_hidden, 1, "narrower", "wider"),
        ("penalty", best.alpha, result.alphas, 0, "smaller", "larger"),
    ):
        if len(grid) > 1 and value == grid[-1]:
            edges.append(f"the largest {name} tried, so try {more} ones")
        elif len(grid) > 1 and value == grid[0] > least:
            edges.append(f"the smallest {name} tried, so try {less} ones")
    return edges


def _test_to_train(result: SweepResult) -> float:
    """A store of version 1 lacks the sizes, but folds that partition the rows fix their ratio."""
    if np.isnan(result.n_train) and result.disjoint_folds:
        return 1 / (result.scores.shape[-1] - 1)
    return result.n_test / result.n_train
