import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix

def column_statistics(team: Team, x: UserMatrix, weights: _Matrix, /) -> _Matrix: ...

class WildColumn:
    column: int
    low: float
    high: float
    median: float
    n_below: int
    n_above: int

void_ranges: float
least_rows_for_wild: int

def wild_columns(
    team: Team,
    x: UserMatrix,
    weights: _Matrix | None,
    minimum: _Matrix,
    maximum: _Matrix,
    scattered: float,
    one_value: float,
    /,
) -> list[WildColumn]: ...
def latest_overlaps(x: UserMatrix, weights: _Matrix, /) -> _Indices: ...
def fingerprints(
    team: Team,
    x: UserMatrix,
    rows: _Indices | None,
    offset: _Matrix,
    spread: _Matrix,
    overlaps: _Indices,
    sources: _Indices,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]: ...
def related_rows(
    team: Team,
    points: NDArray[np.float32],
    keys: NDArray[np.uint32],
    counts: _Matrix,
    targets: _Indices | None,
    classifies: bool,
    groups: _Indices | None,
    least_share: float,
    /,
) -> tuple[_Indices, NDArray[np.bool_]]: ...
