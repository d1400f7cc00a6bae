"""Users' files, from bytes to a table.

`read_table` finds the table in a file of any supported format, and `learn_columns` parts it
into labels and features. `read_batches` reads rows to predict, some at a time. What the features
mean is the business of `fastelm._tables`.
"""

from fastelm._files.columns import Examples, learn_columns
from fastelm._files.formats import parse_table, read_batches, read_table
from fastelm._files.options import ReadOptions
from fastelm._tables import Table

__all__ = [
    "Examples",
    "ReadOptions",
    "Table",
    "learn_columns",
    "parse_table",
    "read_batches",
    "read_table",
]
