"""Dask arrays and DataFrames as training data. Their rows stay on the workers.

Whatever is learnt from the rows is learnt from each block, and the results are merged in a tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from fastelm import _core
from fastelm._arrays.layer import as_seed
from fastelm._arrays.validation import as_float_array
from fastelm._estimators.data import check_labels, is_raw_table, record_inputs
from fastelm._model.blocks import Caller
from fastelm._model.evidence import with_smaller_sample
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.ranges import encoding_of_ranges
from fastelm._model.rows import Rows, check_weights, refuse_stray_class_weights, require_some_weight
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, Scaler
from fastelm._model.settings import Settings, require_fit_memory
from fastelm._model.spread import SpreadBlocks, computed, parcel, task
from fastelm._model.targets import Outputs, Targets
from fastelm._model.training import Training
from fastelm._runtime.team import ONE_THREAD, team
from fastelm._tables import Encoding
from fastelm._tables.features import Text
from fastelm._tables.frames import canonical_csr

# Categories and quantiles do not merge. They are learnt on one worker, from at most this many
# evenly spaced rows and about this many cells.
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 10_000_000

_CALLER = Caller(ONE_THREAD)


def fit_spread(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Training, Model]:
    """Fit a single ELM, and record its features and classes in the estimator."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    seed = as_seed(estimator.random_state)
    Settings.of(estimator, 1, seed)  # a wrong setting is refused before any pass
    table = SpreadBlocks.of(X, "X", _CALLER)
    labels = table.beside(y, "y", _CALLER)
    lengths = [block.stop - block.start for block in table.bounds]
    given = zip(table.beside(sample_weight, "sample_weight", _CALLER), lengths, strict=True)
    weights = SpreadBlocks([task(check_weights, *each) for each in given], lengths)
    meaning, n_outputs, factors = _learn_targets(estimator, weights, labels)
    encoding, matrix = encoded_blocks(table, X, weights.pieces)
    record_inputs(estimator, encoding)

    settings = Settings.of(estimator, matrix.shape[1], seed)
    rows = matrix.mapped(partial(_rows, meaning, factors, encoding), labels, weights.pieces)
    fit_weights = rows.mapped(_weights_of).pieces
    features = settings.recipe.draw(spread_scaler(matrix, fit_weights, encoding, settings.scale))
    n_rows, width = matrix.shape[0], features.n_neurons
    shape = _core.FitShape(n_rows, matrix.shape[1], width, n_outputs, False)
    require_fit_memory(_core.fit_bytes(shape), width, n_outputs)

    # As in a local fit, the held-out errors come from a sample, or from all rows if they are few.
    capacity = _core.judged_rows if settings.alpha is None else _core.kept_rows
    capacity = max(capacity, n_rows) if n_rows <= width + 1 else capacity
    starts = [block.start for block in rows.bounds]
    for triangular in (False, True):
        leaves = rows.mapped(partial(_gather, settings, features, capacity, triangular), starts)
        root = leaves.merged(partial(_merge_evidence, capacity))
        [solved] = computed([task(partial(_solve, settings, meaning), root)], _CALLER)
        if solved is not None:
            break
    readout, evidence = solved
    model = Model(features, readout, meaning, encoding)
    return Training(settings, features, meaning, encoding, evidence), model


def encoded_blocks(
    table: SpreadBlocks, X: Any, weights: Sequence[Any]
) -> tuple[Encoding, SpreadBlocks]:
    """The encoding of the collection X, whose rows are `table`, and its blocks as matrices."""
    names = getattr(X, "columns", None)
    if X.ndim != 2:
        raise ValueError(
            "X must be 2-dimensional, with a column for each feature, and not a vector"
        )
    numeric = names is None or all(dtype.kind in "biuf" for dtype in X.dtypes)
    found = _reduced(table.mapped(_survey, weights), _merge_surveys) if numeric else _Survey(True)
    if found.raw:
        encoding = _learn_encoding(table, weights, len(X.columns))
        return encoding, table.mapped(encoding.apply, width=encoding.n_outputs)
    assert found.statistics is not None  # some row has weight
    named = names is not None and all(isinstance(name, str) for name in names)
    encoding = encoding_of_ranges(found.statistics, names if named else None, table.shape[0])
    return encoding, table.mapped(_numbers, width=encoding.n_outputs)


