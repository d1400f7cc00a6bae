"""What a study found, computed once. Its conclusion, tables, figures and terminal only show it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from fastelm._selection import statistics
from fastelm._selection.synonyms import synonyms
from fastelm._sweep import SweepResult
from fastelm._sweep.grid import Grid, setting_text
from fastelm._sweep.result import grid_of
from fastelm._sweep.standings import (
    Standing,
    beats_a_constant,
    constant_score,
    held_fixed,
    leaderboard,
)
from fastelm._tools.report.tables import Cell, footnotes_on, number, with_daggers

PERCENT = ("accuracy", "balanced_accuracy")
_MOST_NAMES = 8
T_TEST = "corrected repeated cross-validation t-test, Holm's adjustment, 5% level"
_TOP = [Standing.BEST, Standing.EQUAL]
_SHORTFALLS: dict[object, str] = {
    Standing.WORSE: "is significantly worse than the best",
    Standing.FAILED: "failed",
    Standing.NOT_RUN: "was not run",
}


def score_text(score: float, metric: str) -> str:
    if metric in PERCENT:
        return number(100 * score, ".2f")
    return number(score, ".4f" if 0.001 <= abs(score) < 10 else ".4g")


def unit_of(metric: str) -> str:
    return f"{metric} in percent" if metric in PERCENT else metric


def listed(names: Iterable[str]) -> str:
    """As in "a, b and c". A long list ends in a count."""
    words = list(names)
    if len(words) > _MOST_NAMES + 1:
        words[_MOST_NAMES:] = [f"{len(words) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def assignment(keyword: str, value: object) -> str:
    """As in "alpha=0.1", with every digit that it takes to build the same model."""
    text = repr(float(value)).removesuffix(".0") if isinstance(value, float) else value
    return f"{keyword}={text}"


def is_reproduction(result: SweepResult) -> bool:
    """Whether `fastelm reproduce` stored it, or its protocol is one that no estimator follows."""
    return "command" in result.settings or result.settings.get("protocol", "textbook") != "textbook"


class Findings:
    """Names that are one function count once, and go by the first of them.

    Attributes
    ----------
    names, first_name
        All the names of each function, and the name by which each label goes.
    boards
        Each dataset's leaderboard.
    best, standings
        The best score and the `Standing` of each function (rows, by mean rank) on each dataset.
    leader, overall
        Where there is a `rank_test`: the function with the best mean rank among those that have
        every score, if there is one, and the `Standing` of each function over all the datasets.
    idle
        The datasets on which the best is no better than a constant.
    axes
        The width, and each other axis that has several values in the study.
    """

    def __init__(
        self,
        study: Mapping[str, SweepResult],
        advises: bool = True,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        self.notes = notes or {}
        self.advises = advises and not any(map(is_reproduction, study.values()))
        # A file's name can hold lone surrogates, which neither pandas nor UTF-8 accepts.
        self.study = {
            name.encode(errors="backslashreplace").decode(): result
            for name, result in study.items()
        }
        self.names = synonyms(label for result in study.values() for label in result.activations)
        self.first_name = {label: labels[0] for labels in self.names.values() for label in labels}
        self.boards = {
            name: leaderboard(result).rename(index=self.first_name)
            for name, result in self.study.items()
        }
        self.scored = [name for name, board in self.boards.items() if not board.empty]
        self.idle = [name for name in self.scored if beats_a_constant(self.study[name]) is False]
        scores = {name: board["score"] for name, board in self.boards.items()}
        best = pd.DataFrame(scores, index=pd.Index(list(self.names), name="activation"))
        # Equal mean ranks keep the order of the first leaderboard, where the narrower wins a tie.
        best = best.loc[list(dict.fromkeys([*next(iter(self.boards.values())).index, *self.names]))]
        mean_ranks = statistics.ranks(best, "average").mean(axis=1)
        self.best = best.loc[mean_ranks.sort_values(kind="stable").index]
        self.counts = statistics.extreme_counts(self.best)
        self.standings = pd.DataFrame({name: self._standings_on(name) for name in self.study})

        self.rank_test = statistics.rank_test(self.best) if min(best.shape) > 1 else None
        self.leader: str | None = None
        self.overall = pd.Series(Standing.INCOMPLETE, self.best.index)
        complete = self.best[self.scored].dropna().index
        if self.rank_test is not None and self.scored and len(complete):
            self.leader, ranks = complete[0], self.rank_test.mean_ranks[complete]
            behind = complete[ranks - ranks.iloc[0] > self.rank_test.reach]
            wins_somewhere = self.standings.loc[behind].isin(_TOP).any(axis=1)
            self.overall[complete] = Standing.TIED
            self.overall[behind] = Standing.WORSE
            self.overall[behind[wins_somewhere]] = Standing.MIXED
            self.overall[complete[:1]] = Standing.BEST

        grids = [grid_of(result) for result in study.values()]
        self.axes = [
            axis
            for axis, *values in zip(Grid._fields, *grids, strict=True)
            if axis == "n_hidden" or len(set().union(*values)) > 1
        ]
        self.has_train_scores = any(each.train_scores is not None for each in study.values())

    def _standings_on(self, name: str) -> pd.Series:
        standings = dict.fromkeys(self.best.index, Standing.NOT_RUN)
        standings |= {
            self.first_name[each]: Standing.FAILED for each in self.study[name].activations
        }
        return pd.Series(standings | self.boards[name]["standing"].to_dict())

    def having(self, standing: Standing, dataset: str | None = None) -> list[str]:
        """The functions with that standing on a dataset, or else overall, best first."""
        if dataset is None:
            return list(self.overall.index[self.overall == standing])
        order = dict.fromkeys([*self.boards[dataset].index, *self.best.index])
        return [each for each in order if self.standings.at[each, dataset] is standing]

    def shortfalls(self, activation: str) -> dict[str, list[str]]:
        """The datasets on which it cannot be recommended, by the reason."""
        datasets: dict[str, list[str]] = {}
        for name, result in self.study.items():
            reason = _SHORTFALLS.get(self.standings.at[activation, name])
            if name in self.idle or self.best.at[activation, name] <= constant_score(result):
                reason = "is no better than a constant"
            if reason:
                datasets.setdefault(reason, []).append(name)
        return datasets

    def title(self, activation: str) -> str:
        """All the names of a function, as in "swish = silu"."""
        return " = ".join(self.names[activation])

    def headings(self) -> list[str]:
        """The datasets' names, with a dagger on those that have a footnote."""
        return list(with_daggers(self.study, self.notes).values())

    def footnotes(self) -> list[str]:
        return footnotes_on(self.study, self.notes)

    def cell(self, activation: str, dataset: str, with_std: bool = False) -> Cell:
        """The best score, if wanted with its standard deviation."""
        board, metric = self.boards[dataset], self.study[dataset].scoring
        standing = self.standings.at[activation, dataset]
        if activation not in board.index:
            return Cell("failed" if standing is Standing.FAILED else "n/a")
        text = score_text(board.at[activation, "score"], metric)
        if with_std:
            text += f" ± {score_text(board.at[activation, 'std'], metric)}"
        return Cell(text, standing in _TOP, standing is Standing.WORSE)

    def setting_header(self) -> list[str]:
        return ["L", *self.axes[1:]]

    def setting(self, activation: str, dataset: str) -> list[str]:
        """The value on each of the `axes` that gave the best score."""
        board = self.boards[dataset]
        if activation not in board.index:
            return [""] * len(self.axes)
        return [setting_text(board.at[activation, axis]) for axis in self.axes]

    def training_header(self) -> list[str]:
        return ["training score"] * self.has_train_scores

    def training(self, activation: str, dataset: str) -> list[str]:
        """The score on the training rows at that setting, if the study has any."""
        score = self.boards[dataset]["train_score"].get(activation, np.nan)
        return [score_text(score, self.study[dataset].scoring)] * self.has_train_scores

    def held_fixed(self, datasets: Iterable[str]) -> str:
        """A sentence that names the settings that did not vary on those datasets."""
        names = list(datasets)
        where: dict[str, dict[str, list[str]]] = {}
        for name in names:
            for keyword, value in held_fixed(self.study[name]).items():
                where.setdefault(keyword, {}).setdefault(assignment(keyword, value), []).append(
                    name
                )
        settings = [
            text if own == names else f"{text} (on {listed(own)})"
            for values in where.values()
            for text, own in values.items()
        ]
        return f"Held fixed: {', '.join(settings) or 'nothing that was recorded'}."

    def legend(self) -> str:
        """What the main table shows, in a few plain sentences."""
        units = " or ".join(dict.fromkeys(unit_of(each.scoring) for each in self.study.values()))
        return (
            f"Best mean score over {listed(self.setting_header())} ({units}), best activation "
            "first. Bold marks a dataset's best, and an arrow those that are significantly worse "
            f"({T_TEST}). {self.held_fixed(self.study)}"
        )
