"""Holding related rows out together, in a fit whose rows stay on Dask's workers.

A fit measures its held-out errors on a sample of the rows: those with the smallest keys, which are
hashes. Where rows are related it samples whole groups, each as its mean row. So one worker finds
the groups from the rows' fingerprints, and only the rows of those that may be sampled come to it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastelm import _core
from fastelm._estimators.spread_inputs import (
    Survey,
    Weights,
    joined_fingerprints,
    sampled_rows,
    summary_of,
)
from fastelm._model.copies import Fingerprints
from fastelm._model.rows import Rows
from fastelm._model.spread import SpreadBlocks, computed, stacked, task
from fastelm._model.targets import Targets
from fastelm._runtime.team import ONE_THREAD, team

# What is kept of a row to find its copies takes about the room of this many cells of a sample.
_CELLS_OF_A_TRACE = 25


class Candidates(NamedTuple):
    """The distinct rows that may be in the sample, in the order of their `rows` among all.

    `weights` add up those of equal rows. `leaders`, which index these, and `held` are as
    `Related.for_leave_one_out` gives them, and so may be empty.
    """

    rows: np.ndarray
    keys: np.ndarray
    targets: Targets
    weights: np.ndarray
    leaders: np.ndarray
    held: np.ndarray

    def matrix(self, blocks: SpreadBlocks) -> Any:
        """One task that gives their rows of X."""
        return task(stacked, blocks.mapped(partial(_among, self.rows), blocks.starts).pieces)

    def marked(self, evidence: _core.Evidence, team: _core.Team) -> _core.Evidence:
        """The evidence, knowing what to hold out with each member of its sample."""
        places = pd.Index(self.keys).get_indexer(evidence.keys)
        groups, held, alone = self.leaders, self.held, len(self.keys) + np.arange(len(places))
        groups = np.where(places >= 0, groups[places], alone) if len(groups) else groups
        held = np.where(places >= 0, held[places], np.inf) if len(held) else held
        return _core.with_groups(team, evidence, groups.tolist(), held.tolist())


def find_candidates(
    rows: SpreadBlocks,
    weights: Weights,
    survey: Survey,
    examples: Callable[[Rows, int], _core.TrainingRows],
    capacity: int,
    by_group: bool,
) -> Candidates | None:
    """For a sample of `capacity` rows, or groups, from blocks of `Rows`, if any are related."""
    trace = partial(_traces, survey, examples, weights.n_present)
    traces = summary_of(rows, trace, weights, rows.starts)
    return computed([task(partial(_candidates, capacity, by_group), traces)])[0]


class _Traces(NamedTuple):
    """For each block, some rows' places among all, keys, targets, weights and fingerprints."""

    blocks: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Fingerprints]]
    classes: np.ndarray | None

    def merged(self, other: _Traces) -> _Traces:
        return _Traces(self.blocks + other.blocks, self.classes)


def _traces(
    survey: Survey,
    examples: Callable[[Rows, int], _core.TrainingRows],
    n_present: int,
    rows: Rows,
    weights: np.ndarray,
    start: int,
) -> _Traces:
    some = np.flatnonzero(sampled_rows(weights, start, n_present, _CELLS_OF_A_TRACE))
    keys = examples(rows, start).keys()
    prints = Fingerprints.of(rows.X, *survey, rows.encoding, ONE_THREAD, some)
    block = start + some, keys[some], rows.targets.values[some], weights[some], prints
    return _Traces([block], rows.targets.classes)


def _candidates(capacity: int, by_group: bool, traces: _Traces) -> Candidates | None:
    *arrays, prints = zip(*traces.blocks, strict=True)
    rows, keys, values, weights = map(np.concatenate, arrays)
    targets = Targets(values, traces.classes)
    with team(None) as all_cores:  # no other task of the fit runs
        related = joined_fingerprints(prints).related(all_cores, weights, None, targets)
    leaders, held = related.for_leave_one_out(targets, weights)
    if not (len(leaders) or len(held)):
        return None

    sampled_by = keys[leaders] if by_group and len(leaders) else keys
    chosen = _among_smallest(sampled_by, capacity + 1)  # one more, so that the sample overflows
    n_classes = 0 if traces.classes is None else len(traces.classes)
    for code in range(n_classes):
        # A rare class has places of its own, though far fewer than an equal share.
        own = values == code
        chosen[own] |= _among_smallest(sampled_by[own], capacity // n_classes + 1)
    # Equal rows have one key, and the first of them stands for all.
    codes = pd.factorize(keys[chosen])[0]
    firsts = np.flatnonzero(chosen)[np.unique(codes, return_index=True)[1]]
    if len(leaders):
        leaders = _places(keys[leaders[firsts]], keys[firsts], by_group)
    return Candidates(
        rows[firsts],
        keys[firsts],
        Targets(values[firsts], traces.classes),
        np.bincount(codes, weights[chosen]),
        leaders,
        held[firsts] if len(held) else held,
    )


def _places(leading_keys: np.ndarray, keys: np.ndarray, by_group: bool) -> np.ndarray:
    """Where the leaders are among the candidates. Unless whole groups are, any label will do."""
    return pd.Index(keys).get_indexer(leading_keys) if by_group else pd.factorize(leading_keys)[0]


def _among_smallest(keys: np.ndarray, count: int) -> np.ndarray:
    return np.isin(keys, np.unique(keys)[:count])


def _among(rows: np.ndarray, X: Any, start: int) -> Any:
    return X[rows[(start <= rows) & (rows < start + X.shape[0])] - start]
