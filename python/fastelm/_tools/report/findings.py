"""A study's statistics, computed once for its conclusion, its tables and its page."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from fastelm._selection import statistics
from fastelm._selection.synonyms import synonyms
from fastelm._sweep import SweepResult
from fastelm._sweep.standings import leaderboard
from fastelm._tools.report.tables import Cell, number

PERCENT = ("accuracy", "balanced_accuracy")


def score_text(score: float, metric: str) -> str:
    if metric in PERCENT:
        return number(100 * score, ".2f")
    return number(score, ".4f" if 0.001 <= abs(score) < 10 else ".4g")


def unit_of(metric: str) -> str:
    return f"{metric} in percent" if metric in PERCENT else metric


def is_reproduction(result: SweepResult) -> bool:
    """Whether `fastelm reproduce` stored it, or its protocol is one that no estimator follows."""
    return "command" in result.settings or result.settings.get("protocol", "textbook") != "textbook"


class Findings:
    """Names that are one function count once, and go by the first of them.

    `names` has all the names of each function, and `boards` each dataset's leaderboard. `best` has
    the best score of each function (rows, by mean rank) on each dataset.
    """

    def __init__(
        self,
        study: Mapping[str, SweepResult],
        advises: bool = True,
        notes: Mapping[str, str] | None = None,
    ) -> None:
        self.notes = {name: note for name, note in (notes or {}).items() if name in study}
        self.advises = advises and not any(map(is_reproduction, study.values()))
        # A file's name can hold lone surrogates, which neither pandas nor UTF-8 accepts.
        self.study = {
            name.encode(errors="backslashreplace").decode(): result
            for name, result in study.items()
        }
        self.names = synonyms(label for result in study.values() for label in result.activations)
        first = {label: labels[0] for labels in self.names.values() for label in labels}
        self.boards = {
            name: leaderboard(result).rename(index=first) for name, result in self.study.items()
        }
        self.failed = {
            name: {first[label]: reason for label, reason in result.failures.items()}
            for name, result in self.study.items()
        }
        scores = {name: board["score"] for name, board in self.boards.items()}
        best = pd.DataFrame(scores, index=pd.Index(list(self.names), name="activation"))
        # Equal mean ranks keep the order of the first leaderboard, where the narrower wins a tie.
        best = best.loc[list(dict.fromkeys([*next(iter(self.boards.values())).index, *self.names]))]
        mean_ranks = statistics.ranks(best, "average").mean(axis=1)
        self.best = best.loc[mean_ranks.sort_values(kind="stable").index]
        self.counts = statistics.extreme_counts(self.best)
        self.rank_test = statistics.rank_test(self.best) if min(best.shape) > 1 else None
        self.has_penalties = any(len(result.alphas) > 1 for result in study.values())

    def title(self, activation: str) -> str:
        """All the names of a function, as in "swish = silu"."""
        return " = ".join(self.names[activation])

    def headings(self) -> list[str]:
        """The datasets' names, with a dagger on those that have a footnote."""
        return [name + "†" * (name in self.notes) for name in self.study]

    def footnotes(self) -> list[str]:
        return [f"† {name}: {note}" for name, note in self.notes.items()]

    def cell(self, activation: str, dataset: str, with_std: bool = False) -> Cell:
        """The best score, if wanted with its standard deviation."""
        board, metric = self.boards[dataset], self.study[dataset].scoring
        if activation not in board.index:
            return Cell("failed" if activation in self.failed[dataset] else "n/a")
        row = board.loc[activation]
        text = score_text(row["score"], metric)
        if with_std:
            text += f" ± {score_text(row['std'], metric)}"
        return Cell(text, bool(row["score"] == board["score"].iloc[0]), bool(row["worse"]))

    def setting_header(self) -> list[str]:
        return ["L", "alpha"] if self.has_penalties else ["L"]

    def setting(self, activation: str, dataset: str) -> list[str]:
        """The width, and the penalty if there were several, that gave the best score."""
        board, columns = self.boards[dataset], ["n_hidden", "alpha"][: len(self.setting_header())]
        if activation not in board.index:
            return [""] * len(columns)
        return [f"{board.at[activation, column]:.7g}" for column in columns]

    def legend(self) -> str:
        """What the main table shows, in a few plain sentences."""
        units = " or ".join(dict.fromkeys(unit_of(each.scoring) for each in self.study.values()))
        grid = "L and alpha" if self.has_penalties else "L"
        return (
            f"Best mean score over {grid} ({units}), best activation first. Bold marks a "
            "dataset's best, and an arrow those that are significantly worse (corrected repeated "
            "cross-validation t-test, Holm's adjustment, 5% level)."
        )
