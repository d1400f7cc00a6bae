"""The tables and sections of a study's report."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastelm
from fastelm._figures import plots
from fastelm._report.page import Block, Folded, Picture, Section
from fastelm._report.tables import Cell, Table, number
from fastelm._selection import statistics
from fastelm._sweep import SweepResult

_PERCENT = ("accuracy", "balanced_accuracy")
_CROSS_SELECTED = "score, L from other folds"


def _score_text(score: float, result: SweepResult) -> str:
    if result.scoring in _PERCENT:
        return number(100 * score, ".2f")
    return number(score, ".4f" if 0.01 <= abs(score) < 10 else ".4g")


def _unit(result: SweepResult) -> str:
    return f"{result.scoring} in percent" if result.scoring in _PERCENT else result.scoring


def _leaderboard(result: SweepResult) -> pd.DataFrame:
    test_to_train = result.n_test / result.n_train
    board = statistics.leaderboard(
        result.scores, result.activations, result.n_hidden, test_to_train
    )
    if not result.disjoint_folds:
        board["cross_selected"] = np.nan
    return board


def _overview(result: SweepResult) -> Figure:
    figure = plots.new_figure(4.2)
    plots.plot_sweep(result, figure.subplots())
    return figure


def environment_table() -> Table:
    """The versions and the build that wrote the report."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    facts = {"fastelm": fastelm.__version__, "Python": platform.python_version(), **libraries}
    facts |= {"platform": platform.platform(), **fastelm.build_info()}
    return Table(["component", "version or value"], facts.items(), n_labels=2)


