"""Users' files, from bytes to a table.

`read_table` finds the table in a file of any supported format, and `learn_columns` parts it
into labels and features. `read_batches` reads rows to predict, some at a time. What the features
mean is the business of `fastelm._tables`.
"""

from fastelm._tables import Table
from fastelm._tools.files.columns import Examples, learn_columns
from fastelm._tools.files.formats import parse_table, read_batches, read_table
from fastelm._tools.files.options import ReadOptions

__all__ = [
    "Examples",
    "ReadOptions",
    "Table",
    "learn_columns",
    "parse_table",
    "read_batches",
    "read_table",
]