def spread_scaler(
    matrix: SpreadBlocks,
    weights: Sequence[Any],
    encoding: Encoding,
    scale: str | None,
    caller: Caller = _CALLER,
) -> Scaler:
    """The scaling of all the blocks, given each one's row weights."""
    if scale not in LEARNT_SCALES:
        return Scaler.fixed(matrix.shape[1], scale)
    statistics = _reduced(matrix.mapped(_survey, weights), _merge_surveys, caller).statistics
    indicators = None if encoding.plain else encoding.indicators
    if scale == "robust":
        sample = _sample(matrix, weights, matrix.shape[1])
        [of_sample] = computed([task(_robust_scaler, sample)], caller)
        statistics = statistics._replace(mean=of_sample.offset, std=of_sample.spread)
    return Scaler.from_statistics(statistics, scale, indicators)


def _reduced(blocks: SpreadBlocks, merge: Any, caller: Caller = _CALLER) -> Any:
    return computed([blocks.merged(merge)], caller)[0]


class _Survey(NamedTuple):
    """Whether some rows need the encoder and, if not and they have weight, their statistics."""

    raw: bool
    weight: float = 0.0
    statistics: ColumnStatistics | None = None


def _survey(X: Any, weights: np.ndarray | None) -> _Survey:
    if is_raw_table(X):
        return _Survey(True)
    X = _numbers(X)
    weight = X.shape[0] if weights is None else weights.sum()
    return _Survey(False, weight, ColumnStatistics.of(X, weights, ONE_THREAD) if weight else None)


def _merge_surveys(first: _Survey, second: _Survey) -> _Survey:
    """The variance of two sets of rows is the mean of theirs plus the variance of their means."""
    a, b = first.statistics, second.statistics
    if a is None or b is None:
        return (second if a is None else first)._replace(raw=first.raw or second.raw)
    return _Survey(first.raw or second.raw, first.weight + second.weight, a.merged(b))


def _numbers(X: Any) -> Any:
    if sparse.issparse(X):
        as_float_array(np.append(X.data, 0), "a block of X")
        return canonical_csr(X)
    return as_float_array(X, "a block of X", 2, keep_float32=True)


