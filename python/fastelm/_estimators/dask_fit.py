"""Fitting a single ELM to a Dask array or DataFrame. The rows stay on the workers.

Whatever is learnt from the rows is learnt from each block, and the results are merged in a tree.
The core runs the same fit as for rows in memory, and calls back here for each pass over them.
"""

from __future__ import annotations

from functools import partial

from dask.delayed import Delayed
from sklearn.base import BaseEstimator

from fastelm import _core
from fastelm._backend.layer import as_seed
from fastelm._backend.types import Floats
from fastelm._estimators.dask_copies import find_candidates
from fastelm._estimators.dask_inputs import (
    encoded_blocks,
    learn_encoding,
    learn_scaler,
    summary_of,
    survey_of,
)
from fastelm._estimators.dask_targets import DaskTargets
from fastelm._estimators.data import record_inputs
from fastelm._model.dask_blocks import computed
from fastelm._model.evidence import copies_matter
from fastelm._model.fitted import Model
from fastelm._model.pairing import Partitions
from fastelm._model.rows import Rows
from fastelm._model.settings import Settings
from fastelm._model.training import Training
from fastelm._runtime.team import team


def fit_on_dask(
    estimator: BaseEstimator, X: object, y: object, sample_weight: object
) -> tuple[Training, Model]:
    """Fit a single ELM, and record its features and classes in the estimator."""
    seed = as_seed(estimator.random_state)
    Settings.of(estimator, 1, seed)  # a wrong setting is refused before any pass
    table = Partitions.of(X, "X")
    targets = DaskTargets.of(estimator, table, y, sample_weight)
    encoding, constants = learn_encoding(table, targets.weights)
    matrix = encoded_blocks(table, encoding, targets.weights)
    record_inputs(estimator, encoding)

    settings, weights = Settings.of(estimator, matrix.shape[1], seed), targets.fit_weights
    settings.require_memory(weights.n_present, matrix.shape[1], targets.n_outputs, in_parts=True)
    relates = copies_matter(settings.alpha, targets.meaning.classes is not None)
    survey = survey_of(matrix, weights) if relates else None
    features = settings.recipe.draw(learn_scaler(matrix, weights, encoding, settings.scale, survey))
    training = Training(
        settings, features, targets.meaning, encoding, None, constants, target_ends=targets.ends
    )

    rows = matrix.mapped(partial(Rows, encoding=encoding), targets.pieces, weights.pieces)

    def gathered(capacity: int | None) -> Delayed:
        gather, merge = partial(_gather, training, capacity), partial(_merge, capacity or 0)
        return summary_of(rows, gather, weights, rows.starts, merge=merge)

    def evidence(capacity: int) -> _core.Evidence:
        related = survey and find_candidates(training, rows, weights, survey, capacity)
        whole = gathered(capacity)
        return computed([related.applied(whole, rows) if related else whole])[0]

    def triangle() -> _core.Evidence:
        return computed([gathered(None)])[0]

    source = weights.n_present, features.n_neurons, evidence, triangle
    with team(estimator.n_threads) as t:
        return training.after_fit(*_core.fit_blocks(t, *source, settings.penalty, training.task()))


# Dask runs as many tasks at once as a worker has threads, so each of these keeps to one.
def _gather(
    training: Training, capacity: int | None, rows: Rows, _: Floats, start: int
) -> _core.Evidence:
    """A block's sums and a sample of at most `capacity` rows; or, without one, its QR factor."""
    with team(1) as one:
        if capacity is None:
            return _core.gather_triangle(one, training.examples(rows, start))
        return _core.gather(one, training.examples(rows, start), capacity)


def _merge(capacity: int, first: _core.Evidence, second: _core.Evidence) -> _core.Evidence:
    with team(1) as one:
        return _core.merge(one, first, second, capacity)
