"""The activation paper's experiment: its data, its cost, and our table beside its table."""

import textwrap
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastelm
from fastelm._backend.activation import canonical
from fastelm._runtime.team import team
from fastelm._selection import statistics
from fastelm._sweep.design import Design
from fastelm._tools.report import write_csv, write_findings
from fastelm._tools.report.page import Element, Picture, Section
from fastelm._tools.report.tables import TextTable, footnotes_on, number, with_daggers
from fastelm._tools.reproduce.activation_claims import Claims
from fastelm._tools.reproduce.figures import agreement_panels
from fastelm._tools.reproduce.protocols import PROTOCOLS, describe
from fastelm._tools.reproduce.published import ACTIVATION_PAPER, FLATTERED, activation_table
from fastelm._tools.reproduce.verdict import LINE_LENGTH, Verdict
from fastelm._tools.study import StudyResult, run_study

# Recording faults, up to 170 times the usual reading. The first author's copy lacks these rows.
_EYE_STATE_SPIKES = [898, 10386, 11509, 13179]

# Time of an average sweep, in units of the N L (min(N, L) + 500) flops of a matrix product.
_PRODUCTS_PER_SWEEP = 7


Data = tuple[np.ndarray, np.ndarray]


def load(name: str) -> Data:
    """One of the paper's ten sets, as both protocols use it."""
    X, y = fastelm.load_dataset(name)
    if name == "eye_state":
        return np.delete(X, _EYE_STATE_SPIKES, axis=0), np.delete(y, _EYE_STATE_SPIKES)
    return X, y


def estimate_seconds(datasets: Mapping[str, Data], design: Design, n_threads: int) -> float:
    """A rough time for the whole study: its flops, at this machine's speed on a matrix product."""
    square, fastest = np.ones((400, 400)), np.inf
    with team(1):
        for _ in range(5):
            start = time.perf_counter()
            square @ square
            fastest = min(fastest, time.perf_counter() - start)
    rate = 2 * len(square) ** 3 / fastest
    width = float(design.sizes[-1])
    flops = sum(len(X) * width * (min(len(X), width) + 500) for X, _ in datasets.values())
    n_functions = len(set(map(canonical, design.activations)))
    return _PRODUCTS_PER_SWEEP * flops * n_functions * design.n_repeats / rate / n_threads


def run(
    datasets: Mapping[str, Data], protocol: str, out: Path, command: str, **settings: Any
) -> StudyResult:
    """Run or resume the study in `out`, and write its tables and report there."""
    hook, scale = PROTOCOLS[protocol]
    return run_study(
        datasets,
        out=out,
        protocol=hook,
        as_in_papers=True,
        scale=scale,
        task="classification",
        write=partial(write, command=command),
        command=command,
        **settings,
    )


def protocol_of(study: StudyResult) -> str:
    return str(next(iter(study.values())).settings["protocol"])


def write(study: StudyResult, folder: Path, command: str) -> None:
    """Write a study's files, with the verdicts first and a row for each of the paper's names."""
    comparison, claims, protocol = Comparison(study.table()), Claims(study), protocol_of(study)
    write_csv(folder / "table.csv", comparison.ours.round(4).reset_index())
    verdicts = TextTable(Verdict._fields, claims.verdicts(), n_labels=3)
    sections = [
        Section("The paper's claims", [claims.scope(), verdicts]),
        *comparison.sections(protocol, command),
    ]
    title = f"The activation paper, reproduced under the {protocol} protocol"
    write_findings(claims.findings, folder, title, sections, every_name=True)


def summary(study: StudyResult) -> str:
    """The comparison and the verdicts, for a terminal."""
    comparison, claims = Comparison(study.table()), Claims(study)
    fill = partial(textwrap.fill, width=LINE_LENGTH)
    notes = "".join(f"{fill(note)}\n" for note in comparison.footnotes())
    return "\n".join(
        [
            f"Best accuracy over L in percent: ours (the paper's)\n\n{comparison.cells()}{notes}",
            f"Ours against the paper's, in points\n\n{comparison.agreement()}",
            f"The paper's claims, under the {protocol_of(study)} protocol\n",
            f"{fill(claims.scope())}\n",
            *map(str, claims.verdicts()),
        ]
    )


