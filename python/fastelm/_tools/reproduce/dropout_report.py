"""The tables and the report of the dropout experiment."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from fastelm._selection.statistics import half_width
from fastelm._tools.report import write_csv, write_page
from fastelm._tools.report.page import Picture, Section
from fastelm._tools.report.sections import environment_table
from fastelm._tools.report.tables import Cell, TextTable, number
from fastelm._tools.reproduce.dropout_paper import (
    INNER_FOLDS,
    METHODS,
    PENALTIES,
    RATES,
    TEST_SHARE,
)
from fastelm._tools.reproduce.figures import rate_panels
from fastelm._tools.reproduce.published import DROPOUT_PAPER, dropout_table

_CONTRASTS = (
    ("sampled", "plain"),
    ("expected", "plain"),
    ("ridge", "plain"),
    ("sampled", "ridge"),
    ("expected", "ridge"),
)


class DropoutResults:
    """`records` has a `dataset` and a `split` beside each record of `run_split`."""

    def __init__(self, records: pd.DataFrame) -> None:
        self.records = records
        self.paper = dropout_table().loc[records["dataset"].unique()]
        # Rows are (dataset, split); columns are ("value", "train" or "test", method).
        self.splits = records[records["tuned"]].pivot(
            index=["dataset", "split"], columns="method", values=["value", "train", "test"]
        )
        self.means = self.splits.groupby("dataset").mean().loc[self.paper.index]

    def ours(self) -> pd.DataFrame:
        """Our figures in the shape of the paper's table."""
        columns = {
            f"{label}_{rows}": self.means[rows, method]
            for label, method in (("elm", "plain"), ("dropout", "sampled"))
            for rows in ("train", "test")
        }
        return self.paper[["n_hidden"]].assign(**columns)

    def beside_paper(self) -> TextTable:
        ours, paper = (
            table.iloc[:, 1:].map("{:.1f}".format) for table in (self.ours(), self.paper)
        )
        both = pd.concat([self.paper["n_hidden"], ours + " (" + paper + ")"], axis=1)
        header = ["L", "plain, train", "plain, test", "dropout, train", "dropout, test"]
        return TextTable(["dataset", *header], both.itertuples())

    def test_accuracy(self) -> TextTable:
        """Each method's mean test accuracy, and the median rate or penalty that it chose."""
        accuracy = self.means["test"][list(METHODS)].copy()
        accuracy.loc["mean"] = accuracy.mean()
        chosen = self.splits["value"][list(METHODS[1:])].groupby("dataset")
        medians = chosen.quantile(0.5, interpolation="lower").map("{:g}".format)
        both = accuracy.map("{:.2f}".format).join(medians.add_suffix("_chosen")).fillna("")
        header = [*METHODS, "rate, sampled", "rate, expected", "penalty"]
        return TextTable(["dataset", *header], both.itertuples())

    def gaps(self) -> TextTable:
        """Training accuracy less test accuracy."""
        gaps = (self.means["train"] - self.means["test"])[list(METHODS)].copy()
        for label, prefix in (("paper, plain", "elm"), ("paper, dropout", "dropout")):
            gaps[label] = self.paper[f"{prefix}_train"] - self.paper[f"{prefix}_test"]
        gaps.loc["mean"] = gaps.mean()
        return TextTable(["dataset", *gaps], gaps.map("{:.2f}".format).itertuples())

    def intervals(self, corrected: bool = False) -> TextTable:
        """Paired differences in test accuracy; bold where the 95% interval excludes zero."""
        test_to_train = TEST_SHARE / (1 - TEST_SHARE) if corrected else 0.0

        def cell(differences: pd.Series) -> Cell:
            mean, half = differences.mean(), half_width(differences.to_numpy(), test_to_train)
            return Cell(f"{mean:+.2f} ± {number(half, '.2f')}", best=abs(mean) > half)

        test = self.splits["test"]
        rows = [
            [name, *(cell(test.loc[name, a] - test.loc[name, b]) for a, b in _CONTRASTS)]
            for name in self.paper.index
        ]
        return TextTable(["dataset", *(f"{a} - {b}" for a, b in _CONTRASTS)], rows)

    def figure(self) -> Figure:
        fixed = self.records[~self.records["tuned"]]
        by_rate = fixed.pivot_table("test", index=["dataset", "value"], columns="method")
        return rate_panels(by_rate, self.means["test", "ridge"])

    def write(self, folder: Path, command: str) -> None:
        """Write table.csv, splits.csv, report.html and its figure."""
        write_csv(folder / "table.csv", self.ours().round(2).reset_index())
        write_csv(folder / "splits.csv", self.records.round(4))
        write_page(folder, "The dropout paper, reproduced", self._sections(command))

    def _sections(self, command: str) -> list[Section]:
        def listed(values: Sequence[float]) -> str:
            return ", ".join(f"{value:g}" for value in values)

        beside = (
            f"Accuracy in percent over {self.records['split'].nunique()} stratified 80/20 splits. "
            f"In brackets are the figures of {DROPOUT_PAPER}. Dropout here is the paper's sampled "
            "mask. The sets A and B are our own draws of the sizes that the paper gives, so their "
            "accuracies need not match."
        )
        methods = (
            "All four methods have the same splits and hidden weights. Sampled dropout masks each "
            "hidden output of each training row once; expected dropout is the exact average over "
            "all masks. The last columns give the median rate or penalty chosen."
        )
        paired = (
            "Differences in test accuracy, in points, with 95% paired t intervals; bold where an "
            "interval excludes zero, with no allowance for the number of comparisons. The first "
            "table speaks of these very rows, over random splits and weights."
        )
        corrected = (
            "The splits share rows, so a claim about fresh data from the same source needs the "
            "wider intervals of Nadeau and Bengio:"
        )
        rates = "Mean test accuracy at each fixed rate. No rate was chosen from these curves."
        settings = (
            "The paper states no activation, scaling or rate. We use the sigmoid, min-max scaling "
            "learnt from the training rows, weights and biases from U(-1, 1), and no intercept. "
            f"{INNER_FOLDS}-fold cross-validation within the training rows of each split chooses "
            f"the rate from {listed(RATES)}, and the penalty from {listed(PENALTIES)}."
        )
        return [
            Section("Beside the paper", [beside, self.beside_paper()]),
            Section("Test accuracy of four methods", [methods, self.test_accuracy()]),
            Section(
                "Paired confidence intervals",
                [paired, self.intervals(), corrected, self.intervals(corrected=True)],
            ),
            Section("Train-test gaps", ["Training less test accuracy, in points.", self.gaps()]),
            Section("Accuracy against dropout rate", [Picture(self.figure, rates, "rates")]),
            Section(
                "Settings and versions", [f"Command: {command}", settings, environment_table()]
            ),
        ]