def _sample(blocks: SpreadBlocks, weights: Sequence[Any], n_columns: int) -> Any:
    """One task that gives evenly spaced rows and their weights."""
    step = -(-blocks.shape[0] // max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // n_columns), 1))
    spacings = [parcel(slice(-block.start % step, None, step)) for block in blocks.bounds]
    return task(_stacked, blocks.mapped(_spaced_rows, weights, spacings).pieces)


def _spaced_rows(X: Any, weights: np.ndarray | None, rows: slice) -> tuple[Any, np.ndarray]:
    some = getattr(X, "iloc", X)[rows].copy()
    return some, np.ones(some.shape[0]) if weights is None else weights[rows].copy()


def _stacked(samples: list[tuple[Any, np.ndarray]]) -> tuple[Any, np.ndarray]:
    parts, weights = zip(*samples, strict=True)
    stack = sparse.vstack if sparse.issparse(parts[0]) else np.vstack
    return (pd.concat if hasattr(parts[0], "iloc") else stack)(parts), np.concatenate(weights)


def _robust_scaler(sample: tuple[Any, np.ndarray]) -> Scaler:
    return Scaler.fit(sample[0], "robust", ONE_THREAD, sample[1])


def _learn_encoding(table: SpreadBlocks, weights: Sequence[Any], n_columns: int) -> Encoding:
    """Its kinds and categories come from a sample, and its ranges from all the rows."""
    [encoding] = computed([task(_encoding_of, _sample(table, weights, n_columns))], _CALLER)
    return _reduced(table.mapped(partial(_widened, encoding), weights), _merge_encodings)


def _encoding_of(sample: tuple[Any, np.ndarray]) -> Encoding:
    return Encoding.learn(*sample)


def _widened(encoding: Encoding, X: Any, weights: np.ndarray | None) -> Encoding:
    return encoding.widened(X, weights) if weights is None or weights.any() else encoding


def _merge_encodings(first: Any, second: Any) -> Encoding:
    features = [
        a if isinstance(a, Text) else replace(a, low=min(a.low, b.low), high=max(a.high, b.high))
        for a, b in zip(first.features, second.features, strict=True)
    ]
    return replace(first, features=features)


def _learn_targets(
    estimator: Any, weights: SpreadBlocks, labels: Sequence[Any]
) -> tuple[Outputs, int, np.ndarray | None]:
    """What y means, the number of outputs, and each class's factor on the weights of its rows."""
    if not is_classifier(estimator):
        shape, weight = _reduced(weights.mapped(_numeric_targets, labels), _merge_numeric_targets)
        require_some_weight(np.array(weight))
        return Outputs(None, one_target=not shape), shape[0] if shape else 1, None
    classes, totals = _reduced(weights.mapped(_class_totals, labels), _merge_class_totals)
    if len(classes) < 2:
        raise ValueError("y has only one class; a classifier needs at least two")
    refuse_stray_class_weights(estimator.class_weight, classes)
    estimator.classes_ = classes
    # For the factors, one row of a class's whole weight stands for all its rows.
    one_each = Rows(None, Targets(np.arange(len(classes)), classes), totals, Encoding.of_numbers(1))
    factors = one_each.class_factors(estimator.class_weight)
    require_some_weight(factors * totals)
    return Outputs(classes), len(classes), factors


def _numeric_targets(weights: np.ndarray, y: Any) -> tuple[tuple[int, ...], float]:
    return as_float_array(y, "y", ndim=(1, 2)).shape[1:], weights.sum()


def _merge_numeric_targets(first: Any, second: Any) -> tuple[tuple[int, ...], float]:
    return first[0], first[1] + second[1]


def _class_totals(weights: np.ndarray, y: Any) -> tuple[np.ndarray, np.ndarray]:
    codes, classes = check_labels(y)
    return classes, np.bincount(codes, weights)


def _merge_class_totals(first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, totals = map(np.concatenate, zip(first, second, strict=True))
    return _class_totals(totals, classes)


def _rows(
    meaning: Outputs, factors: Any, encoding: Encoding, X: Any, y: Any, weights: np.ndarray
) -> Rows:
    if meaning.classes is None:
        values = np.ascontiguousarray(as_float_array(y, "y")).reshape(len(weights), -1)
        return Rows(X, Targets(values), weights, encoding)
    codes, own = check_labels(y)
    codes = pd.Index(meaning.classes).get_indexer(own).astype(np.int64)[codes]
    return Rows(X, Targets(codes, meaning.classes), weights * factors[codes], encoding)


def _weights_of(rows: Rows) -> np.ndarray:
    return rows.weights


def _gather(
    settings: Settings,
    features: FeatureMap,
    capacity: int,
    triangular: bool,
    rows: Rows,
    start: int,
) -> _core.Evidence | None:
    if not rows.weights.any():
        return None
    examples = rows.core(features, settings.sampled_dropout, settings.seed, start)
    with team(1) as one:
        return (_core.gather_triangle if triangular else _core.gather)(one, examples, capacity)


def _merge_evidence(capacity: int, first: Any, second: Any) -> _core.Evidence | None:
    if first is None or second is None:
        return second if first is None else first
    with team(1) as one:
        return _core.merge(one, first, second, capacity)


def _solve(
    settings: Settings, meaning: Outputs, evidence: _core.Evidence
) -> tuple[Readout, _core.Evidence] | None:
    """None if H is too ill-conditioned for the scatter form. No other task of the fit runs."""
    classifies = meaning.classes is not None
    wanted = _core.Task(classifies, settings.fit_intercept, calibrates=classifies)
    with team(None) as all_cores:
        readout = _core.try_solve_evidence(all_cores, evidence, settings.penalty, wanted)
    if readout is None:
        return None
    return Readout.of(readout), with_smaller_sample(evidence, _core.kept_rows)
