"""How a sweep's activations compare: with each other, with a constant, and with the grid."""

from enum import Enum

import numpy as np
import pandas as pd

from fastelm._selection import statistics
from fastelm._selection.ranking import first_best
from fastelm._selection.synonyms import synonyms
from fastelm._sweep.grid import AXIS_NOUNS, WeightScale
from fastelm._sweep.result import SweepResult, by_setting, cross_selected_scores, grid_of

_LEAST = {"n_hidden": 1}  # the other axes end at 0
_COMPARATIVES = {"n_hidden": ("narrower", "wider")}
_MODEL_SETTINGS = ("scale", "fit_intercept", "init", "direct_links", "class_weight")


class Standing(Enum):
    """Where an activation stands on one dataset, or over several. It has just one of these."""

    BEST = "best"
    EQUAL = "equal"  # it has the best's score, and lost the tie
    TIED = "tied"  # the test does not tell it from the best
    UNTESTED = "untested"  # the folds allow no test
    ERRATIC = "erratic"  # see `leaderboard`
    WORSE = "worse"  # significantly, after allowing for the number of comparisons
    FAILED = "failed"
    NOT_RUN = "not run"
    MIXED = "mixed"  # over several: significantly worse in rank, yet with the best score on one
    INCOMPLETE = "incomplete"  # over several: without a score on one


def leaderboard(result: SweepResult) -> pd.DataFrame:
    """The board of `statistics.leaderboard`, with a row for each function under its first name.

    The first row is `result.best`. A setting has a column for each axis of the `Grid`, and the
    verdict is the `standing`. `train_score` and each further metric are means at that setting.

    One fold with a wild score raises the t-test's standard error as much as it lowers the mean, so
    the test then passes any mean, however low. An activation that is further below a constant than
    the best is above it therefore counts as erratic, and not as tied.
    """
    names = list(synonyms(result.activations))
    settings = grid_of(result).settings()
    scores = by_setting(result, result.scores, names)
    board = statistics.leaderboard(scores, names, settings, _test_to_train(result), _step(result))
    best, constant = board["score"].max(), constant_score(result)
    is_hopeless = constant - board["score"] > best - constant
    tied, worse = board.pop("tied"), board.pop("worse")
    rules = {  # the first that applies
        Standing.BEST: np.arange(len(board)) == 0,
        Standing.EQUAL: board["score"] == best,
        Standing.WORSE: worse,
        Standing.ERRATIC: tied & is_hopeless & bool(len(board) and beats_a_constant(result)),
        Standing.TIED: tied,
        Standing.UNTESTED: np.ones(len(board), bool),
    }
    board["standing"] = np.array(list(rules))[np.argmax(np.array(list(rules.values())), axis=0)]
    if not result.disjoint_folds:
        board["cross_selected"] = np.nan
    further = {"train_score": result.train_scores, **result.other_scores}
    for column, others in further.items():
        if others is None:
            board[column] = np.nan
            continue
        chosen = by_setting(result, others, list(board.index))[range(len(board)), board["setting"]]
        board[column] = chosen.mean(axis=(1, 2))
    return board


def constant_score(result: SweepResult) -> float:
    """The mean score of the best constant prediction; NaN if it is not known.

    Where classes are about as common, holding a row out makes its class the rarer one in training.
    The training rows' commonest class is then wrong more often than a fixed class would be.
    """
    if not result.constant_scores.size:
        return np.nan
    learnt = float(result.constant_scores.mean())
    return max(learnt, result.commonest_share) if result.scoring == "accuracy" else learnt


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
    constants = result.constant_scores
    gains = fits - constants - (constant_score(result) - constants.mean())
    one_sided = (
        statistics.corrected_p_value(gains.ravel(), _test_to_train(result), _step(result)) / 2
    )
    return bool(gains.mean() > 0 and not one_sided >= statistics.LEVEL)  # one fit has no p-value


def ranges(result: SweepResult) -> dict[str, list[float]]:
    """The numbers on each axis that has several, and so has edges."""
    numbers = {
        axis: [each for each in values if not isinstance(each, str)]
        for axis, values in grid_of(result).axes.items()
    }
    return {axis: values for axis, values in numbers.items() if len(values) > 1}


def grid_edges(result: SweepResult) -> list[str]:
    """The edges of the grid at which the best setting lies, each with what to try next."""
    best, edges = result.best, []
    for axis, numbers in ranges(result).items():
        value = getattr(best, axis)
        less, more = _COMPARATIVES.get(axis, ("smaller", "larger"))
        if value == numbers[-1]:
            edges.append(f"the largest {AXIS_NOUNS[axis]} tried, so try {more} ones")
        elif value == numbers[0] > _LEAST.get(axis, 0):
            edges.append(f"the smallest {AXIS_NOUNS[axis]} tried, so try {less} ones")
    return edges


def held_fixed(result: SweepResult) -> dict[str, object]:
    """The settings that all of the sweep's models share, by keyword."""
    axes = grid_of(result)._asdict().items()
    shared = {name: result.settings[name] for name in _MODEL_SETTINGS if name in result.settings}
    if shared.get("class_weight") is None:
        shared.pop("class_weight", None)
    return {axis: values[0] for axis, values in axes if len(values) == 1} | shared


def unscored_scales(result: SweepResult) -> dict[WeightScale, list[str]]:
    """By weight scale, the functions that failed or were not run there, but have other scores."""
    names, grid = list(synonyms(result.activations)), grid_of(result)
    fits = result.scores.reshape(len(result.activations), *grid.shape, -1)
    is_scored = np.isfinite(fits).all(axis=-1).any(axis=(1, 2, 4))  # (activations, scales)
    unscored: dict[WeightScale, list[str]] = {}
    for row, place in np.argwhere(is_scored.any(axis=1, keepdims=True) & ~is_scored):
        if result.activations[row] in names:
            unscored.setdefault(grid.weight_scale[place], []).append(result.activations[row])
    return unscored


def around_the_best(result: SweepResult, axis: str) -> pd.DataFrame:
    """The rows of `summary()` that differ from the best setting in `axis` alone."""
    rows, best = result.summary(), result.best
    for other in {"activation", *grid_of(result).axes} - {axis}:
        rows = rows[rows[other] == getattr(best, other)]
    return rows


def _step(result: SweepResult) -> float:
    """About what one test row adds to a fold's score, where rows count as right or wrong."""
    return 1 / result.n_test if result.task == "classification" and result.n_test > 0 else 0.0


def _test_to_train(result: SweepResult) -> float:
    """A store of version 1 lacks the sizes, but folds that partition the rows fix their ratio."""
    if np.isnan(result.n_train) and result.disjoint_folds:
        return 1 / (result.scores.shape[-1] - 1)
    return result.n_test / result.n_train
