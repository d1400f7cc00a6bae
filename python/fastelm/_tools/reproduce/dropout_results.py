"""The scores of the dropout experiment, and the tests of their differences.

A *setting* is an activation with a scaling. A *contrast* is a method and the one it is set against.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastelm._selection.statistics import LEVEL, corrected_p_value, half_width, holm
from fastelm._tools.reproduce.dropout_paper import CONTROL, TEST_SHARE, USUAL_RATE
from fastelm._tools.reproduce.published import dropout_table

Contrast = tuple[str, str]
PAPERS_CONTRAST = ("sampled", "plain")
_TEST_TO_TRAIN = TEST_SHARE / (1 - TEST_SHARE)
_DECIMALS = 9  # differences of equal counts of rows agree to these, and so tie


@dataclass(frozen=True)
class Differences:
    """Paired differences in points. The index of `values` is (setting, dataset, split)."""

    values: pd.Series

    def by_dataset(self) -> pd.DataFrame:
        """By (setting, dataset): the `mean`, the half-width of its `corrected` and `uncorrected`
        interval, and whether the corrected test is `significant`, after Holm over all rows.
        """
        groups = self.values.round(_DECIMALS).groupby(["setting", "dataset"], sort=False)
        table = groups.agg(
            mean="mean",
            corrected=lambda each: half_width(each.to_numpy(), _TEST_TO_TRAIN),
            uncorrected=lambda each: half_width(each.to_numpy()),
            p_value=lambda each: corrected_p_value(each.to_numpy(), _TEST_TO_TRAIN),
        )
        # A few splits of 20 test rows often differ by the same amount, which is no certainty.
        table.loc[groups.nunique() < 2, ["corrected", "uncorrected", "p_value"]] = np.nan
        significant = holm(table["p_value"].fillna(1.0).to_numpy()) < LEVEL
        return table.assign(mean=table["mean"].round(_DECIMALS), significant=significant)

    def by_setting(self) -> pd.DataFrame:
        """By setting, over the datasets' means: their `mean`, `least` and `most`, how many are
        `ahead`, and Wilcoxon's `p_value` after Holm over all rows, which makes it `higher` or
        `lower`.
        """
        groups = self.by_dataset()["mean"].groupby("setting", sort=False)
        table = groups.agg(mean="mean", least="min", most="max", ahead=lambda each: sum(each > 0))
        rank_sums, p_values = np.array([signed_rank_test(means) for _, means in groups]).T
        p_values = holm(p_values)
        # The test speaks of ranks, and one large loss can turn the mean against them.
        direction = np.sign(rank_sums) * (p_values < LEVEL)
        return table.assign(p_value=p_values, higher=direction > 0, lower=direction < 0)


def signed_rank_test(differences: pd.Series) -> tuple[float, float]:
    """The sum of the signed ranks, and Wilcoxon's two-sided p-value. Zeros are left out.

    It is exact with ties too, over all 2^n choices of signs. SciPy's test then either approximates
    or takes a second, depending on its version.
    """
    nonzero = differences[differences != 0]
    ranks, sums = nonzero.abs().rank(), np.zeros(1)
    for rank in ranks:
        sums = np.concatenate([sums + rank, sums - rank])
    observed = float((np.sign(nonzero) * ranks).sum())
    return observed, float(np.mean(np.abs(sums) >= abs(observed)))


class DropoutResults:
    """`records` are those of `dropout_paper.run`."""

    def __init__(self, records: pd.DataFrame) -> None:
        self.records = records.assign(setting=records["activation"] + ", " + records["scale"])
        self.settings = list(self.records["setting"].unique())
        self.paper = dropout_table().loc[records["dataset"].unique()]
        self.splits = self._by_split(self.records["tuned"])
        self.means = self.splits.groupby(["setting", "dataset"], sort=False).mean()

    def gains(self, contrast: Contrast = PAPERS_CONTRAST) -> Differences:
        """In test accuracy, with the rate or the penalty tuned."""
        method, rival = contrast
        return Differences(self.splits["test", method] - self.splits["test", rival])

    def gap_changes(self) -> Differences:
        """What tuned sampled dropout adds to the plain ELM's training less test accuracy."""
        gaps = self.splits["train"] - self.splits["test"]
        return Differences(gaps["sampled"] - gaps["plain"])

    def usual_rate_costs(self) -> pd.DataFrame:
        """By setting: the mean test accuracy that each method loses at the usual rate."""
        usual = self._by_split(~self.records["tuned"] & (self.records["value"] == USUAL_RATE))
        costs = usual["test"].rsub(self.splits["test", "plain"], axis=0)
        return costs[["sampled", "expected", CONTROL]].groupby("setting", sort=False).mean()

    def square_to_variance(self) -> pd.Series:
        """By setting: a neuron's mean square divided by its variance, the median over the fits."""
        return self.records.groupby("setting", sort=False)["square_to_variance"].median()

    def _by_split(self, chosen: pd.Series) -> pd.DataFrame:
        """(setting, dataset, split), in the run's order, by (value, train or test; method)."""
        keys, records = ["setting", "dataset", "split"], self.records[chosen]
        table = records.pivot(index=keys, columns="method", values=["value", "train", "test"])
        return table.reindex(pd.MultiIndex.from_frame(records[keys].drop_duplicates()))
