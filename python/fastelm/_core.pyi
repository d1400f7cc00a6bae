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
_Floats = NDArray[np.float64] | NDArray[np.float32]  # the same one throughout a call

class HiddenOverflowError(ValueError): ...

class Activation:
    def __init__(self, name: str, a: float | None, b: float | None, level: str, /) -> None: ...

def describe_activations() -> list[dict[str, object]]: ...
def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...
def activate(team: Team, f: Activation, z: _Floats, out: _Floats) -> None: ...
def hidden(
    team: Team,
    f: Activation,
    x_transposed: _Floats,
    weights_transposed: _Floats,
    biases: _Floats,
    slopes: _Floats | None,
    out: _Floats,
    out_transposed: bool,
) -> None: ...

# bind_linalg.cpp
def pinv(team: Team, a: _Matrix, rcond: float) -> _Matrix: ...
def solve(team: Team, h: _Matrix, t: _Matrix, alpha: float, rcond: float) -> _Matrix: ...
def cv_path(
    team: Team,
    h: _Matrix,
    t: _Matrix,
    sizes: _Indices,
    fold_ids: _Indices,
    alpha: float,
    overwrite_h: bool,
) -> _Matrix: ...

# bind_model.cpp
