from collections.abc import Callable
from typing import Literal, TypedDict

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

# The arrays that the functions above, and `layer_neurons`, take.
WarpArrays = tuple[_Indices, _Matrix, _Matrix, _Indices, _Matrix]
NeuronArrays = (
    tuple[Literal["layer"], _Matrix, _Matrix, str]
    | tuple[Literal["boxes"], _Indices, _Matrix, _Matrix]
    | tuple[Literal["radial"], _Matrix, _Matrix, int]
)

class _Fitted(TypedDict):
    groups: list[tuple[WarpArrays, NeuronArrays]]
    weights: _Matrix
    intercept: _Matrix
    importance: _Matrix
    constants: list[tuple[list[int], str]]
    residuals: _Matrix
    residual_weights: _Matrix

def fit_guided(
    team: Team,
    x: UserMatrix,
    targets: _Indices | _Matrix,
    n_outputs: int,
    weights: _Matrix,
    class_weights: _Matrix,
    origins: _Indices,
    groups: _Indices,
    groups_are_copies: bool,
    recurrences: _Matrix,
    effort: float,
    seed: int,
    reserve: Callable[[float], None],
) -> _Fitted: ...
