"""What may be concluded from a sweep's scores.

Greater scores are better throughout, and NaN marks a fit that failed or could not be scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from fastelm._backend.types import Floats
from fastelm._selection.ranking import first_best, settle

LEVEL = 0.05
"""The significance level of every test, and one minus the coverage of every interval."""


def curves(scores: Floats) -> tuple[Floats, Floats]:
    """Mean and standard deviation (activation, size) of scores (activation, size, repeat, fold)."""
    fits = scores.reshape(*scores.shape[:2], -1)
    with np.errstate(invalid="ignore", over="ignore"):
        return fits.mean(axis=2), fits.std(axis=2, ddof=1 if fits.shape[2] > 1 else 0)


def cross_selected(scores: Floats) -> Floats:
    """Each fold's score at the setting that is best on the other folds of its repeat.

    `scores` is (activation, setting, repeat, fold), and the result (activation, repeat, fold).
    Other repeats take no part in a choice, since their folds test the same rows.

    The rows scored were never *scored* for the choice, but they did train the other folds'
    models. That leaves a part of the grid maximum's optimism; docs/report.md measures it.
    """
    # The sums before and after each fold. Subtracting a wild score from the total would cancel.
    others = np.zeros_like(scores)
    with np.errstate(invalid="ignore", over="ignore"):
        others[..., 1:] += scores[..., :-1].cumsum(axis=3)
        others[..., :-1] += scores[..., :0:-1].cumsum(axis=3)[..., ::-1]
    chosen = [first_best(others[..., fold], axis=1) for fold in range(scores.shape[3])]
    return np.take_along_axis(scores, np.stack(chosen, axis=-1)[:, None], axis=1)[:, 0]


def standard_error(differences: Floats, test_to_train: float = 0.0, step: float = 0.0) -> float:
    """Standard error of the mean of J paired differences: s sqrt(1/J + n_test/n_train).

    The second term is Nadeau and Bengio's allowance for splits that share training rows.
    Without it, enough repeats would make any difference on one sample significant.

    Scores that move by a `step` often differ alike in each of a few folds, by chance. So s is at
    least what it would be if one of the differences were a step away from the others.
    """
    if differences.size < 2:
        return np.nan
    variance = max(differences.var(ddof=1), step**2 / differences.size)
    return float(np.sqrt(variance * (1 / differences.size + test_to_train)))


def half_width(differences: Floats, test_to_train: float = 0.0) -> float:
    """Half the length of the t interval around the mean of paired differences."""
    quantile = special.stdtrit(differences.size - 1, 1 - LEVEL / 2)
    return float(quantile * standard_error(differences, test_to_train))


def corrected_p_value(differences: Floats, test_to_train: float, step: float = 0.0) -> float:
    """Two-sided p-value of the corrected repeated cross-validation t-test."""
    error, mean = standard_error(differences, test_to_train, step), abs(differences.mean())
    if error == 0:
        return float(mean == 0)
    return float(2 * special.stdtr(differences.size - 1, -mean / error))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment, which bounds the chance of any false rejection."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(order.size, 0, -1))
    return np.minimum(adjusted, 1.0)


def leaderboard(
    scores: Floats,
    activations: Sequence[str],
    settings: pd.DataFrame,
    test_to_train: float,
    step: float = 0.0,
) -> pd.DataFrame:
    """A row per activation that has a score, best first, from (activation, setting, repeat, fold).

    `settings` has a row for each setting, such as a width and a penalty. Earlier ones win ties.

    Columns: those of its best setting, whose place is `setting`; its `score` and `std` there;
    `cross_selected`; `p_value`, of the difference from the leader after Holm's adjustment; `tied`,
    where that is not significant, and `worse`, where it is. The last four say nothing (NaN, False)
    if there are too few folds.
    """
    mean, std = curves(scores)
    rows, best = np.arange(len(activations)), first_best(mean)
    board = settings.iloc[best].reset_index(drop=True)
    board = board.assign(setting=best, score=settle(mean[rows, best]), std=std[rows, best])
    several_folds = scores.shape[3] > 1
    board["cross_selected"] = cross_selected(scores).mean(axis=(1, 2)) if several_folds else np.nan
    board = board[np.isfinite(board["score"])]
    board = board.sort_values(["score", "setting"], ascending=[False, True], kind="stable")

    fits = scores[rows, best][board.index]
    rivals = np.array(
        [corrected_p_value(fits[0] - rival, test_to_train, step) for rival in fits[1:]]
    )
    # Scores that differ only by rounding can do so alike in every fold, which would be significant.
    rivals[(board["score"] == board["score"].max()).to_numpy()[1:] & np.isfinite(rivals)] = 1
    board["p_value"] = np.concatenate([[np.nan], holm(rivals)])[: len(board)]
    board["tied"], board["worse"] = board["p_value"] >= LEVEL, board["p_value"] < LEVEL
    return board.set_axis([activations[row] for row in board.index])


def ranks(table: pd.DataFrame, ties: str = "min") -> pd.DataFrame:
    """Rank in each column of an activation-by-dataset table: 1 is best, failures come last."""
    settled = pd.DataFrame(settle(table), index=table.index, columns=table.columns)
    return settled.rank(ascending=False, method=ties, na_option="bottom")


def extreme_counts(table: pd.DataFrame) -> pd.DataFrame:
    """How often each activation is in a dataset's `best_five` and `worst_five`.

    Exact ties share the better rank. A failure is always among the worst, never the best.
    """
    rank, failed = ranks(table), table.isna()
    return pd.DataFrame(
        {
            "best_five": ((rank <= 5) & ~failed).sum(axis=1),
            "worst_five": ((rank > len(table) - 5) | failed).sum(axis=1),
        }
    )


@dataclass(frozen=True)
class RankTest:
    """Friedman's test that all activations rank alike, and Nemenyi's critical difference."""

    mean_ranks: pd.Series
    statistic: float
    p_value: float
    critical_difference: float

    @property
    def reach(self) -> float:
        """The largest gap between mean ranks that is a tie: any, unless Friedman's test rejects."""
        return self.critical_difference if self.p_value < LEVEL else np.inf

    @property
    def tied(self) -> pd.Series:
        """Whether each activation is statistically tied with the one with the best mean rank."""
        return self.mean_ranks - self.mean_ranks.min() <= self.reach


