# Matrices are float64 and column-major unless a signature says otherwise.
from typing import Any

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

def limit_workers_with(set_count: int, /) -> None: ...
def start_profile() -> None: ...
def stop_profile() -> float: ...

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

# bind_model.cpp: model_views.hpp describes the tuples and the evidence
_Tuple = tuple[Any, ...]
_Fields = dict[str, Any]

def column_statistics(team: Team, x: Any, weights: _Matrix, /) -> _Matrix: ...
def predict(
    team: Team, x: Any, network: _Tuple, weights: _Matrix, intercept: _Matrix, single: bool, /
) -> _Matrix: ...
def hidden_outputs(team: Team, x: Any, network: _Tuple, /) -> _Matrix: ...
def probabilities(team: Team, link: _Tuple, outputs: _Matrix, /) -> _Matrix: ...
def fit(
    team: Team, x: Any, network: _Tuple, rows: _Tuple, penalty: _Tuple, task: _Tuple, /
) -> tuple[_Fields, _Fields]: ...
def add_batch(
    team: Team, x: Any, network: _Tuple, rows: _Tuple, evidence: _Fields | None, /
) -> _Fields: ...
def solve_evidence(team: Team, evidence: _Fields, penalty: _Tuple, task: _Tuple, /) -> _Fields: ...
def try_layers(
    team: Team,
    x: Any,
    networks: list[_Tuple],
    rows: _Tuple,
    test_rows: _Indices,
    widths: _Indices,
    penalties: list[Any],
    task: _Tuple,
    /,
) -> list[Any]: ...
