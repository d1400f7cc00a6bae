from typing import TypedDict

from fastelm._core.runtime import _Matrix
from fastelm._core.warped import ModelArrays

class ErrorArrays(TypedDict):
    scores: _Matrix
    weights: _Matrix
    n_rows: float
    knots: _Matrix
    levels: _Matrix
    by_columns: ModelArrays | None