def rank_test(table: pd.DataFrame) -> RankTest:
    """Compare k >= 2 activations (rows) over n >= 2 datasets (columns).

    With ranks r centred on (k + 1)/2, the tie-corrected statistic is
    (k - 1) sum_i (sum_j r_ij)^2 / sum_ij r_ij^2, about chi-squared on k - 1 degrees of freedom.
    """
    from scipy import stats  # slow to import, and a sweep's own table does not need it

    k, n = table.shape
    rank = ranks(table, ties="average")
    centred = rank.to_numpy() - (k + 1) / 2
    total = np.square(centred).sum()
    statistic = (k - 1) * np.square(centred.sum(axis=1)).sum() / total if total else 0.0
    studentised_range = stats.studentized_range.ppf(1 - LEVEL, k, np.inf)
    return RankTest(
        mean_ranks=rank.mean(axis=1),
        statistic=float(statistic),
        p_value=float(stats.chi2.sf(statistic, k - 1)),
        critical_difference=float(studentised_range * np.sqrt(k * (k + 1) / (12 * n))),
    )


def rank_correlation(first: pd.Series, second: pd.Series) -> float:
    """Spearman's correlation over the labels both have; NaN for under three, or a constant."""
    pairs = pd.concat([first, second], axis=1).dropna()
    if len(pairs) < 3 or pairs.nunique().min() < 2:
        return np.nan
    return float(pd.DataFrame(settle(pairs)).corr("spearman").iloc[0, 1])