class Comparison:
    """Our best accuracies (fractions, activations by datasets) against the published ones.

    `ours`, `paper` and `difference` are in percent. An activation with other parameters than
    the paper's has no published figure.
    """

    def __init__(self, accuracies: pd.DataFrame) -> None:
        self.ours = 100 * accuracies.rename_axis("activation")
        self.paper = activation_table().reindex_like(self.ours).astype(float)
        self.difference = self.ours - self.paper
        self.headings = with_daggers(self.ours.columns, FLATTERED)

    def footnotes(self) -> list[str]:
        return footnotes_on(self.ours.columns, FLATTERED)

    def cells(self) -> TextTable:
        """Each of our figures, with the paper's in brackets."""
        both = self.ours.map(number, form=".1f") + " (" + self.paper.map(number, form=".0f") + ")"
        return TextTable(["activation", *self.headings.values()], both.itertuples())

    def differences(self) -> TextTable:
        signed = self.difference.map(number, form="+.1f")
        return TextTable(["activation", *self.headings.values()], signed.itertuples())

    def agreement(self) -> TextTable:
        """By dataset: the size of the differences, and whether the activations rank alike."""
        rows = []
        for name, difference in self.difference.items():
            correlation = statistics.rank_correlation(self.ours[name], self.paper[name])
            errors = difference.abs()
            furthest = errors.idxmax() if errors.notna().any() else None
            rows.append(
                [
                    self.headings[name],
                    number(errors.mean(), ".2f"),
                    number(difference.mean(), "+.2f"),
                    number(correlation, ".2f"),
                    f"{furthest} {difference[furthest]:+.1f}" if furthest else "n/a",
                ]
            )
        header = ["mean absolute error", "mean difference", "rank correlation", "furthest cell"]
        return TextTable(["dataset", *header], rows)

    def counts(self) -> TextTable:
        """The best-five and worst-five counts, ours and those of the paper's rounded table."""
        ours = statistics.extreme_counts(self.ours)
        paper = statistics.extreme_counts(self.paper.dropna())
        both = ours.join(paper.add_suffix("_paper")).sort_index(axis=1)
        both = both.sort_values(["best_five", "worst_five"], ascending=[False, True])
        header = ["best five", "best five, paper", "worst five", "worst five, paper"]
        return TextTable(["activation", *header], both.map(number, form=".0f").itertuples())

    def figure(self) -> Figure:
        return agreement_panels(*(t.rename(columns=self.headings) for t in (self.paper, self.ours)))

    def sections(self, protocol: str, command: str) -> list[Section]:
        agreement: list[Element] = [
            f"The published figures are from {ACTIVATION_PAPER}: whole percentages, each the best "
            "of L = 100 to 5000 over 50 repeats of cross-validation. A thinner grid lowers our "
            "figures, and fewer repeats raise them.",
            f"{describe(protocol)} The published protocol makes three changes to the usual ELM "
            "(textbook), and so matches the paper's table. That the paper was run that way is our "
            "inference, and no other protocol is expected to match it.",
            f"Command: {command}",
            self.agreement(),
            "Differences are ours minus the paper's, in points. Rank correlation is Spearman's.",
            *self.footnotes(),
            Picture(
                self.figure,
                "A dot for each activation. On the line, we agree with the paper.",
                "agreement",
            ),
        ]
        counts = (
            "On how many datasets an activation is among the best five and the worst five of those "
            "run here. Exact ties share the better rank. The paper's columns are recounted from "
            "its rounded table, which has many ties, so they differ from the counts that it prints."
        )
        return [
            Section("Agreement with the paper", agreement),
            Section("Our accuracy (and the paper's)", [self.cells(), *self.footnotes()]),
            Section("Differences from the paper", [self.differences(), *self.footnotes()]),
            Section("Best-five and worst-five counts", [counts, self.counts()]),
        ]
