"""Holding related rows out together, in a fit whose rows stay on Dask's workers.

A fit measures its held-out errors on a sample of the rows: those with the smallest keys, which are
hashes. Where rows are related it samples whole groups, each as its mean row. So one worker finds
the groups from the rows' fingerprints, and only the rows of those that may be sampled come to it.
"""

from __future__ import annotations

import operator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._estimators.dask_inputs import (
    Survey,
    Weights,
    joined_fingerprints,
    sampled_rows,
    summary_of,
)
from fastelm._model.copies import Fingerprints
from fastelm._model.dask_blocks import DaskBlocks, computed, stacked, task
from fastelm._model.rows import Rows
from fastelm._model.targets import Targets
from fastelm._model.training import Training
from fastelm._runtime.team import ONE_THREAD, team

# What is kept of a row to find its copies takes about the room of this many cells of a sample.
_CELLS_OF_A_TRACE = 25


class Candidates(NamedTuple):
    """The distinct rows that may be in the sample, in the order of their `rows` among all.

    `weights` add up those of equal rows. `leaders`, which index these, and `held` are as
    `Related.for_leave_one_out` gives them, and so may be empty.
    """

    training: Training
    capacity: int
    rows: np.ndarray
    keys: np.ndarray
    targets: Targets
    weights: np.ndarray
    leaders: np.ndarray
    held: Floats

    def applied(self, evidence: Delayed, blocks: DaskBlocks) -> Delayed:
        """The evidence of blocks of `Rows`, knowing what to hold out with each sampled row."""
        their_X = None
        if len(self.leaders) and _samples_groups(self.training):
            own = blocks.mapped(partial(_among, self.rows), blocks.starts)
            their_X = task(stacked, own.pieces)
        return task(self._applied, evidence, their_X)

    def _applied(self, evidence: _core.Evidence, their_X: Matrix | None) -> _core.Evidence:
        with team(None) as t:  # no other task of the fit runs
            if their_X is not None and not evidence.complete:
                rows = Rows(their_X, self.targets, self.weights, self.training.encoding)
                examples = self.training.examples(rows)
                examples.set_related(self.leaders, self.held)
                evidence = _core.with_sampled_groups(t, evidence, examples, self.capacity)
            # A member that is no candidate is a group of its own, and is held out whole.
            places = pd.Index(self.keys).get_indexer(evidence.keys)
            groups, held, alone = self.leaders, self.held, len(self.keys) + np.arange(len(places))
            groups = np.where(places >= 0, groups[places], alone) if len(groups) else groups
            held = np.where(places >= 0, held[places], np.inf) if len(held) else held
            return _core.with_groups(t, evidence, groups.tolist(), held.tolist())


def find_candidates(
    training: Training, rows: DaskBlocks, weights: Weights, survey: Survey, capacity: int
) -> Candidates | None:
    """For a sample of `capacity` rows, or groups, from blocks of `Rows`, if any are related."""
    trace = partial(_traces, training, survey, weights.n_present)
    traces = summary_of(rows, trace, weights, rows.starts, merge=operator.add)
    return computed([task(partial(_candidates, training, capacity), traces)])[0]


class _Traces(NamedTuple):
    """Of some rows of one block: their places among all, and what tells which are related."""

    rows: np.ndarray
    keys: np.ndarray
    targets: np.ndarray
    weights: Floats
    fingerprints: Fingerprints


def _traces(
    training: Training, survey: Survey, n_present: int, rows: Rows, weights: Floats, start: int
) -> list[_Traces]:
    some = np.flatnonzero(sampled_rows(weights, start, n_present, _CELLS_OF_A_TRACE))
    keys = training.examples(rows, start).keys()
    prints = Fingerprints.of(rows.X, *survey, rows.encoding, ONE_THREAD, some)
    return [_Traces(start + some, keys[some], rows.targets.values[some], weights[some], prints)]


def _candidates(training: Training, capacity: int, traces: list[_Traces]) -> Candidates | None:
    *arrays, prints = zip(*traces, strict=True)
    rows, keys, values, weights = map(np.concatenate, arrays)
    classes, by_group = training.meaning.classes, _samples_groups(training)
    targets = Targets(values, classes)
    with team(None) as all_cores:  # no other task of the fit runs
        related = joined_fingerprints(prints).related(all_cores, weights, None, targets)
    leaders, held = related.for_leave_one_out(targets, weights)
    if not (len(leaders) or len(held)):
        return None

    sampled_by = keys[leaders] if by_group and len(leaders) else keys
    labels, n_classes = (np.empty(0, np.int64), 0) if classes is None else (values, len(classes))
    chosen = np.isin(sampled_by, _core.sampled_keys(sampled_by, labels, n_classes, capacity))
    # Equal rows have one key, and the first of them stands for all.
    codes = pd.factorize(keys[chosen])[0]
    firsts = np.flatnonzero(chosen)[np.unique(codes, return_index=True)[1]]
    if len(leaders):
        leaders = _places(keys[leaders[firsts]], keys[firsts], by_group)
    return Candidates(
        training,
        capacity,
        rows[firsts],
        keys[firsts],
        Targets(values[firsts], classes),
        np.bincount(codes, weights[chosen]),
        leaders,
        held[firsts] if len(held) else held,
    )


def _places(leading_keys: np.ndarray, keys: np.ndarray, by_group: bool) -> np.ndarray:
    """Where the leaders are among the candidates. Unless whole groups are, any label will do."""
    return pd.Index(keys).get_indexer(leading_keys) if by_group else pd.factorize(leading_keys)[0]


def _samples_groups(training: Training) -> bool:
    return not training.settings.sampled_dropout  # a mean of rows has no one dropout mask


def _among(wanted: np.ndarray, rows: Rows, start: int) -> Matrix:
    return rows.X[wanted[(start <= wanted) & (wanted < start + len(rows.weights))] - start]
