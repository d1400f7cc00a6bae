"""The fitted map from a table to the matrix that a model sees."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from itertools import accumulate, chain, compress
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastelm._backend.types import Json, Matrix, Sparse, TableLike
from fastelm._runtime.resources import require_memory
from fastelm._tables import record as records
from fastelm._tables.categories import GAP
from fastelm._tables.column import MISSING
from fastelm._tables.features import Date, Feature, Number, Text, Values, is_plain, width_of
from fastelm._tables.frames import as_table
from fastelm._tables.learning import learn_features
from fastelm._tables.matching import match_columns, match_libsvm
from fastelm._tables.messages import count, listing, quote
from fastelm._tables.numbers import by_column
from fastelm._tables.table import Table
from fastelm._tables.trends import moved_together
from fastelm._tables.wild import ends_of, lies_within

_FEW_CELLS = 512  # up to here, plain Python on each cell beats NumPy on each column
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_MANY_CELLS = 2**21  # of a larger array, the fresh pages cost more time than filling them
_MOST_DENSE_CATEGORIES = 200  # in one column; with more, the matrix is nearly all zeros


@dataclass(frozen=True)
class Encoding:
    """What each column of a training table meant, and so how any table becomes numbers.

    `names` are all the columns of the training table, its `targets` included, and `header` says
    whether it named them. `features` make up the matrix, in order. An earlier `version` is the
    handling that a stored model was made with: docs/files.md compares them.
    """

    names: list[str]
    features: list[Feature]
    header: bool = True
    targets: list[str] = field(default_factory=list)
    missing: Sequence[str] = ()
    version: int = records.VERSION

    @classmethod
    def learn(cls, X: TableLike, weights: ArrayLike | None = None) -> Encoding:
        """Learn from a frame, an array, a sparse matrix or a `Table`.

        A row of weight 2 counts as a repeated row, and one of weight 0 as absent. What is left
        out, encoded or filled is added to a `Table`'s notes; what looks like a mistake warns.
        """
        table = as_table(X)
        return cls.of_features(table, learn_features(table, weights)[0])

    @classmethod
    def learn_and_apply(
        cls, X: TableLike, weights: ArrayLike | None = None, coded: bool = False
    ) -> tuple[Encoding, Matrix]:
        """Return the encoding and the matrix of X, which is parsed and warned about only once."""
        table = as_table(X)
        features, values = learn_features(table, weights, coded)
        self = cls.of_features(table, features)
        if self.takes_as_it_is(X):
            return self, X
        if values is None:
            return self, self.apply(replace(table, quiet=True))
        as_read = table.source and self.plain and not any(f.had_wild_cells for f in self.numbers)
        if as_read and (matrix := _matrix_behind([each.numbers for each in values])) is not None:
            return self, matrix
        return self, self._in_precision_of(table, self._matrix(table, values))

    @classmethod
    def of_features(cls, table: Table, features: list[Feature]) -> Encoding:
        return cls(table.names, features, table.has_header, table.targets, list(table.missing))

    @classmethod
    def of_numbers(cls, columns: int | Iterable[str]) -> Encoding:
        """Return the encoding of a model that takes these columns, or this many, as they are."""
        if isinstance(columns, int):
            return _of_unnamed_numbers(columns)
        names = list(map(str, columns))
        return cls(names, [Number(name, "number", np.nan) for name in names], version=1)

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out what has been cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the training table's columns, without its targets."""
        targets = set(self.targets)
        return [name for name in self.names if name not in targets]

    @cached_property
    def output_names(self) -> list[str]:
        return [output.name for feature in self.features for output in feature.outputs()]

    @cached_property
    def n_outputs(self) -> int:
        return len(self.features) if self.plain else sum(self._widths)

    @cached_property
    def sources(self) -> np.ndarray:
        """For each output, the index in `inputs` of the column that it comes from."""
        return np.repeat(self._input_indices, self._widths)

    @cached_property
    def indicators(self) -> np.ndarray:
        """For each output, whether it is a 0/1 indicator, which is not to be standardised."""
        flags = [
            [True] * f.n_indicators if _is_one_hot(f) else [each.indicator for each in f.outputs()]
            for f in self.features
        ]
        return np.concatenate(flags) & (self.version > 1)

    @cached_property
    def is_wide(self) -> bool:
        """Whether the matrix is CSR, since it is mostly the indicators of many categories."""
        most = max((len(f.categories) for f in self.features if _is_one_hot(f)), default=0)
        return most > _MOST_DENSE_CATEGORIES and 2 * sum(self._n_cells) < self.n_outputs

    @cached_property
    def row_cells(self) -> int:
        """The most cells that the matrix stores for a row."""
        return sum(self._n_cells) if self.is_wide else self.n_outputs

    @cached_property
    def plain(self) -> bool:
        """Whether the outputs are the inputs' own numbers, one for one."""
        return len(self.features) == len(self.inputs) and all(map(is_plain, self.features))

    @cached_property
    def first_outputs(self) -> np.ndarray:
        """For each feature, the index of its first output."""
        if self.plain:  # a stream asks this of each new encoding, and the widths are slow to list
            return np.arange(len(self.features))
        return np.cumsum([0, *self._widths])[:-1]

    @cached_property
    def code_outputs(self) -> np.ndarray:
        """The indices of the outputs that number a column's categories."""
        coded = [isinstance(f, Text) and f.coded is not None for f in self.features]
        return self.first_outputs[coded]

    @cached_property
    def linked_dates(self) -> dict[int, Date]:
        """The dates whose trends move together, by the output that is each one's trend."""
        placed = zip(self.first_outputs.tolist(), self.features, strict=True)
        dates = {at: f for at, f in placed if isinstance(f, Date)}
        return dates if len(dates) > 1 and self.version > 2 else {}

    @cached_property
    def _widths(self) -> list[int]:
        return list(map(width_of, self.features))

    @cached_property
    def _n_cells(self) -> list[int]:
        """For each feature, the most cells that a row of a sparse matrix stores."""
        pairs = zip(self.features, self._widths, strict=True)
        return [1 if _is_one_hot(feature) else width for feature, width in pairs]

    @cached_property
    def _input_indices(self) -> list[int]:
        position = {name: index for index, name in enumerate(self.inputs)}
        return [position[feature.name] for feature in self.features]

    @cached_property
    def numbers(self) -> list[Number]:
        """The features that are numbers: of a plain encoding, all."""
        return [feature for feature in self.features if isinstance(feature, Number)]

    @cached_property
    def ranges(self) -> np.ndarray:
        """The least and greatest training value of each output, (2, d), if all are numbers."""
        return np.array([[f.low for f in self.numbers], [f.high for f in self.numbers]])

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and greatest finite value of each output, (2, d), if all are numbers."""
        bounds = np.array([feature.bounds for feature in self.numbers]).reshape(-1, 2)
        return np.ascontiguousarray(np.nan_to_num(bounds).T)

    def apply(self, X: TableLike, any_form: bool = False) -> Matrix:
        """Return the finite matrix of X, (N, n_outputs): an array, unless X is sparse or `is_wide`.

        Columns are matched by name if both tables have names, and else by position. A float
        array that needs no change is returned itself. With `any_form`, a large matrix that is
        mostly indicators is sparse too.
        """
        if self.takes_as_it_is(X):
            return X
        if (matrix := self._few_rows(X)) is not None:
            return matrix
        table = as_table(X)
        if more := [cell for cell in self.missing if cell not in table.missing]:
            table = replace(table, missing=[*table.missing, *more])
        if table.format.startswith("LIBSVM") and all(map(is_plain, self.features)):
            table = match_libsvm(table, self.names, self.numbers, self.header)
            indices = list(range(len(self.features)))
        else:
            indices = match_columns(table, self.names, self.targets, self.features, self.header)
        is_bare = self.plain and not table.source and len(indices) == len(table.names)
        if is_bare and table.sparse is not None and not len(self._columns_outside(table.sparse)):
            return table.sparse
        if (rows := by_column(table)).sparse is not None:
            return self._in_precision_of(table, self._sparse_matrix(rows, indices))
        is_large = any_form and len(table) * self.n_outputs > _MANY_CELLS
        as_csr = is_large and 4 * sum(self._n_cells) < self.n_outputs
        matrix = self._matrix(rows, self._read(rows, indices), new=True, as_csr=as_csr)
        return self._in_precision_of(table, matrix)

    def _in_precision_of(self, table: Table, X: Matrix) -> Matrix:
        """Keep plain float32 numbers from a frame or an array in their own precision."""
        if self.plain and not table.source:
            parts = [c.values for c in table.columns if c and c.kind == "number"] or [table.sparse]
            if all(part is not None and part.dtype == np.float32 for part in parts):
                return X.astype(np.float32)
        return X

    def _read(self, table: Table, indices: Iterable[int]) -> Iterator[Values]:
        return (f.read(table, j, self.version) for f, j in zip(self.features, indices, strict=True))

    def takes_as_it_is(self, X: TableLike) -> bool:
        if not (self.plain and type(X) is np.ndarray and X.dtype in _FLOATS):
            return False
        if X.shape[1:] != (self.n_outputs,) or not len(X):
            return False
        return lies_within(X, self.bounds)

    def _few_rows(self, X: TableLike) -> np.ndarray | None:
        """Encode a small array cell by cell, unless a cell needs parsing or a warning."""
        if not (type(X) is np.ndarray and X.shape[1:] == (len(self.inputs),)) or self.is_wide:
            return None
        if not 0 < X.size <= _FEW_CELLS or X.dtype.kind not in "fiubOU" or self.version == 1:
            return None
        if self.missing and not set(self.missing) <= set(MISSING):  # a number may be a gap
            return None
        outputs: list[float] = []
        for row in X.tolist():
            for feature, index in zip(self.features, self._input_indices, strict=True):
                if (some := feature.write_one(row[index])) is None:
                    return None
                outputs += some
        dtype = np.float32 if self.plain and X.dtype == np.float32 else np.float64
        for at, date in self.linked_dates.items():
            if not set(date.bounds).isdisjoint(outputs[at :: self.n_outputs]):
                return None  # it may have been clipped, and would take the other dates along
        return np.array(outputs, dtype).reshape(len(X), -1)

    def _columns_outside(self, X: Matrix) -> np.ndarray:
        """The columns of a float array or sparse matrix that have a cell outside their bounds."""
        least, greatest = ends_of(X)
        return np.flatnonzero((least < self.bounds[0]) | (greatest > self.bounds[1]))

    def bounded(self, X: Matrix) -> Matrix:
        """What a plain encoding makes of a float array or CSR matrix, without a warning."""
        if not len(outside := self._columns_outside(X)):
            return X
        if sparse.issparse(X):
            return self.apply(replace(as_table(X), quiet=True))
        require_memory(X.nbytes, "a copy of X without its far cells", "mend those cells")
        X = np.array(X)
        for at in outside:
            X[:, at] = self.numbers[at].bounded(X[:, at])
        return X

    def _sparse_matrix(self, table: Table, indices: list[int]) -> Sparse:
        """Of a sparse column whose zeros stay zero, only the stored cells are looked at."""
        pairs = zip(self.features, indices, strict=True)
        thin = np.array([table.columns[j] is None and _keeps_zeros(f) for f, j in pairs])
        own, rest = (replace(self, features=[*compress(self.features, k)]) for k in (thin, ~thin))
        X = table.sparse[:, np.compress(thin, indices)]
        gaps = (X != X).tocsc()  # a sparse matrix has no isnan
        n_gaps = np.diff(gaps.indptr)
        X.data[np.isnan(X.data)] = np.repeat([f.fill for f in own.numbers], n_gaps)
        for at in (outside := own._columns_outside(X)):
            cells = X.data[X.indptr[at] : X.indptr[at + 1]]
            cells[:] = own.numbers[at].bounded(cells)
        if far := [own.numbers[at].name for at in outside[np.less(*own.bounds)[outside]]]:
            table.warn(f"far outside the training range, and bounded: {listing(far)}")
        values = rest._read(table, compress(indices, ~thin))
        filled = zip(own.numbers, n_gaps, strict=True)
        others = type(X)(rest._matrix(table, values, new=True, filled=filled))
        places, flagged = np.flatnonzero(thin), np.flatnonzero([f.gaps for f in own.numbers])
        owners = np.r_[places, places[flagged], np.repeat(np.flatnonzero(~thin), rest._widths)]
        X = sparse.hstack([X, gaps[:, flagged], others], "csc")
        return X[:, owners.argsort(kind="stable")].tocsr()

    def _matrix(
        self,
        table: Table,
        values: Iterable[Values],
        new: bool = False,
        as_csr: bool = False,
        filled: Iterable[tuple[Feature, int]] = (),
    ) -> Matrix:
        """In a sparse one, a text first takes one cell, with the place of its indicator.

        The note of the gaps also tells of those that were `filled` in other features.
        """
        as_csr, days = as_csr or self.is_wide, {}
        widths = self._n_cells if as_csr else self._widths
        require_memory(
            (24 if as_csr else 8) * len(table) * sum(widths),  # the cells twice, and their columns
            f"A matrix of {len(table):,} rows by {sum(widths):,} features",
            "use fewer rows, or drop some columns, such as text with many values",
        )
        X = np.zeros((len(table), sum(widths)), order="F")

        def write(feature: Feature, column: Values, stop: int, width: int) -> tuple[Feature, int]:
            if as_csr and _is_one_hot(feature):
                X[:, stop - 1] = feature.outcomes[1, column.codes]
            else:
                feature.write(column, X[:, stop - width : stop])
            if isinstance(feature, Date):
                days[stop - width] = column.numbers
            if not (new or feature.gaps):
                return feature, 0
            gaps = column.codes == GAP if isinstance(feature, Text) else np.isnan(column.numbers)
            return feature, int(np.count_nonzero(gaps))

        with table.mapping() as each:
            counts = chain(each(write, self.features, values, accumulate(widths), widths), filled)
            filled = [pair for pair in counts if pair[1]]
        if dates := list(self.linked_dates.values()):
            trends = sorted(days)
            clipped = np.any([abs(X[:, at] - days[at]) > 0 for at in trends], axis=0)
            rows = np.flatnonzero(clipped)[:, None]
            columns = [days[at][rows] for at in trends]
            X[rows, trends] = moved_together(X[rows, trends], columns, dates)
        self._tell_of_gaps(table, filled)
        return self._spread_out(X) if as_csr else X

    def _tell_of_gaps(self, table: Table, filled: list[tuple[Feature, int]]) -> None:
        if filled:
            total = count(sum(n for _, n in filled), "missing value")
            shown = listing(filled, 12, lambda item: f"{item[1]:,} in {quote(item[0].name)}")
            flagged = self.version > 1 and all(feature.gaps for feature, _ in filled)
            table.notes.append(f"{'flagged' if flagged else 'filled'} {total}: {shown}")
        unexpected = [f.name for f, _ in filled if not f.gaps and f.kind != "text"]
        # A command shows the note instead, and version 1 did not record where training had gaps.
        if unexpected and not table.source and self.version > 1:
            table.warn(f"{listing(unexpected)} had no gaps in training; typical values fill them")

    def _spread_out(self, cells: np.ndarray) -> Sparse:
        """The CSR matrix of the cells that `_matrix` has written."""
        (n_rows, width), counts = cells.shape, self._n_cells
        starts = np.cumsum([0, *counts[:-1]])
        texts = starts[list(map(_is_one_hot, self.features))]
        own = np.arange(width) + np.repeat(self.first_outputs - starts, counts)
        columns = np.tile(own, (n_rows, 1))
        columns[:, texts] += cells[:, texts].astype(int)
        cells[:, texts] = 1
        arrays = cells.ravel(), columns.ravel(), width * np.arange(n_rows + 1)
        X = sparse.csr_array(arrays, (n_rows, self.n_outputs))
        X.eliminate_zeros()
        return X

    def wild_rows(self, X: TableLike) -> list[np.ndarray]:
        """For each side of a column that had wild cells in training, X's rows that have one."""
        if not any(feature.had_wild_cells for feature in self.numbers):
            return []
        table, rows = replace(as_table(X), quiet=True, notes=[]), []
        indices = match_columns(table, self.names, self.targets, self.features, self.header)
        for feature, index in zip(self.features, indices, strict=True):
            if isinstance(feature, Number) and feature.had_wild_cells:
                values = feature.read(table, index, self.version).numbers
                low, high = feature.bounds
                rows += [np.flatnonzero(values < low), np.flatnonzero(values > high)]
        return rows

    def to_record(self) -> Json:
        """Return the column record: plain data that JSON can hold."""
        record: Json = {"version": self.version, "header": self.header, "names": list(self.names)}
        record["targets"] = list(self.targets)
        if self.version > 1:
            record["missing"] = list(self.missing)
        return record | {"features": [records.entry_of(f, self.version) for f in self.features]}

    @classmethod
    def from_record(cls, record: Json) -> Encoding:
        """Return the encoding in a column record of any version, after checking all of it."""
        try:
            version, names, targets = record["version"], record["names"], record["targets"]
            if version <= records.VERSION:
                missing = record["missing"] if version > 1 else []
                records.require(version in (1, 2, 3) and isinstance(record["header"], bool))
                records.require(all(map(records.are_texts, (names, targets, missing))))
                features = [records.feature_of(entry, version) for entry in record["features"]]
                used = {feature.name for feature in features}
                records.require(0 < len(used) == len(features) and used <= {*names} - {*targets})
                return cls(names, features, record["header"], targets, missing, version)
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise ValueError("the record of its columns is damaged; fit the model again") from None
        raise ValueError("a newer fastelm recorded its columns; upgrade fastelm")


@lru_cache(maxsize=2)
def _of_unnamed_numbers(n_columns: int) -> Encoding:
    """Fits of one width share it, since 10,000 features take as long to make as a short fit."""
    return replace(Encoding.of_numbers(f"x{at}" for at in range(n_columns)), header=False)


def _matrix_behind(columns: list[np.ndarray]) -> np.ndarray | None:
    """The matrix in which these columns lie side by side, as those of a file of numbers do."""
    if (whole := columns[0].base) is None or np.ndim(whole) != 2:
        return None
    first = (columns[0].ctypes.data - whole.ctypes.data) // whole.strides[1]
    matrix = whole[: len(columns[0]), first : first + len(columns)]
    layouts = ([column.__array_interface__ for column in each] for each in (columns, matrix.T))
    return matrix if operator.eq(*layouts) else None


def _keeps_zeros(feature: Feature) -> bool:
    if not isinstance(feature, Number) or feature.kind != "number" or feature.words:
        return False
    return feature.bounds[0] <= 0 <= feature.bounds[1]


def _is_one_hot(feature: Feature) -> TypeGuard[Text]:
    return isinstance(feature, Text) and feature.coded is None
