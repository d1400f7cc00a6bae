from collections.abc import Sequence
from enum import Enum

from fastelm._core.features import FeatureMap, UserMatrix
from fastelm._core.readout import TrainingRows
from fastelm._core.runtime import Team, _Indices, _Matrix

def pinv(team: Team, a: _Matrix, rcond: float) -> _Matrix: ...
def solve(team: Team, h: _Matrix, t: _Matrix, alpha: float, rcond: float) -> _Matrix: ...

class PathStep:
    route: str
    verdict: str
    reason: str
    widths: list[int]
    seconds: float
    fold: int
    alpha: float

class Path:
    outputs: _Matrix
    trace: list[PathStep]

def path_bytes(
    rows: float, widest: float, n_sizes: float, targets: float, n_alphas: float
) -> float: ...
def cv_path(
    team: Team,
    h: _Matrix,
    t: _Matrix,
    sizes: _Indices,
    fold_ids: _Indices,
    alphas: _Matrix,
    overwrite_h: bool,
    fit_intercept: bool = False,
    weights: _Matrix | None = None,
) -> Path: ...

class SumsForm(Enum):
    gram = 0
    whitened = 1
    triangle = 2

def pilot_rows(n_neurons: int, /) -> int: ...
def run_pilot(
    team: Team, rows: TrainingRows, intercept: bool, alphas: Sequence[float], weight: float, /
) -> tuple[_Matrix, list[bool]]: ...
def sketch_rows(n_neurons: int, /) -> int: ...
def add_to_sketch(
    team: Team, rows: TrainingRows, origin: _Matrix, first_row: int, sketch: _Matrix
) -> None: ...
def whitener(
    team: Team, sketch: _Matrix, n_rows: int, alpha: float, /
) -> tuple[_Matrix, _Matrix] | None: ...
def add_to_sums(
    team: Team,
    rows: TrainingRows,
    form: SumsForm,
    intercept: bool,
    origin: _Matrix,
    whitener: _Matrix | None,
    sums: _Matrix,
) -> None: ...
def merge_triangles(team: Team, sums: _Matrix, others: list[_Matrix]) -> None: ...
def solve_sums(
    team: Team,
    sums: list[_Matrix],
    form: SumsForm,
    intercept: bool,
    origin: _Matrix,
    whitener: _Matrix | None,
    whitened_identity: _Matrix | None,
    widths: _Indices,
    alpha: float,
    n_training_rows: int,
    /,
) -> tuple[_Matrix, _Matrix, _Matrix] | None: ...
def model_outputs(
    team: Team,
    x: UserMatrix,
    map: FeatureMap,
    rows: _Indices,
    widths: _Indices,
    models: list[tuple[_Matrix, _Matrix]],
    /,
) -> tuple[_Matrix, _Matrix]: ...
