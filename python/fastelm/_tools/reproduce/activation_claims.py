"""The activation paper's claims, each judged by the run in hand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fastelm._selection import statistics
from fastelm._selection.ranking import settle
from fastelm._sweep.standings import Standing
from fastelm._tools.report.findings import Findings
from fastelm._tools.reproduce.published import FLATTERED, activation_table
from fastelm._tools.reproduce.verdict import Verdict
from fastelm._tools.study import StudyResult

CLAIMED_GAP = 80  # points
CLAIMED_BEST = ("mish", "sexp")
CLAIMED_WORST = ("binary_step", "cosine", "scelu")
PAPER_WIDTHS = range(100, 5001, 100)
PAPER_REPEATS = 50

NOT_JUDGED = "Not judged"

# Of the 24 orders of four datasets two correlate perfectly, which is more than the 5% level.
_FEWEST_FOR_A_TREND = 5
_SHUFFLES = 9999


def gaps(accuracies: pd.DataFrame) -> pd.Series:
    """On each dataset, the best activation's accuracy less the worst's."""
    return accuracies.max() - accuracies.min()


class Claims:
    """`ours` and `paper` are in percent, over the paper's activations that were run.

    Best-five and worst-five counts take every name, as the paper's do. The tests are those of the
    rest of the report, where the names of one function count once.
    """

    def __init__(self, study: StudyResult) -> None:
        self.study, whole = study, activation_table()
        self.findings = Findings(study, advises=False, notes=FLATTERED)
        ours = 100 * study.table()
        self.ours = ours[ours.index.isin(whole.index)].dropna(how="all")
        self.paper = whole.reindex_like(self.ours).where(self.ours.notna())
        self.has_every_activation = self.ours.count().min() == len(whole)

    def scope(self) -> str:
        """How much of the paper's design the verdicts rest on."""
        results, (n_activations, n_datasets) = self.study.values(), activation_table().shape
        n_widths = min(np.isin(PAPER_WIDTHS, result.n_hidden).sum() for result in results)
        parts = {
            "datasets": (len(self.study), n_datasets),
            "activations": (self.ours.count().min(), n_activations),
            "widths": (n_widths, len(PAPER_WIDTHS)),
            "repeats": (min(result.scores.shape[-2] for result in results), PAPER_REPEATS),
        }
        short = [f"{n} of its {whole} {part}" for part, (n, whole) in parts.items() if n < whole]
        if not short:
            return "This run has the whole of the paper's design."
        return (
            f"This run has only a part of the paper's design: {', '.join(short)}. The verdicts "
            "are about that part, and the whole could give others."
        )

    def verdicts(self) -> list[Verdict]:
        judges = {
            f"The activation changes accuracy by up to {CLAIMED_GAP} points": self._gap,
            "Mish and Sexp are among the best": self._best,
            "Binary step, cosine and SCELU are among the worst": self._worst,
            "The best activation depends on the dataset": self._dependence_on_dataset,
            "An activation's rank has no link with the numbers of rows and features": self._trend,
        }
        return [Verdict(claim, *judge()) for claim, judge in judges.items()]

    def _gap(self) -> tuple[str, str]:
        if self.ours.count().max() < 2:
            return NOT_JUDGED, "It takes two of the paper's activations."
        evidence = (
            f"Our widest gap is {_widest_gap(self.ours)}. In the same cells the paper's is "
            f"{_widest_gap(self.paper, '.0f')}."
        )
        others = ~self.ours.index.isin(CLAIMED_WORST)
        if 2 <= others.sum() < len(others):
            evidence += (
                f" Without the three that it calls the worst, ours is "
                f"{gaps(self.ours[others]).max():.1f} and the paper's "
                f"{gaps(self.paper[others]).max():.0f}."
            )
        if gaps(self.ours).max() >= CLAIMED_GAP:
            return "Holds", evidence
        # "Up to" needs only one dataset, so it fails only once all of the paper's own have failed.
        whole = gaps(activation_table())
        reaching = whole.index[whole >= CLAIMED_GAP]
        lacking = [name for name in reaching if not gaps(self.paper).get(name, 0) >= CLAIMED_GAP]
        if not lacking:
            return "Does not hold", evidence
        return NOT_JUDGED if len(lacking) == len(reaching) else "Not on these datasets", (
            f"This run lacks the cells in which the paper's table reaches {CLAIMED_GAP} on "
            f"{', '.join(lacking)}. {evidence}"
        )

    def _best(self) -> tuple[str, str]:
        verdict, evidence = self._among_five(CLAIMED_BEST, "best")
        if verdict != NOT_JUDGED and (test := self.findings.rank_test) is not None:
            ranks = test.mean_ranks
            claimed = (f"{name} {ranks[self._function(name)]:.1f}" for name in CLAIMED_BEST)
            evidence += (
                f" Mean ranks among {len(ranks)} functions: {', '.join(claimed)}. The first is "
                f"{self.findings.title(ranks.idxmin())}, at {ranks.min():.1f}, and "
                f"{test.tied.sum() - 1} others are statistically tied with it."
            )
        return verdict, evidence

    def _worst(self) -> tuple[str, str]:
        verdict, evidence = self._among_five(CLAIMED_WORST, "worst")
        if verdict != NOT_JUDGED:
            evidence += " Cosine's place depends on the weight scale, and the paper has only one."
        return verdict, evidence

    def _among_five(self, names: Sequence[str], end: str) -> tuple[str, str]:
        """The claim holds for an activation that is among the five on most of the datasets."""
        if not self.has_every_activation:
            return NOT_JUDGED, f"The paper's {end} five are of all its activations."
        ours, paper = (
            statistics.extreme_counts(table).loc[list(names), f"{end}_five"]
            for table in (self.ours, self.paper)
        )
        holding = ours.index[2 * ours > len(self.study)]
        verdict = f"Holds only for {' and '.join(holding)}" if len(holding) else "Does not hold"
        counts = ", ".join(f"{name} {ours[name]} ({paper[name]})" for name in names)
        return "Holds" if len(holding) == len(names) else verdict, (
            f"Times among the {end} five, out of {len(self.study)}, with the count from the "
            f"paper's rounded table in brackets: {counts}. It takes more than half."
        )

    def _dependence_on_dataset(self) -> tuple[str, str]:
        """Winners differ by chance too, so every activation must lose clearly somewhere."""
        best, boards = self.findings.best.dropna(), self.findings.boards.values()
        if min(best.shape) < 2:
            return NOT_JUDGED, "It takes two activations and two datasets."
        is_worse = self.findings.standings.loc[best.index] == Standing.WORSE
        never_worse = best.index[~is_worse.any(axis=1)]
        winners = {board.index[0] for board in boards}
        return "Not shown" if len(never_worse) else "Holds", (
            f"Different winners on the {len(self.study)} datasets: {len(winners)}. Functions that "
            f"are significantly worse than the winner on none: {len(never_worse)} of {len(best)}."
        )

    def _trend(self) -> tuple[str, str]:
        """Shuffling the sizes among the datasets tests the strongest of all the correlations."""
        sizes = pd.DataFrame(
            {name: (result.n_rows, result.n_features) for name, result in self.study.items()},
            index=["rows", "features"],
        )
        if len(self.study) < _FEWEST_FOR_A_TREND or sizes.isna().any(axis=None):
            return NOT_JUDGED, f"It takes {_FEWEST_FOR_A_TREND} datasets, with their sizes."
        ranks = _unit_ranks(statistics.ranks(self.findings.best.dropna(), "average"))
        sizes = _unit_ranks(sizes)
        if ranks.empty or sizes.empty:
            return NOT_JUDGED, "The ranks, or the sizes, are the same on every dataset."
        correlations = (ranks @ sizes.T).stack()
        name, size = correlations.abs().idxmax()
        strongest = correlations[name, size]
        orders = np.random.default_rng(0).random((_SHUFFLES, len(self.study))).argsort()
        by_chance = np.abs(sizes.to_numpy()[:, orders] @ ranks.to_numpy().T).max(axis=(0, 2))
        p_value = (1 + np.sum(settle(by_chance) >= settle(abs(strongest)))) / (1 + _SHUFFLES)
        return "Does not hold" if p_value < statistics.LEVEL else "No link found", (
            f"The strongest rank correlation is {strongest:+.2f}, of {name}'s rank with the "
            f"number of {size}: p = {p_value:.2g} for the strongest of {len(correlations)}, by "
            f"permutation. {len(self.study)} datasets can show only a strong link."
        )

    def _function(self, name: str) -> str:
        """The name that the findings know its function by."""
        return next(first for first, names in self.findings.names.items() if name in names)


def _widest_gap(accuracies: pd.DataFrame, form: str = ".1f") -> str:
    dataset = gaps(accuracies).idxmax()
    column = accuracies[dataset]
    gap = column.max() - column.min()
    return f"{gap:{form}} points, from {column.idxmax()} down to {column.idxmin()} on {dataset}"


def _unit_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Each row that varies, as centred ranks of unit length: their products are Spearman's rho."""
    centred = table.rank(axis=1) - (table.shape[1] + 1) / 2
    return centred.div(np.linalg.norm(centred, axis=1), axis=0).dropna()
