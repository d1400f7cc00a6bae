"""Users' files, from bytes to a feature matrix.

`read_table` finds the table in a file of any supported format. `learn_columns` decides what
its columns mean and records that; `apply_columns` does the same to new rows.
"""

from fastelm._files.columns import Examples, apply_columns, learn_columns
from fastelm._files.formats import parse_table, read_table
from fastelm._files.record import record_of
from fastelm._files.table import ReadOptions, Table

__all__ = [
    "Examples",
    "ReadOptions",
    "Table",
    "apply_columns",
    "learn_columns",
    "parse_table",
    "read_table",
    "record_of",
]
