"""What a study shows, in plain sentences."""

from collections.abc import Iterable

import pandas as pd

from fastelm._selection.statistics import LEVEL, RankTest
from fastelm._sweep import SweepResult
from fastelm._sweep.standings import beats_a_constant, constant_score, grid_edges
from fastelm._tools.report.findings import PERCENT, Findings, score_text

_MOST_NAMES = 8


def conclusion(findings: Findings) -> list[str]:
    """The paragraphs that open the report."""
    if len(findings.study) == 1:
        return on_dataset(findings, *findings.study)
    scored = {name: findings.study[name] for name, b in findings.boards.items() if not b.empty}
    if not scored:
        return ["No activation has a score on any dataset."]
    paragraphs = [] if findings.rank_test is None else _across(findings, findings.rank_test)
    winners = (f"on {name}, {_winner(findings, name)}" for name in scored)
    paragraphs.append(f"For one dataset, use its own best: {'; '.join(winners)}.")

    edges: dict[str, list[str]] = {}
    for name, result in scored.items():
        if edge := _edge(result):
            edges.setdefault(edge, []).append(name)
    at_edges = [f"On {_listed(names)}, the best is at {edge}." for edge, names in edges.items()]
    paragraphs.append(" ".join(at_edges) or "No dataset's best is at an edge of the grid.")
    if idle := [name for name, result in scored.items() if beats_a_constant(result) is False]:
        paragraphs.append(f"On {_listed(idle)}, the best is no better than a constant.")
    return paragraphs


def on_dataset(findings: Findings, name: str) -> list[str]:
    """What to use on one dataset, what is tied with it, what to avoid, and what to try next."""
    result, board = findings.study[name], findings.boards[name]
    if board.empty:
        return ["No activation has a score."]
    score = _score(board["score"].iloc[0], result.scoring)
    use = f"Use {_winner(findings, name)}: its mean {result.scoring} is {score}."
    if beats_a_constant(result) is False:
        use += (
            f" But within the noise of the folds that is no better than a constant, which scores "
            f"{_score(constant_score(result), result.scoring)}."
        )
    edge = _edge(result)
    return [
        use,
        *_rivals(board, list(findings.failed[name])),
        f"The best is at {edge}." if edge else "The best is not at an edge of the grid.",
    ]


def _edge(result: SweepResult) -> str:
    edges = grid_edges(result)
    return f"an edge of the grid, {'; and at another, '.join(edges)}" if edges else ""


def _rivals(board: pd.DataFrame, failed: list[str]) -> list[str]:
    tied, worse = board.index[board["tied"]], board.index[board["worse"]][::-1]
    if len(board) + len(failed) == 1:
        return []
    if len(board) > 1 and board["p_value"].isna().all():
        ties, avoid = "These folds allow no test of whether the others are worse.", []
    else:
        ties = f"Statistically tied with it: {_listed(tied) or 'none'}."
        avoid = [f"Avoid {_listed(worse)}: significantly worse."] if len(worse) else []
        if len(erratic := board.index[board["erratic"]][::-1]):
            avoid.append(
                f"Avoid {_listed(erratic)}: far worse than a constant on average, with folds that "
                "vary too much for the test."
            )
        if not avoid and not failed:
            avoid = [
                f"None is significantly worse, so there is none to avoid.{_weakest(board.index)}"
            ]
    if failed:
        avoid.append(f"Avoid {_listed(failed)}, which failed.")
    return [ties, " ".join(avoid)] if avoid else [ties]


def _across(findings: Findings, test: RankTest) -> list[str]:
    order, n_datasets = findings.best.index, len(findings.study)
    use = (
        f"Use {order[0]} if one activation must serve all {n_datasets} datasets: it has the best "
        f"mean rank, {test.mean_ranks.iloc[0]:.1f} of {len(order)}."
    )
    if test.p_value < LEVEL:
        tied = _listed(order[1:][test.tied.iloc[1:]]) or "none"
        use += f" Statistically tied with it in rank: {tied}."
    else:
        use += " In rank, all the others are statistically tied with it."

    losses = pd.Series(0, order)
    for name, board in findings.boards.items():
        losses[[*board.index[board["worse"] | board["erratic"]], *findings.failed[name]]] += 1
    rivals = order[:0:-1]  # the worst first
    reasons = {
        "significantly worse in rank": ~test.tied,
        "clearly worse than the best, or failed, on at least half of the datasets taken singly": (
            test.tied & (2 * losses >= n_datasets)
        ),
    }
    avoid = [
        f"Avoid {_listed(rivals[applies[rivals]])}: {reason}."
        for reason, applies in reasons.items()
        if applies[rivals].any()
    ]
    none = "None is significantly worse in rank or on half of the datasets, so there is none to"
    return [use, " ".join(avoid) or f"{none} avoid.{_weakest(order)}"]


def _weakest(ranked: pd.Index) -> str:
    """A sentence on the last three, where the list is long enough for them to stand apart."""
    return f" The weakest are {_listed(ranked[:-4:-1])}." if len(ranked) > _MOST_NAMES else ""


def _winner(findings: Findings, name: str) -> str:
    top = next(findings.boards[name].itertuples())
    penalty = f" and alpha = {top.alpha:g}" if findings.has_penalties else ""
    return f"{top.Index} with {top.n_hidden} neurons{penalty}"


def _score(score: float, metric: str) -> str:
    return score_text(score, metric) + "%" * (metric in PERCENT)


def _listed(names: Iterable[str]) -> str:
    """As in "a, b and c". A long list ends in a count."""
    words = list(names)
    if len(words) > _MOST_NAMES + 1:
        words[_MOST_NAMES:] = [f"{len(words) - _MOST_NAMES} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
