"""The target column: numbers or class names, and the rows that have none."""

import re

import numpy as np

from fastelm._model.targets import infer_task
from fastelm._tables import Column, Table
from fastelm._tables.categories import FEW_VALUES, are_codes, learn_categories
from fastelm._tables.column import has_long_numbers
from fastelm._tables.durations import read_amounts
from fastelm._tables.messages import quote
from fastelm._tables.quantities import read_quantity
from fastelm._tables.reading import Reading
from fastelm._tables.texts import note_spellings

TARGET_KINDS = ("number", "duration")
_MOST_CLASSES = 10_000
_NO_CLASSES_SHARE = 0.9  # of the rows with a value of their own, where a target is ids or amounts


def read_target(table: Table, index: int, task: str) -> tuple[np.ndarray, np.ndarray]:
    """Return column `index` as integers, floats or strings, and which rows have a value."""
    name, column = quote(table.names[index]), table.column(index)
    found = read_quantity(table, column, None, TARGET_KINDS)
    if found and (task == "regression" or _is_numeric(column, found[1], task)):
        kind, reading = found
        reading.check(table, index, kind, "left out for want of a label")
        present = ~np.isnan(reading.values)
        values = np.where(present, reading.values, 0.0)
        if unit := "seconds" if kind == "duration" else reading.settled.get("style", "").strip("%"):
            table.notes.append(f"read {name} as numbers, in the unit {quote(unit)}")
        is_exact = not has_long_numbers(values)  # longer labels come back as they are written
        if (values == np.round(values)).all() and is_exact:
            return values.astype(np.int64), present
        if task == "regression" or (
            task == "auto" and (is_exact or infer_task(values) == "regression")
        ):
            return values, present

    categories = learn_categories(column, table.missing)
    present = categories.codes >= 0
    if not present.any():
        raise ValueError(f"the target {name} is empty; choose another column with --target")
    if task == "regression":
        cell = table.cell(index, int(read_amounts(table, column).unread.argmax()))
        raise ValueError(
            f"regression needs numbers, but the target {name} has {cell}; "
            "choose another with --target"
        )
    if present.sum() >= FEW_VALUES and len(categories.names) > _NO_CLASSES_SHARE * present.sum():
        raise ValueError(
            f"the target {name} has a different value in nearly every row, such as "
            f"{table.cell(index, int(present.argmax()))}, so it holds no classes; write its "
            "numbers in one form, or choose another column with --target"
        )
    if len(categories.names) > _MOST_CLASSES:
        raise ValueError(
            f"{name} has {len(categories.names):,} categories and the limit is {_MOST_CLASSES:,}; "
            "choose another column with --target"
        )
    note_spellings(table, index, categories)
    return np.array(categories.names)[categories.codes], present


def _is_numeric(column: Column, reading: Reading, task: str) -> bool:
    if are_codes(column):
        return False
    if len(np.unique(reading.values)) > FEW_VALUES and task != "classification":
        return True
    if column.cells is None and not column.reread:
        return True
    # Among a few numbers, a word that recurs is a class too, and labels like 007, 2a, 10% or
    # True keep their spelling.
    cells, codes = column.text()
    words = codes[reading.unread]
    read = (cells[code] for code in np.unique(codes[~np.isnan(reading.values)]))
    spelled = any(re.fullmatch(r"0\d+|.*([A-Za-z%]|:.*)", cell) for cell in read)
    lone_words = len(set(words)) == len(words) and not (column.declared and len(words))
    return lone_words and not spelled and not reading.settled.get("style")
