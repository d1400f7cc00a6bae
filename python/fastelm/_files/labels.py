"""The target column: numbers or class names, and the rows that have none."""

import numpy as np

from fastelm._files.categories import learn_categories
from fastelm._files.features import FEW_VALUES, check_categories, check_reading, is_mostly_read
from fastelm._files.numbers import Reading, matches, read_numbers
from fastelm._files.table import Column, Table, quote


def read_target(table: Table, index: int, task: str) -> tuple[np.ndarray, np.ndarray]:
    """Return column `index` as integers, floats or strings, and which rows have a value."""
    name, column = quote(table.names[index]), table.columns[index]
    reading = read_numbers(column, table.decimal)
    if _is_numeric(column, reading, task):
        rows = np.arange(table.n_rows)
        check_reading(table, index, rows, "number", reading, "left out for want of a label")
        present = ~np.isnan(reading.values)
        values = np.where(present, reading.values, 0.0)
        if reading.style:
            table.notes.append(f"read {name} as numbers, without the unit {quote(reading.style)}")
        if (values == np.round(values)).all() and np.abs(values).max() < 2**53:
            return values.astype(np.int64), present
        if task != "classification":
            return values, present

    categories = learn_categories(column)
    present = categories.codes >= 0
    if not present.any():
        raise ValueError(f"the target {name} is empty; choose another column with --target")
    if task == "regression":
        row = int(reading.unread.argmax())
        raise ValueError(
            f"regression needs numbers, but the target {name} has {quote(column[row])} in "
            f"{table.place(row)}; choose another column with --target"
        )
    if present.sum() >= FEW_VALUES and len(categories.names) > 0.9 * present.sum():
        raise ValueError(
            f"the target {name} has a different value in nearly every row, so it holds no "
            "classes; choose another column with --target"
        )
    check_categories(table, index, categories, "choose another column with --target")
    return np.array(categories.names)[categories.codes], present


def _is_numeric(column: Column, reading: Reading, task: str) -> bool:
    if not is_mostly_read(column, reading):
        return False
    if isinstance(column, np.ndarray) or task == "regression":
        return True
    if len(np.unique(reading.values)) > FEW_VALUES and task != "classification":
        return True
    # Among a few numbers, a word that recurs is a class too, and codes like 007 or 2a keep
    # their spelling.
    words = column.filter(reading.unread)
    padded = matches(column.unique().drop_null(), r"^0\d+$").any()
    return len(words.unique()) == len(words) and not padded and not reading.style
