"""The tables, statistics and figure of docs/paper-activations.md.

    python benchmarks/paper_tables.py runs/* --figure docs/figures/paper-activations.png

Each folder is the --out of a `fastelm reproduce activations` run with all 36 activations. The
stores are only read, and a run under way gives the repeats that it has finished.
"""

import argparse
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import fastelm
from fastelm._backend.activation import as_activation, canonical
from fastelm._selection import statistics
from fastelm._tools.report.tables import TextTable, number
from fastelm._tools.reproduce.activation_paper import Comparison, load
from fastelm._tools.reproduce.published import activation_table

ACTIVATIONS = fastelm.activations()
FUNCTIONS = {name: canonical(as_activation(name)) for name in ACTIVATIONS}
CLAIMED = ("mish", "sexp", "binary_step", "cosine", "scelu")
FOLDS = 10
FAR = 5  # points


def read_store(folder):
    """Yield the protocol, dataset, widths and scores (activation, size, repeat, fold)."""
    uri = f"{(folder / 'study.sqlite').resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as store:
        settings = dict(store.execute("SELECT name, value FROM settings"))
        rows = store.execute("SELECT dataset, activation, repeat, scores FROM units").fetchall()
    sizes = np.array(json.loads(settings["n_hidden"]))
    failed = np.full((len(sizes), FOLDS), np.nan)
    units = {
        (dataset, canonical(as_activation(label)), repeat): (
            failed if blob is None else np.frombuffer(blob, "<f8").reshape(failed.shape)
        )
        for dataset, label, repeat, blob in rows
    }
    for dataset in {key[0] for key in units}:
        repeats = []
        while all((dataset, f, len(repeats)) in units for f in FUNCTIONS.values()):
            repeats.append([units[dataset, f, len(repeats)] for f in FUNCTIONS.values()])
        if repeats:
            yield json.loads(settings["protocol"]), dataset, sizes, np.stack(repeats, axis=2)


