"""What the columns of a Dask collection mean, and how they are scaled. The rows stay put.

Means, deviations and ranges merge exactly. All else is learnt on one worker from a random sample,
with the cells that tell more than it does (_model/stand_in.py). Up to the sample's size that is
every row. A row of weight zero is absent, whatever it holds.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from scipy import sparse

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import as_float_array, canonical_csr, user_matrix
from fastelm._estimators.data import is_raw_table
from fastelm._model.blocks import Caller
from fastelm._model.copies import Fingerprints
from fastelm._model.dask_blocks import UNWATCHED, DaskBlocks, computed, stacked, task
from fastelm._model.growth import Constants, constant_cells, left_out
from fastelm._model.pairing import Partitions
from fastelm._model.ranges import encoding_of_ranges
from fastelm._model.rows import with_absent_rows_replaced
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, Scaler
from fastelm._model.stand_in import StandIn
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables import Encoding, as_table
from fastelm._tables.features import Number
from fastelm._tables.wild import wild_columns

Learnt = TypeVar("Learnt")
Summary = TypeVar("Summary")
Block: TypeAlias = Matrix | pd.DataFrame  # some of a caller's rows

# A sample has about this many cells, and this many rows, at most: some 100 MB on one worker.
_SAMPLE_CELLS, _SAMPLE_ROWS = 10_000_000, 2_000_000


class Weights(NamedTuple):
    """The rows' weights, (n,), for each block, and how many of all the rows have some."""

    pieces: Sequence[Delayed]
    n_present: int

    @classmethod
    def cut(cls, blocks: DaskBlocks, weights: Floats) -> Weights:
        return cls(blocks.cut(weights), int(np.count_nonzero(weights)))


class Survey(NamedTuple):
    """What merges exactly, of a matrix. `overlaps` are those that `Fingerprints.of` needs."""

    statistics: ColumnStatistics
    overlaps: np.ndarray

    @staticmethod
    def of(X: Matrix, weights: Floats) -> Survey:
        overlaps = _core.latest_overlaps(user_matrix(X), weights)
        return Survey(ColumnStatistics.of(X, weights, ONE_THREAD), overlaps)

    def merged(self, other: Survey) -> Survey:
        overlaps = np.maximum(self.overlaps, other.overlaps)
        return Survey(self.statistics.merged(other.statistics), overlaps)


def joined_fingerprints(blocks: Sequence[Fingerprints]) -> Fingerprints:
    points, keys = zip(*blocks, strict=True)
    return Fingerprints(np.asfortranarray(np.hstack(points)), np.asfortranarray(np.vstack(keys)))


def _by_own_method(first: Any, second: Any) -> Any:
    return first.merged(second)


def summary_of(
    blocks: DaskBlocks,
    summarise: Callable[..., Summary],
    weights: Weights,
    *others: Sequence[object],
    merge: Callable[[Summary, Summary], Summary] = _by_own_method,
) -> Delayed:
    """One task that merges `summarise(X, weights, *others)` of the blocks that have weight.

    By default the summaries merge by their method `merged`. `summarise` must be no class method,
    which Dask would pickle along with the globals that it uses.
    """
    summaries = blocks.mapped(partial(_if_weighted, summarise), weights.pieces, *others)
    return summaries.merged(partial(_merged, merge))


def _if_weighted(
    summarise: Callable[..., Summary], block: object, weights: Floats, *others: object
) -> Summary | None:
    return summarise(block, weights, *others) if weights.any() else None


def _merged(
    merge: Callable[[Summary, Summary], Summary], first: Summary | None, second: Summary | None
) -> Summary | None:
    if first is None or second is None:
        return second if first is None else first
    return merge(first, second)


def sampled_rows(weights: Floats, start: int, n_present: int, n_columns: float) -> np.ndarray:
    """Which rows of a block are in the sample. Each is drawn by a hash of its place among all."""
    share = min(_SAMPLE_ROWS, _SAMPLE_CELLS / max(n_columns, 1)) / n_present
    draws = pd.util.hash_array(start + np.arange(len(weights))) / 2.0**64
    return (draws <= share) & (weights > 0)


def learnt_from_stand_in(
    learn: Callable[[StandIn], tuple[Learnt, list[str]]],
    blocks: DaskBlocks,
    weights: Weights,
    columns: Sequence[int] | None = None,
    quiet: bool = False,
) -> Learnt:
    """`learn` runs on a worker, for all the columns or some. It returns its warnings too."""
    summarise = partial(_stand_in, weights.n_present, columns)
    [(learnt, messages)] = computed(
        [task(learn, summary_of(blocks, summarise, weights, blocks.starts))]
    )
    for message in [] if quiet else messages:
        warnings.warn(message, stacklevel=2)
    return learnt


def _stand_in(
    n_present: int, columns: Sequence[int] | None, X: Block, weights: Floats, start: int
) -> StandIn:
    table = as_table(with_absent_rows_replaced(X, weights)).dense(columns)
    table = replace(table, weights=weights, row_numbers=start + np.arange(len(weights)))
    return StandIn.of(table, sampled_rows(weights, start, n_present, len(table.names)))