class Findings:
    """A study's statistics, computed once for its tables and its page."""

    def __init__(self, study: Mapping[str, SweepResult]) -> None:
        # A file's name can hold lone surrogates, which neither pandas nor UTF-8 accepts.
        self.study = {
            name.encode(errors="backslashreplace").decode(): result
            for name, result in study.items()
        }
        self.boards = {name: _leaderboard(result) for name, result in self.study.items()}
        activations = dict.fromkeys(a for result in study.values() for a in result.activations)
        self.best = pd.DataFrame(
            {name: board["score"] for name, board in self.boards.items()},
            index=pd.Index(list(activations), name="activation"),
        )
        self.counts = statistics.extreme_counts(self.best)

    def legend(self) -> str:
        """What the paper's table shows, in a few plain sentences."""
        units = " or ".join(dict.fromkeys(map(_unit, self.study.values())))
        return (
            f"Best mean score over L ({units}). Bold marks a dataset's best, and a dagger those "
            "that cannot be told from it (corrected repeated cross-validation t-test, Holm's "
            "adjustment, 5% level). The last two columns count the datasets on which an "
            "activation is among the best five and the worst five; exact ties share the better "
            "rank."
        )

    def paper_table(self) -> Table:
        """Best score over the widths for each activation and dataset, with the counts."""
        rows = [
            [activation, *(self._cell(activation, name) for name in self.study), *counts]
            for activation, *counts in self.counts.itertuples()
        ]
        return Table(["activation", *self.study, "best five", "worst five"], rows)

    def _cell(self, activation: str, name: str) -> Cell:
        board, score = self.boards[name], self.best.at[activation, name]
        if activation not in board.index:
            return Cell("failed" if activation in self.study[name].failures else "n/a")
        best = bool(score == board["score"].iloc[0])
        tied = bool(board.at[activation, "tied"]) and not best
        return Cell(_score_text(score, self.study[name]), best, tied)

    def sections(self) -> list[Section]:
        """Every section of the page, in order."""
        across = [self._across_datasets()] if min(self.best.shape) > 1 else []
        return [
            self._summary(),
            Section("Best score over L", [self.legend(), self.paper_table(), self._heat_map()]),
            *across,
            *map(self._dataset, self.study),
            self._settings(),
        ]

    def _summary(self) -> Section:
        rows = []
        for name, board in self.boards.items():
            result = self.study[name]
            for top in board.head(1).itertuples():
                scores = [_score_text(score, result) for score in (top.score, top.cross_selected)]
                tied = board["tied"].sum() if board["p_value"].notna().any() else "n/a"
                rows.append([name, _unit(result), top.Index, top.n_hidden, *scores, tied])
        header = ["dataset", "metric", "best activation", "L", "best score"]
        header += [_CROSS_SELECTED, "rivals not told apart"]
        caution = (
            "The best score over a grid is biased upward: L is picked for doing well on the very "
            "rows that score it. The next column scores each held-out fold at the L that did best "
            "on the other folds of its repeat, so no row's own score helps to choose its L. That "
            "removes most of the bias but not all: those rows did train the other folds' models, "
            "and the best activation is still picked on all rows. The estimate needs two or more "
            "folds that share no test rows."
        )
        return Section("Summary", [Table(header, rows, n_labels=3), caution])

    def _heat_map(self) -> Picture:
        if all(result.scoring in _PERCENT for result in self.study.values()):
            shades, meaning = 100 * (self.best.max() - self.best), "points behind the best"
        else:
            shades, meaning = statistics.ranks(self.best) - 1, "places behind the best"
        order = statistics.ranks(self.best, "average").mean(axis=1).sort_values(kind="stable").index
        labels = pd.DataFrame(
            {name: [self._cell(a, name).text for a in order] for name in self.study}
        )
        return Picture(
            partial(plots.heat_map, shades.where(self.best.notna()).loc[order], labels, meaning),
            "Heat map of the same scores, by mean rank. Colours compare within a dataset.",
        )

    def _across_datasets(self) -> Section:
        test = statistics.rank_test(self.best)
        k, n = self.best.shape
        differ = "differ" if test.p_value < statistics.LEVEL else "are not shown to differ"
        order = test.mean_ranks.sort_values(kind="stable")
        tied = order.index[test.tied[order.index]]
        blocks: list[Block] = [
            f"Friedman's test of {k} activations on {n} datasets gives χ² = {test.statistic:.1f}, "
            f"p = {test.p_value:.2g}: at the 5% level their ranks {differ}. Nemenyi's critical "
            f"difference is {test.critical_difference:.1f} ranks. {order.index[0]} has the best "
            f"mean rank, {order.iloc[0]:.1f}, and {len(tied) - 1} of the others cannot be told "
            "from it. With few datasets these tests are approximate and find only large "
            "differences.",
            Picture(
                partial(plots.rank_chart, test),
                "The band is one critical difference wide. Blue cannot be told from the best.",
            ),
            Folded(
                "Mean ranks as a table",
                Table(
                    ["activation", "mean rank"],
                    [[a, Cell(f"{rank:.2f}", tied=a in tied[1:])] for a, rank in order.items()],
                ),
            ),
        ]
        return Section("Ranks across datasets", blocks)

    def _dataset(self, name: str) -> Section:
        result, board = self.study[name], self.boards[name]
        n_repeats, n_folds = result.scores.shape[2:]
        blocks: list[Block] = [
            f"{result.task.capitalize()} on {result.n_rows:,} rows and {result.n_features:,} "
            f"features. Each point is the mean of {n_repeats} x {n_folds} fits (repeats x folds)."
        ]
        blocks += [f"{label} failed: {reason}" for label, reason in result.failures.items()]
        if board.empty:
            return Section(name, [*blocks, "No activation has a score."])
        overview = (
            "Score against L; a band is ± one standard deviation of the fits. Without a penalty, "
            "scores dip where L nears the number of training rows. Deep dips run off the plot."
        )
        blocks.append(Picture(partial(_overview, result), overview))
        if len(board) > len(plots.COLOURS):
            panels = (
                "Each activation in blue, ± one standard deviation, best first. "
                f"The dot is its best L, and the orange line is {board.index[0]}."
            )
            blocks.append(Picture(partial(plots.sweep_panels, result), panels))
        header = ["activation", "L", "best score", "std", _CROSS_SELECTED, "p (Holm)"]
        rows = [
            [
                row.Index,
                row.n_hidden,
                self._cell(row.Index, name),
                _score_text(row.std, result),
                _score_text(row.cross_selected, result),
                number(row.p_value, ".2g"),
            ]
            for row in board.itertuples()
        ]
        ranking = Folded(f"Every activation, ranked by {_unit(result)}", Table(header, rows))
        return Section(name, [*blocks, ranking])

    def _settings(self) -> Section:
        """Each setting once, with the datasets it applies to where they differ."""
        datasets: dict[str, dict[str, list[str]]] = {}
        for name, result in self.study.items():
            for key, value in result.settings.items():
                text = json.dumps(value, ensure_ascii=False)
                datasets.setdefault(key, {}).setdefault(text, []).append(name)
        rows = [
            [key, text, "all" if len(names) == len(self.study) else ", ".join(names)]
            for key, values in datasets.items()
            for text, names in values.items()
        ]
        settings = Table(["setting", "value", "datasets"], rows, n_labels=3)
        return Section("Settings and versions", [settings, environment_table()])