class Run:
    """One protocol's results: {dataset: (widths, scores)}."""

    def __init__(self, sweeps):
        names = [name for name in activation_table() if name in sweeps]
        self.scores = {name: sweeps[name][1] for name in names}
        self.boards = {
            name: statistics.leaderboard(
                self.scores[name], ACTIVATIONS, sweeps[name][0], 1 / (FOLDS - 1)
            )
            for name in names
        }
        self.best = self.column("score")
        self.comparison = Comparison(self.best)

    def column(self, key):
        """A column of the leaderboards, as activations by datasets."""
        return pd.DataFrame({name: board[key] for name, board in self.boards.items()}, ACTIVATIONS)

    def errors(self):
        errors = self.comparison.difference.abs().drop(columns="wine_red", errors="ignore")
        return (
            f"Mean absolute error over the {errors.shape[1]} sets other than wine_red: "
            f"{errors.stack().mean():.2f} points; the median is {errors.stack().median():.2f}."
        )

    def far_cells(self):
        comparison, widths = self.comparison, self.column("n_hidden")
        difference = comparison.difference.drop(columns="wine_red", errors="ignore").T.stack()
        columns = ((comparison.ours, ".1f"), (comparison.paper, ".0f"), (widths, ".0f"))
        rows = [
            [name, a, *(format(table.at[a, name], form) for table, form in columns)]
            for name, a in difference[difference.abs() > FAR].index
        ]
        return TextTable(["dataset", "activation", "ours", "paper", "our L"], rows, n_labels=2)

    def winners(self):
        rows = []
        for name, board in self.boards.items():
            top = board.iloc[0]
            winners = ", ".join(board.index[board["score"] == top["score"]])
            scores = [f"{100 * top[key]:.1f}" for key in ("score", "cross_selected")]
            counts = [(~board["tied"]).sum() - 1, len(ACTIVATIONS) - len(board)]
            rows.append([name, winners, self.scores[name].shape[2], top.n_hidden, *scores, *counts])
        header = ["repeats", "L", "best score", "L from other folds", "clearly worse", "failed"]
        return TextTable(["dataset", "best activation", *header], rows, n_labels=2)

    def claims(self):
        """The activations that the paper names, among the best and worst five by mean rank."""
        test, counts = statistics.rank_test(self.best), statistics.extreme_counts(self.best)
        order = test.mean_ranks.sort_values(kind="stable")
        behind = 100 * (self.best.max() - self.best)
        worse = (self.column("p_value") < statistics.LEVEL).sum(axis=1)
        rows = [
            [a, f"{rank:.1f}", *counts.loc[a], number(behind.loc[a].mean(), ".1f"), worse[a]]
            for a, rank in order.items()
            if a in (*CLAIMED, *order.index[:5], *order.index[-5:])
        ]
        header = ["mean rank", "best five", "worst five", "points behind", "sets clearly worse"]
        return TextTable(["activation", *header], rows)

    def friedman(self):
        test = statistics.rank_test(self.best)
        k, n = self.best.shape
        return (
            f"Friedman: χ² = {test.statistic:.1f}, p = {test.p_value:.1g}, Kendall's W = "
            f"{test.statistic / (n * (k - 1)):.2f}. Nemenyi's critical difference is "
            f"{test.critical_difference:.1f} ranks; told from the best: "
            f"{', '.join(test.tied.index[~test.tied]) or 'none'}."
        )

    def dependence_on_dataset(self):
        """Rankings of two datasets, against those from two halves of one dataset's repeats."""
        between = self.best.corr("spearman").to_numpy()[np.triu_indices(self.best.shape[1], 1)]
        within = [
            statistics.rank_correlation(
                *(pd.Series(statistics.curves(scores[:, :, i::2])[0].max(axis=1)) for i in (0, 1))
            )
            for scores in self.scores.values()
            if scores.shape[2] > 1
        ]
        return (
            f"Rank correlation between two datasets: {between.mean():.2f} on average, from "
            f"{between.min():.2f} to {between.max():.2f}. Between the odd and even repeats of one "
            f"dataset: {', '.join(f'{value:.2f}' for value in within)}."
        )

    def dependence_on_size(self):
        """Each distinct function's rank against the datasets' numbers of rows and features."""
        ranks = statistics.ranks(self.best, "average").loc[~pd.Series(FUNCTIONS).duplicated()]
        ranks = ranks[ranks.nunique(axis=1) > 1]
        shapes = np.array([load(name)[0].shape for name in ranks])
        rows = []
        for label, size in zip(("rows", "features"), shapes.T, strict=True):
            rho, p = np.transpose([stats.spearmanr(row, size) for row in ranks.to_numpy()])
            counts = [(values < statistics.LEVEL).sum() for values in (p, statistics.holm(p))]
            strongest = f"{ranks.index[p.argmin()]} {rho[p.argmin()]:+.2f}"
            rows.append([label, len(p), *counts, strongest])
        return TextTable(["number of", "functions", "p < 0.05", "after Holm", "strongest"], rows)

    def optimism(self):
        excess = 100 * (self.best - self.column("cross_selected")).mean()
        listed = ", ".join(f"{name} {points:.2f}" for name, points in excess.items())
        return f"Best score less the score with L from other folds, mean in points: {listed}."


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--figure", type=Path, help="where to draw the published protocol")
    arguments = parser.parse_args()
    protocols = {}
    for folder in filter(Path.is_dir, arguments.folders):
        for protocol, dataset, sizes, scores in read_store(folder):
            protocols.setdefault(protocol, {})[dataset] = sizes, scores

    for protocol, sweeps in sorted(protocols.items()):
        run = Run(sweeps)
        parts = {
            "Agreement": [run.comparison.agreement(), run.errors()],
            "Ours (the paper's)": [run.comparison.cells()],
            "Winners": [run.winners(), run.optimism()],
            "Ranks": [run.claims(), run.friedman()],
            "Dataset and size": [run.dependence_on_dataset(), run.dependence_on_size()],
        }
        if protocol == "published":
            parts[f"Cells over {FAR} points off, wine_red aside"] = [run.far_cells()]
            if arguments.figure:
                run.comparison.figure().savefig(arguments.figure, dpi=110)
        for title, blocks in parts.items():
            texts = [b.markdown().rstrip() if isinstance(b, TextTable) else b for b in blocks]
            print(f"## {protocol}: {title}", *texts, sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
