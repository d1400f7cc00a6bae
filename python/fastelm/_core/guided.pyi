from typing import Any

from fastelm._core.features import Neurons, UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix

def warped_neurons(
    n_inputs: int,
    columns: _Indices,
    knots: _Matrix,
    levels: _Matrix,
    others: _Indices,
    factors: _Matrix,
    inner: Neurons,
) -> Neurons: ...
def box_neurons(
    n_inputs: int, inputs: _Indices, thresholds: _Matrix, slopes: _Matrix
) -> Neurons: ...
def radial_neurons(projection: _Matrix, centres: _Matrix, norm: int) -> Neurons: ...
def fit_guided(
    team: Team,
    x: UserMatrix,
    origins: _Indices,
    targets: _Indices | _Matrix,
    n_outputs: int,
    weights: _Matrix,
    class_weights: _Matrix,
    groups: _Indices,
    groups_are_copies: bool,
    recurrences: _Matrix,
    effort: float,
    seed: int,
    /,
) -> dict[str, Any]: ...

guided_columns: int
