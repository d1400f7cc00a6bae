"""Columns that only number the rows."""

import re

import numpy as np

from fastelm._tables.table import Table

_FEW_ROWS = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|no|nr|key|row|serial|number|unnamed)([\W_]|$))|[a-z]I[dD]$|^#$"
)


def looks_like_row_id(table: Table, index: int, present: np.ndarray, span: float) -> bool:
    n_rows, name = len(present), table.names[index]
    if n_rows < 5 or span + 1 <= 0.9 * n_rows or (present[:100] % 1).any():
        return False
    named = _ID_NAME.search(name)
    rising = n_rows == len(table) and bool((present[1:] > present[:-1]).all())
    in_place = rising or (index == 0 and name == "column 1")
    unnamed = table.source and (span == n_rows - 1 or (in_place and n_rows >= _FEW_ROWS))
    if not (named or unnamed) or (present % 1).any():
        return False
    share = len(np.unique(present)) / n_rows
    return share > 0.9 if named else share == 1