def learn_encoding(
    table: Partitions, weights: Weights, raw: bool = False, quiet: bool = False
) -> tuple[Encoding, Constants]:
    """The encoding, and the cells of the columns that it leaves out because they never vary.

    `raw` says that the table is known to hold more than numbers without gaps.
    """
    if table.meta.ndim != 2:
        raise ValueError(
            "X must be 2-dimensional, with a column for each feature, and not a vector"
        )
    learn = partial(learnt_from_stand_in, _encoding_of, table, weights, quiet=quiet)
    if raw or is_raw_table(table.meta):
        return learn()
    found = _from_sample(partial(_suspects, weights.n_present), table, weights, UNWATCHED)
    if found is None:
        return learn()

    statistics, suspects = found
    names = getattr(table.meta, "columns", None)
    named = names is not None and all(isinstance(name, str) for name in names)
    encoding = encoding_of_ranges(statistics, names if named else None, weights.n_present)
    if not suspects:
        return encoding, {}
    features, examined = list(encoding.features), learn(suspects)[0]
    for source, feature in zip(examined.sources, examined.features, strict=True):
        if isinstance(feature, Number) and feature.had_wild_cells:
            features[suspects[source]] = replace(feature, name=encoding.names[suspects[source]])
    return replace(encoding, features=features), {}


def _encoding_of(stand_in: StandIn) -> tuple[tuple[Encoding, Constants], list[str]]:
    encoding, messages = stand_in.encoding()
    constants: Constants = {}
    for name in left_out(encoding):
        constants |= constant_cells(stand_in.column(encoding.names.index(name)), [name])
    return (encoding, constants), messages


def encoded_blocks(
    table: Partitions, encoding: Encoding, weights: Weights, in_bounds: bool = True
) -> DaskBlocks:
    """The blocks as matrices. Rows that the encoding has seen are `in_bounds`, unless wild."""
    wild = any(each.had_wild_cells for each in encoding.numbers)
    unchanged = in_bounds and encoding.plain and not wild
    encode = partial(_matrix, encoding, unchanged)
    return table.mapped(encode, weights.pieces, width=encoding.n_outputs)


def _matrix(encoding: Encoding, unchanged: bool, X: Block, weights: Floats) -> Matrix:
    if not weights.any():  # a sweep still predicts these rows, so they get harmless values
        row = np.zeros((1, encoding.n_outputs))
        row = encoding.bounded(row) if encoding.plain else row
        is_sparse = sparse.issparse(X) or encoding.is_wide
        return (sparse.csr_array(row) if is_sparse else row)[np.zeros(len(weights), int)]
    X = with_absent_rows_replaced(X, weights)
    if is_raw_table(X) or not encoding.plain:
        return encoding.apply(replace(as_table(X), quiet=True))
    return _numbers(X) if unchanged else encoding.bounded(_numbers(X))


def _numbers(X: Block) -> Matrix:
    if sparse.issparse(X):
        as_float_array(np.append(X.data, 0), "a block of X")
        return canonical_csr(X)
    return as_float_array(X, "a block of X", 2, keep_float32=True)


class _Sample(NamedTuple):
    """Some rows of a matrix in parts, their weights, and the statistics of all the rows.

    Those are None for a frame that has gaps, and so is no matrix yet.
    """

    parts: list[Matrix]
    weights: list[np.ndarray]
    statistics: ColumnStatistics | None

    @staticmethod
    def of(n_present: int, X: Block, weights: Floats, start: int) -> _Sample:
        if is_raw_table(X := with_absent_rows_replaced(X, weights)):
            return _Sample([], [], None)
        X = _numbers(X)
        rows = sampled_rows(weights, start, n_present, X.size / X.shape[0])  # the stored cells
        return _Sample([X[rows]], [weights[rows]], ColumnStatistics.of(X, weights, ONE_THREAD))

    def merged(self, other: _Sample) -> _Sample:
        if self.statistics is None or other.statistics is None:
            return _Sample([], [], None)
        statistics = self.statistics.merged(other.statistics)
        return _Sample(self.parts + other.parts, self.weights + other.weights, statistics)


def _from_sample(
    learn: Callable[[_Sample], Learnt], blocks: DaskBlocks, weights: Weights, caller: Caller
) -> Learnt:
    sample = summary_of(blocks, partial(_Sample.of, weights.n_present), weights, blocks.starts)
    return computed([task(learn, sample)], caller)[0]


def _suspects(n_present: int, sample: _Sample) -> tuple[ColumnStatistics, list[int]] | None:
    """The statistics, and the columns in which a sampled cell or one of the ends looks wild."""
    if (statistics := sample.statistics) is None:
        return None
    ends = np.array([statistics.minimum, statistics.maximum])
    is_whole = sum(map(len, sample.weights)) == n_present
    X = stacked(sample.parts if is_whole else [*sample.parts, ends])
    return statistics, [each.column for each in wild_columns(X, None, *ends)]


def survey_of(matrix: DaskBlocks, weights: Weights, caller: Caller = UNWATCHED) -> Survey:
    return computed([summary_of(matrix, Survey.of, weights)], caller)[0]


def learn_scaler(
    matrix: DaskBlocks,
    weights: Weights,
    encoding: Encoding,
    scale: str | None,
    survey: Survey | None = None,
    caller: Caller = UNWATCHED,
) -> Scaler:
    """The scaling of all the blocks. Their `survey` under these weights may save a pass."""
    if scale not in LEARNT_SCALES:
        return Scaler.fixed(matrix.shape[1], scale)
    if scale == "robust":
        statistics = _from_sample(_robust_statistics, matrix, weights, caller)
    else:
        statistics = (survey or survey_of(matrix, weights, caller)).statistics
    indicators = None if encoding.plain else encoding.indicators
    return Scaler.from_statistics(statistics, scale, indicators)


def _robust_statistics(sample: _Sample) -> ColumnStatistics:
    assert sample.statistics is not None
    X, weights = stacked(sample.parts), np.concatenate(sample.weights)
    robust = Scaler.fit(X, "robust", ONE_THREAD, weights)
    return sample.statistics._replace(mean=robust.offset, std=robust.spread)
