"""What the columns of a table mean, and how they become numbers.

`as_table` gives a frame or an array the form that the file reader gives a file: a `Table` of
`Column`s. An `Encoding` learns a feature from each column, and turns any later table into the
same matrix. Nothing here loads pandas, PyArrow or scikit-learn.
"""

from fastelm._tables.column import Column
from fastelm._tables.encoding import Encoding
from fastelm._tables.frames import as_table
from fastelm._tables.table import Table

__all__ = ["Column", "Encoding", "Table", "as_table"]
