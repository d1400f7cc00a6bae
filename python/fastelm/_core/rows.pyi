from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix

_Flags = NDArray[np.bool_]
# The means, deviations, minima, maxima and nonzero shares, and the total weight.
_Statistics = tuple[_Matrix, _Matrix, _Matrix, _Matrix, _Matrix, float]
# The weights and, where known, the labels, numeric targets (M, N) and groups.
_Observations = tuple[_Matrix, _Indices | None, _Matrix | None, _Indices | None]

def column_statistics(team: Team, x: UserMatrix, weights: _Matrix, /) -> _Statistics: ...
def merged_statistics(a: _Statistics, b: _Statistics, /) -> _Statistics: ...

class Scale:
    __members__: ClassVar[dict[str, Scale]]

class Scaler:
    offset: _Matrix
    spread: _Matrix

def fit_scaler(
    team: Team, x: UserMatrix, weights: _Matrix, scale: Scale, indicators: _Flags | None, /
) -> Scaler: ...
def scaler_of_statistics(
    statistics: _Statistics, scale: Scale, indicators: _Flags | None, /
) -> Scaler: ...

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
def row_counts(weights: _Matrix, /) -> _Matrix: ...
def fingerprints(
    team: Team,
    x: UserMatrix,
    rows: _Indices | None,
    statistics: _Statistics,
    overlaps: _Indices,
    sources: _Indices | None,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]: ...
def related_by_fingerprints(
    team: Team, points: NDArray[np.float32], keys: NDArray[np.uint32], of: _Observations, /
) -> tuple[_Indices, _Flags]: ...
def related_rows(
    team: Team,
    x: UserMatrix,
    sources: _Indices | None,
    of: _Observations,
    codes: _Indices | None,
    /,
) -> tuple[_Indices, _Flags]: ...
def seem_unrelated(
    team: Team, x: UserMatrix, sources: _Indices | None, of: _Observations, /
) -> bool: ...
def held_together(
    leaders: _Indices, by_chance: _Flags, of: _Observations, /
) -> tuple[_Indices, _Matrix]: ...
