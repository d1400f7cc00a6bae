"""What one column means, and how it becomes columns of X.

A feature is a plain dict, because it is saved with the model:

    {"name": ..., "kind": "number", "fill": median, "style": unit}
    {"name": ..., "kind": "date", "fill": median, "style": "dmy", "mdy" or ""}
    {"name": ..., "kind": "text", "fill": commonest category, "categories": [...]}
"""

import re
from typing import Any, TypeAlias

import numpy as np

from fastelm._files import limits
from fastelm._files.categories import Categories, learn_categories, match_categories
from fastelm._files.dates import read_dates
from fastelm._files.numbers import Reading, read_numbers
from fastelm._files.table import Column, Table, count, listing, quote

Feature: TypeAlias = dict[str, Any]

FEW_VALUES = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|no|nr|key|row|serial|number|unnamed)([\W_]|$))|[a-z]I[dD]$|^#$"
)


def learn_feature(
    table: Table, index: int, rows: np.ndarray, as_text: bool
) -> tuple[Feature, np.ndarray] | None:
    """Decide what column `index` is, from the training rows.

    Returns the feature and its values on those rows (numbers with NaN, or codes with -1 where
    missing), or None if the column is left out.
    """
    name, column = table.names[index], select(table.columns[index], rows)
    if not as_text:
        kind, reading = "number", read_numbers(column, table.decimal)
        if not is_mostly_read(column, reading) and not isinstance(column, np.ndarray):
            kind, reading = "date", read_dates(column, table.date_order)
        present = reading.values[~np.isnan(reading.values)]
        # Declared codes are categories, but two of them need no more than the one column.
        coded = index in table.categorical and len(np.unique(present)) > 2
        if is_mostly_read(column, reading) and not coded:
            check_reading(table, index, rows, kind, reading, "filled in as missing")
            if kind == "number" and _looks_like_row_id(table, index, present):
                table.warn(
                    f"{quote(name)} looks like a row id, which can give the target away; "
                    f"leave it out with --drop {index + 1}"
                )
            median = float(np.median(present))
            feature = {"name": name, "kind": kind, "fill": median, "style": reading.style}
            return feature, reading.values

    categories = learn_categories(column)
    n_present, n_categories = int((categories.codes >= 0).sum()), len(categories.names)
    if not n_present:
        table.notes.append(f"left out {quote(name)}, which is empty")
        return None
    if not as_text and n_present >= FEW_VALUES and n_categories > 0.95 * n_present:
        table.warn(
            f"{quote(name)} looks like a row id or free text ({n_categories:,} different values "
            f"in {count(n_present, 'row')}), and is left out"
        )
        return None
    check_categories(table, index, categories, f"leave it out with --drop {index + 1}")
    fill = categories.names[np.bincount(categories.codes[categories.codes >= 0]).argmax()]
    feature = {"name": name, "kind": "text", "fill": fill, "categories": categories.names}
    return feature, categories.codes


def read_feature(table: Table, index: int, feature: Feature) -> np.ndarray:
    """Read column `index` of new rows as `feature`.

    A new category counts as missing. All zeros, or an average of the known ones, would be a point
    unlike any training row, where an ELM's answer is arbitrary even if the column is irrelevant.
    """
    column = table.columns[index]
    if feature["kind"] == "text":
        codes, new = match_categories(column, feature["categories"])
        if new:
            table.warn(
                f"{quote(feature['name'])} has values unseen in training, in "
                f"{count(int((codes == -2).sum()), 'row')}: {listing(new)}; "
                "they count as missing"
            )
        return np.maximum(codes, -1)
    reading = read_numbers(column, table.decimal, feature["style"])
    if feature["kind"] == "date" and not isinstance(column, np.ndarray):
        serials, reading = reading, read_dates(column, table.date_order, feature["style"])
        reading.values = np.where(reading.unread, serials.values, reading.values)
        reading.unread &= serials.unread
    rows = np.arange(table.n_rows)
    check_reading(table, index, rows, feature["kind"], reading, "filled in as missing")
    if table.n_rows > 2 and reading.unread.all():
        raise ValueError(
            f"{quote(feature['name'])} held a {feature['kind']} in training, but holds none "
            "here; check that this is the right file and column"
        )
    return reading.values


def width_of(feature: Feature) -> int:
    return len(feature["categories"]) if feature["kind"] == "text" else 1


def encode(feature: Feature, values: np.ndarray, out: np.ndarray) -> int:
    """Write a feature's values into its zeroed columns of X; return how many were filled in."""
    if feature["kind"] == "text":
        missing = values == -1
        codes = np.where(missing, feature["categories"].index(feature["fill"]), values)
        out[np.arange(len(codes)), codes] = 1.0
    else:
        missing = np.isnan(values)
        out[:, 0] = np.where(missing, feature["fill"], values)
    return int(missing.sum())


def select(column: Column, rows: np.ndarray) -> Column:
    return column if len(rows) == len(column) else column.take(rows)


def is_mostly_read(column: Column, reading: Reading) -> bool:
    """Tell numbers with a few stray words from categories that include numbers (2, 4, more)."""
    read = reading.values[~np.isnan(reading.values)]
    n_unread = int(reading.unread.sum())
    if not len(read):
        return False
    if n_unread < len(read) and n_unread <= max(1, len(reading.values) / 10):
        return True
    if isinstance(column, np.ndarray):
        return True
    few_words = len(column.filter(reading.unread).unique()) <= 3
    return len(np.unique(read)) > FEW_VALUES and (n_unread < len(read) or few_words)


def check_reading(
    table: Table, index: int, rows: np.ndarray, kind: str, reading: Reading, outcome: str
) -> None:
    """Refuse a cell that reads in two ways, and report those that do not read at all."""
    name, column = quote(table.names[index]), table.columns[index]

    def cell(at: int) -> str:
        return f"{quote(column[rows[at]])} in {table.place(rows[at])}"

    if reading.doubtful is not None and reading.doubtful.any():
        choice = {
            "number": "--decimal comma, or --decimal point if the comma groups thousands",
            "date": "--date-order dmy if the day comes first, or --date-order mdy",
        }
        where = cell(int(reading.doubtful.argmax()))
        raise ValueError(f"in {name}, {where} can be read in two ways; add {choice[kind]}")
    if reading.unread.any():
        strays = listing(np.flatnonzero(reading.unread).tolist(), 5, cell)
        table.warn(f"{name} holds {kind}s, except for {strays}: {outcome}")


def check_categories(table: Table, index: int, categories: Categories, advice: str) -> None:
    """Refuse too many categories, and note the spellings that were read as one."""
    name = quote(table.names[index])
    if len(categories.names) > limits.MAX_CATEGORIES:
        raise ValueError(
            f"{name} has {len(categories.names):,} categories and the limit is "
            f"{limits.MAX_CATEGORIES:,}; {advice}"
        )
    if categories.merged:
        pairs = listing(categories.merged, show=lambda p: f"{quote(p[0])} as {quote(p[1])}")
        table.notes.append(f"in {name}, read {pairs}")


def _looks_like_row_id(table: Table, index: int, values: np.ndarray) -> bool:
    if len(values) < 5 or (values != np.round(values)).any():
        return False
    share = len(np.unique(values)) / len(values)
    name = table.names[index]
    if share > 0.9 and _ID_NAME.search(name):
        return True
    unnamed_first = index == 0 and name == "column 1" and len(values) >= FEW_VALUES
    dense = np.ptp(values) == len(values) - 1
    rising = len(values) >= FEW_VALUES and (np.diff(values) > 0).all()
    return bool(share == 1 and (unnamed_first or dense or rising))
