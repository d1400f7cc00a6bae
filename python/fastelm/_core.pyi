# Matrices are float64 and column-major unless a signature says otherwise.
import numpy as np
from numpy.typing import NDArray

_Matrix = NDArray[np.float64]
_Indices = NDArray[np.int64]

openmp_version: int
compiler: str

class Cancelled(Exception): ...

class Team:
    threads: int
    def __init__(self, threads: int, handles_signals: bool, /) -> None: ...
    def cancel(self) -> None: ...

# bind_layer.cpp

# bind_linalg.cpp
def pinv(team: Team, a: _Matrix, rcond: float) -> _Matrix: ...
def solve(team: Team, h: _Matrix, t: _Matrix, alpha: float, rcond: float) -> _Matrix: ...
def cv_path(
    team: Team, h: _Matrix, t: _Matrix, sizes: _Indices, fold_ids: _Indices, alpha: float
) -> _Matrix: ...

# bind_model.cpp
