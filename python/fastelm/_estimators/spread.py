"""Fitting a single ELM to a Dask array or DataFrame. The rows stay on the workers.

Whatever is learnt from the rows is learnt from each block, and the results are merged in a tree.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.layer import as_seed
from fastelm._estimators.data import record_inputs
from fastelm._estimators.spread_copies import Candidates, find_candidates
from fastelm._estimators.spread_inputs import (
    encoded_blocks,
    learn_encoding,
    spread_scaler,
    summary_of,
    survey_of,
)
from fastelm._estimators.spread_targets import SpreadTargets
from fastelm._model.evidence import copies_matter
from fastelm._model.fitted import Model, Readout
from fastelm._model.pairing import Partitions
from fastelm._model.rows import Rows
from fastelm._model.settings import Settings, require_fit_memory
from fastelm._model.spread import computed, task
from fastelm._model.targets import Targets
from fastelm._model.training import Training
from fastelm._runtime.team import team
from fastelm._tables import Encoding


def fit_spread(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Training, Model]:
    """Fit a single ELM, and record its features and classes in the estimator."""
    seed = as_seed(estimator.random_state)
    Settings.of(estimator, 1, seed)  # a wrong setting is refused before any pass
    table = Partitions.of(X, "X")
    targets = SpreadTargets.of(estimator, table, y, sample_weight)
    encoding, constants = learn_encoding(table, targets.weights)
    matrix = encoded_blocks(table, encoding, targets.weights)
    record_inputs(estimator, encoding)

    settings, weights = Settings.of(estimator, matrix.shape[1], seed), targets.fit_weights
    n_rows, width = weights.n_present, settings.recipe.n_columns(matrix.shape[1])
    shape = _core.FitShape(n_rows, matrix.shape[1], width, targets.n_outputs, False)
    require_fit_memory(_core.fit_bytes(shape), width, targets.n_outputs)
    classifies = targets.meaning.classes is not None
    relates = copies_matter(settings.alpha, classifies)
    survey = survey_of(matrix, weights) if relates else None
    features = settings.recipe.draw(
        spread_scaler(matrix, weights, encoding, settings.scale, survey)
    )

    # As in a local fit, the held-out errors come from a sample, or from all rows if they are few.
    capacity = _core.judged_rows if settings.alpha is None else _core.kept_rows
    capacity = max(capacity, n_rows) if n_rows <= width + 1 else capacity
    begun = Training(settings, features, targets.meaning, encoding, None, target_ends=targets.ends)
    fit = _Fit(begun, capacity)
    rows = matrix.mapped(partial(_rows, encoding), targets.pieces, weights.pieces)
    candidates = their_X = None
    if survey is not None:
        by_group = not settings.sampled_dropout  # a mean of rows has no one dropout mask
        candidates = find_candidates(rows, weights, survey, begun.examples, capacity, by_group)
        if candidates and by_group and len(candidates.leaders):
            their_X = candidates.matrix(matrix)
    for triangular in (False, True):
        root = summary_of(rows, partial(fit.gather, triangular), weights, rows.starts)
        [solved] = computed([task(partial(fit.solve, candidates), root, their_X)])
        if solved is not None:
            break
    readout, evidence = solved
    model = Model(features, readout, targets.meaning, encoding)
    return replace(begun, evidence=evidence, constants=constants), model


def _rows(encoding: Encoding, X: Any, targets: Targets, weights: np.ndarray) -> Rows:
    return Rows(X, targets, weights, encoding)


class _Gathered(NamedTuple):
    evidence: _core.Evidence
    capacity: int

    def merged(self, other: _Gathered) -> _Gathered:
        with team(1) as one:
            evidence = _core.merge(one, self.evidence, other.evidence, self.capacity)
        return _Gathered(evidence, self.capacity)


class _Fit(NamedTuple):
    """The steps that run on the workers. The evidence's sample has at most `capacity` rows."""

    training: Training
    capacity: int

    def gather(self, triangular: bool, rows: Rows, _: np.ndarray, start: int) -> _Gathered:
        gather = _core.gather_triangle if triangular else _core.gather
        with team(1) as one:
            return _Gathered(
                gather(one, self.training.examples(rows, start), self.capacity), self.capacity
            )

    def solve(
        self, candidates: Candidates | None, gathered: _Gathered, their_X: Any
    ) -> tuple[Readout, _core.Evidence] | None:
        """None if H is too ill-conditioned for the scatter form. No other task of the fit runs."""
        classifies, evidence = self.training.meaning.classes is not None, gathered.evidence
        wanted = _core.Task(classifies, self.training.settings.fit_intercept, calibrates=classifies)
        with team(None) as t:
            if candidates and their_X is not None and not evidence.complete:
                rows = Rows(their_X, candidates.targets, candidates.weights, self.training.encoding)
                examples = self.training.examples(rows)
                examples.set_related(candidates.leaders, candidates.held)
                of_groups = _core.gather(t, examples, self.capacity)
                evidence = _with_sample(evidence, of_groups, of_groups.weights)
            judged = candidates.marked(evidence, t) if candidates else evidence
            readout = _core.try_solve_evidence(t, judged, self.training.settings.penalty, wanted)
            if readout is None:
                return None
            if evidence.form != _core.Form.none and len(evidence.keys) > _core.kept_rows:
                # A merge keeps each class's share of the smaller sample, but counts all rows twice.
                twice = _core.merge(t, evidence, evidence, _core.kept_rows)
                evidence = _with_sample(evidence, twice, twice.weights / 2)
        return Readout.of(readout), evidence


def _with_sample(sums: _core.Evidence, some: _core.Evidence, weights: np.ndarray) -> _core.Evidence:
    """The `sums` of all the rows, with the sample of `some` under these weights."""
    names = "n_neurons", "n_rows", "mask_rate", "weight", "form"
    return _core.Evidence(
        **{name: getattr(sums, name) for name in names},
        mean=sums.mean.ravel(),
        moments=sums.moments.T,
        complete=False,
        keys=some.keys,
        weights=weights,
        sample=some.sample.T,
    )
