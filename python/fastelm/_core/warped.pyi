from typing import Literal, TypedDict

from fastelm._core.features import LookupArrays, Neurons
from fastelm._core.response import ResponseArrays
from fastelm._core.runtime import _Indices, _Matrix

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

class ModelArrays(TypedDict):
    groups: list[tuple[WarpArrays, NeuronArrays]]
    weights: _Matrix
    intercept: _Matrix
    lookups: LookupArrays
    responses: ResponseArrays
