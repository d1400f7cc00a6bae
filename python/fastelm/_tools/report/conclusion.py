"""The findings in plain sentences. Nothing is decided here: each standing has one sentence."""

import math
from collections.abc import Mapping

from fastelm._sweep.grid import setting_text
from fastelm._sweep.result import grid_of
from fastelm._sweep.standings import Standing, constant_score, grid_edges, ranges, unscored_scales
from fastelm._tools.report.findings import (
    PERCENT,
    T_TEST,
    Findings,
    assignment,
    listed,
    score_text,
)

_ON_A_DATASET = {
    Standing.EQUAL: "With the same mean score: {names}.",
    Standing.TIED: "Statistically tied with it: {names}.",
    Standing.UNTESTED: "Behind it, but these folds allow no test: {names}.",
    Standing.WORSE: f"Avoid {{names}} on {{dataset}}: significantly worse ({T_TEST}).",
    Standing.ERRATIC: (
        "Far below a constant on average, with folds too erratic for the test: {names}."
    ),
    Standing.FAILED: "Failed: {names}.",
}
_OVERALL = {
    Standing.TIED: "Statistically tied with it in rank: {names}.",
    Standing.WORSE: (
        "Avoid {names} overall: significantly worse in rank (Friedman's and Nemenyi's tests, 5% "
        "level), and the best on no dataset."
    ),
    Standing.MIXED: "Significantly worse in rank, yet the best on some dataset: {names}.",
    Standing.INCOMPLETE: "Not judged overall, for want of a score on some dataset: {names}.",
}


def conclusion(findings: Findings) -> list[str]:
    """The paragraphs that open the report."""
    if len(findings.study) == 1:
        return on_dataset(findings, *findings.study)
    if not findings.scored:
        return ["No activation has a score on any dataset."]
    paragraphs = [*_leader(findings), *_rivals(findings, _OVERALL)] if findings.rank_test else []
    paragraphs += [
        " ".join([_winner(findings, name), *_edges(findings, name)]) for name in findings.study
    ]
    paragraphs.append("The report's section on each dataset says where the others stand there.")
    return [*paragraphs, _limits(findings, findings.scored)]


def on_dataset(findings: Findings, name: str) -> list[str]:
    """The winner on one dataset, where the others stand, and how far that holds."""
    if name not in findings.scored:
        return [_winner(findings, name)]
    unscored = [
        f"No score at weight scale {setting_text(scale)}: "
        f"{listed(findings.first_name[label] for label in labels)}."
        for scale, labels in unscored_scales(findings.study[name]).items()
    ]
    inside = ["The best is not at an edge of the grid."] if ranges(findings.study[name]) else []
    return [
        _winner(findings, name),
        *_rivals(findings, _ON_A_DATASET, name),
        *unscored,
        *(_edges(findings, name) or inside),
        _limits(findings, [name]),
    ]


def _winner(findings: Findings, name: str) -> str:
    if name not in findings.scored:
        return f"No activation has a score on {name}."
    result, [winner] = findings.study[name], findings.having(Standing.BEST, name)
    top, metric = findings.boards[name].loc[winner], result.scoring
    others = [assignment(axis, top[axis]) for axis in list(grid_of(result).axes)[1:]]
    neurons = f"{top['n_hidden']} neuron{'s' * (int(top['n_hidden']) != 1)}"
    model = f"{winner} with {listed([neurons, *others])}"
    verdict = f"Use {model} on {name}."
    if name in findings.idle:
        verdict = (
            f"On {name}, the best is no better than a constant, which scores "
            f"{_score(constant_score(result), metric)}, within the noise of the folds. That best "
            f"is {model}."
        )
    if math.isnan(expected := result.expected_score):
        why = "the test sets share rows" if result.scores.shape[-1] > 1 else "there is one fold"
        return (
            f"{verdict} Its {metric} on new rows is not known: that takes folds to choose on and "
            f"others to score on, and here {why}. Its score in the table is biased upward."
        )
    return f"{verdict} Expected {metric} of the winner on new rows: {_score(expected, metric)}."


def _leader(findings: Findings) -> list[str]:
    leader, test = findings.leader, findings.rank_test
    if leader is None or test is None:
        return []
    rank = f"the best mean rank, {test.mean_ranks[leader]:.1f} of {len(findings.best)}"
    if findings.having(Standing.INCOMPLETE):
        rank += ", among those with every score"
    if shortfalls := findings.shortfalls(leader):
        but = ", and ".join(f"on {listed(names)} it {why}" for why, names in shortfalls.items())
        return [f"Overall, {leader} has {rank}. But {but}, so choose for each dataset."]
    return [
        f"Use {leader} if one activation must serve all {len(findings.study)} datasets: it has "
        f"{rank}."
    ]


def _rivals(
    findings: Findings, sentences: Mapping[Standing, str], dataset: str | None = None
) -> list[str]:
    """A sentence for each standing that some activation has. What to avoid comes worst first."""
    return [
        sentence.format(
            names=listed(names[::-1] if standing is Standing.WORSE else names), dataset=dataset
        )
        for standing, sentence in sentences.items()
        if (names := findings.having(standing, dataset))
    ]


def _edges(findings: Findings, name: str) -> list[str]:
    edges = grid_edges(findings.study[name]) if name in findings.scored else []
    if not edges:
        return []
    return [f"The best is at an edge of the grid, {'; and at another, '.join(edges)}."]


def _limits(findings: Findings, datasets: list[str]) -> str:
    return f"{findings.held_fixed(datasets)} Under other settings the order may differ."


def _score(score: float, metric: str) -> str:
    return score_text(score, metric) + "%" * (metric in PERCENT)
