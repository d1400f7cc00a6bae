"""The tables, verdicts and figure of docs/paper-activations.md.

Each folder in `<out>/paper/` is the --out of a `fastelm reproduce activations` run with all 36
activations. Those of one protocol are joined. They are only read, and a run under way gives its
finished repeats.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

import fastelm
from fastelm._selection.statistics import rank_correlation
from fastelm._tools.report.tables import TextTable
from fastelm._tools.reproduce.activation_claims import CLAIMED_WORST, Claims, Verdict, gaps
from fastelm._tools.reproduce.activation_paper import Comparison, protocol_of
from fastelm._tools.reproduce.protocols import PROTOCOLS
from fastelm._tools.reproduce.published import activation_table
from fastelm._tools.study import StudyResult


def join(folders: Iterable[Path]) -> dict[str, StudyResult]:
    """A study for each protocol, with its datasets in the paper's order."""
    paper, found = activation_table(), {protocol: {} for protocol in PROTOCOLS}
    for study in map(fastelm.load_study, folders):
        whole = {name: each for name, each in study.items() if len(each.activations) == len(paper)}
        found[protocol_of(study)] |= whole
    return {
        protocol: StudyResult({name: results[name] for name in paper if name in results})
        for protocol, results in found.items()
        if results
    }


def contributions(studies: dict[str, StudyResult]) -> Iterator[TextTable | str]:
    """The protocols side by side, on the datasets and repeats that all of them have."""
    names = [name for name in activation_table() if all(name in each for each in studies.values())]
    n = min(study[name].scores.shape[2] for study in studies.values() for name in names)
    rows = []
    for protocol, study in studies.items():
        cut = {name: replace(study[name], scores=study[name].scores[:, :, :n]) for name in names}
        both = Comparison(StudyResult(cut).table())
        ours, errors = both.ours, both.difference.abs()
        correlation = pd.Series(rank_correlation(ours[name], both.paper[name]) for name in names)
        points = [errors.mean(axis=None), errors.drop(list(CLAIMED_WORST)).mean(axis=None)]
        rows.append([protocol, *(f"{each:.1f}" for each in points), f"{correlation.mean():.2f}"])
        rows[-1] += levels(ours)
    rows.append(["the paper", "", "", "", *levels(activation_table()[names])])
    header = ["error", "error of the other 33", "rank correlation", "widest gap", "mish"]
    yield f"What each change contributes, over {n} repeats on {', '.join(names)}:"
    yield TextTable(["protocol", *header, *CLAIMED_WORST], rows)


def levels(accuracies: pd.DataFrame) -> list[str]:
    means = accuracies.loc[["mish", *CLAIMED_WORST]].mean(axis=1)
    return [f"{each:.1f}" for each in (gaps(accuracies).max(), *means)]


def of_the_runs(out: Path) -> Iterator[TextTable | str]:
    studies = join(filter(Path.is_dir, sorted(out.glob("paper/*"))))
    if not studies:
        raise SystemExit(f"put the folders of `fastelm reproduce activations` in {out / 'paper'}")
    for protocol in (name for name in ("published", "textbook") if name in studies):
        comparison, claims = Comparison(studies[protocol].table()), Claims(studies[protocol])
        yield f"### {protocol}\n\n{claims.scope()}"
        yield TextTable(Verdict._fields, claims.verdicts(), n_labels=3)
        yield comparison.agreement()
        if protocol == "published":
            yield comparison.cells()
            yield from comparison.footnotes()
            comparison.figure().savefig(out / "paper-activations.png", dpi=110)
    if len(studies) > 1:
        yield from contributions(studies)
