"""Frames, arrays and Arrow data as tables. No library is imported unless its data is at hand."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from fastelm._backend.types import TableLike, is_frame
from fastelm._backend.validation import canonical_csr, refuse_masked, shared_array
from fastelm._tables.column import Column, Numeral, codes_in_use, has_long_numbers, spell
from fastelm._tables.row_numbers import names_an_id
from fastelm._tables.table import Table, distinct_names

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def as_table(X: Any) -> Table:
    """Return X as a table that shares its memory where it can."""
    if isinstance(X, Table):
        return X
    libraries = {kind.__module__.partition(".")[0] for kind in type(X).__mro__}
    if "polars" in libraries and type(X).__name__ == "LazyFrame":
        raise ValueError("X is a LazyFrame; pass X.collect()")
    if libraries.isdisjoint({"pandas", "polars", "pyarrow"}) and not sparse.issparse(X):
        X = _as_array(X)
    _check_shape(np.shape(X))
    if "pandas" in libraries:
        return _table(list(X.columns), [_from_pandas(series) for _, series in X.items()])
    if "polars" in libraries:
        return _table(X.columns, [_from_polars(series) for series in X.get_columns()])
    if "pyarrow" in libraries:
        return _table(X.column_names, [from_arrow(column) for column in X.columns])
    if sparse.issparse(X):
        return replace(_table(range(X.shape[1]), [None] * X.shape[1]), sparse=canonical_csr(X))
    return _table(range(X.shape[1]), [Column.of_array(column) for column in X.T])


def is_raw_table(X: Any) -> bool:
    """Whether X is a frame that needs the encoder: for text, gaps, or what may be an id."""
    if not hasattr(X, "iloc"):  # only a frame in the manner of pandas is examined
        return is_frame(X)
    return X.ndim == 2 and (
        any(dtype.kind not in "biuf" for dtype in X.dtypes)
        or any(names_an_id(name) for name in X.columns if isinstance(name, str))
        or bool(X.select_dtypes(["int64", "uint64"]).to_numpy().max(initial=0) >= 2**53)
        or bool(X.isna().any(axis=None))
    )


def _as_array(X: TableLike) -> np.ndarray:
    refuse_masked(X := shared_array(X, "X"), "X")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"X is not a rectangular table: {error}") from None
    # Left to itself, NumPy would turn [["a", nan]] into the two words "a" and "nan".
    return np.asarray(X, object) if array.dtype.kind == "U" else array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but has shape {shape}. Reshape your data "
            "with X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def _table(labels: Sequence[object], columns: Sequence[Column | None]) -> Table:
    """As in scikit-learn, columns that are only numbered have no names."""
    named = not all(isinstance(label, int | np.integer) for label in labels)
    names = [str(label) if named else f"x{at}" for at, label in enumerate(labels)]
    if len(set(names)) < len(names):
        names = distinct_names(names)
    return Table(
        "", "", names, list(columns), has_header=named, shown_decimal=".", missing=(), typed=True
    )


def _from_pandas(series: pd.Series) -> Column:
    import pandas as pd
    import pyarrow as pa  # which pandas has loaded already

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return Column.of_array(series.to_numpy())
    if dtype.name == "category":
        used, codes = codes_in_use(series.array.codes)
        return Column.of_categories(dtype.categories.take(used).to_numpy(object), codes)
    if isinstance(dtype, pd.ArrowDtype):
        return from_arrow(series.array.__arrow_array__())
    if dtype.name.startswith("period"):
        return Column(series.dt.to_timestamp().to_numpy())
    if dtype.kind == "M":
        with suppress(AttributeError, ValueError):  # a zone without a name is spelt as offsets
            return from_arrow(pa.array(series))
    if dtype.kind == "f":
        return Column(series.to_numpy(float, na_value=np.nan))
    if dtype.type is str:
        codes, cells = series.factorize()
        return Column.of_text(cells.tolist(), codes)
    return Column.of_array(series.to_numpy(object, na_value=None))


def _from_polars(series: Any) -> Column:
    kind = series.dtype
    if kind.is_nested() or (kind.is_integer() and _were_rounded(series.to_numpy())):
        return Column.of_text(map(spell, series.to_list()))
    declared = type(kind).__name__ in ("Categorical", "Enum")
    zone = getattr(kind, "time_zone", None) or ""
    return replace(Column.of_array(series.to_numpy()), declared=declared, zone=zone)


def _were_rounded(whole: np.ndarray) -> bool:
    """Gaps make floats of whole numbers. Long ones are codes, and have to stay exact as text."""
    return whole.dtype.kind == "f" and has_long_numbers(whole)


def from_arrow(array: pa.Array, declared: bool = True) -> Column:
    """Convert an Arrow array, chunked or not."""
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        # Batches share one dictionary, so only the entries that these rows use are touched.
        used = array.indices.dictionary_encode()
        codes = fixed_width(used.indices, np.dtype(np.int32), -1).astype(np.int32, copy=False)
        return Column.of_categories(
            array.dictionary.take(used.dictionary).to_pylist(), codes, declared
        )
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        letter = str(kind)[0] if pa.types.is_integer(kind) else "f"
        values = fixed_width(array, np.dtype(f"{letter}{kind.bit_width // 8}"), np.nan)
        if letter == "f" or not _were_rounded(values):
            return Column(values)
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        dtype = np.dtype(f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
        values = fixed_width(array, dtype, np.array("NaT", dtype))
        return Column(values, zone=getattr(kind, "tz", None) or "")
    with suppress(pa.ArrowException):
        text = from_arrow(array.cast("large_string").dictionary_encode(), declared=False)
        return (
            replace(text, cells=list(map(Numeral, text.text()[0])))
            if pa.types.is_decimal(kind)
            else text
        )
    return Column.of_text(map(spell, array.to_pylist()))


def fixed_width(array: pa.Array, dtype: np.dtype, gap: float | np.ndarray) -> np.ndarray:
    """View an array's buffers, since its `to_numpy` would load pandas."""
    valid, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data or b"", dtype, rows.stop)[rows]
    if not array.null_count:
        return values
    present = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows]
    return np.where(present, values.astype(float) if dtype.kind in "iu" else values, gap)
