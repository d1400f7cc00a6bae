from collections.abc import Callable, Sequence
from typing import overload

import numpy as np
from numpy.typing import NDArray

from fastelm._core.runtime import Team, _Indices, _Matrix

_Floats = NDArray[np.float64] | NDArray[np.float32]  # the same one throughout a call

class HiddenOverflowError(ValueError): ...

class Activation:
    def __init__(self, name: str, a: float | None, b: float | None, level: str, /) -> None: ...

def describe_activations() -> list[dict[str, object]]: ...
def instruction_set() -> str: ...
def supported_instruction_sets() -> list[str]: ...
def all_finite(values: _Floats, /) -> bool: ...
def activate(team: Team, f: Activation, z: _Floats, out: _Floats) -> None: ...
def hidden(
    team: Team,
    f: Activation,
    x: _Floats | UserMatrix,
    weights: _Floats,
    biases: _Floats,
    slopes: _Floats | None,
    out: _Floats,
    /,
) -> None: ...
def orthonormalise_runs(team: Team, weights: _Matrix) -> None: ...

block_rows: int
robust_knee: float

class UserMatrix:
    @overload
    def __init__(self, values: _Floats) -> None: ...
    @overload
    def __init__(
        self, values: _Floats, columns: _Indices, starts: _Indices, n_columns: int
    ) -> None: ...

class Neurons: ...

_Codebooks = Sequence[tuple[int, _Matrix, float]]
_Lookups = Sequence[tuple[list[int], _Indices, list[int], _Matrix]]
LookupArrays = tuple[int, _Codebooks, _Lookups]

class FeatureMap:
    def __init__(
        self,
        offset: _Matrix,
        spread: _Matrix,
        unit_rows: bool,
        soft_tails: bool,
        groups: list[Neurons],
    ) -> None: ...
    def set_lookups(self, n_outputs: int, codebooks: _Codebooks, tables: _Lookups) -> None: ...

def layer_neurons(
    weights_transposed: _Matrix, biases: _Matrix, slopes: _Matrix, f: Activation
) -> Neurons: ...
def custom_activation(name: str, function: Callable[[_Matrix], _Matrix]) -> Activation: ...
def direct_links(n_inputs: int, /) -> Neurons: ...
def stacked_neurons(layers: list[Neurons], shows_all: bool) -> Neurons: ...
def scaled(x: UserMatrix, map: FeatureMap, /) -> _Matrix: ...
def fill_hidden(
    team: Team,
    x: UserMatrix,
    map: FeatureMap,
    rows: _Indices | None,
    out: _Matrix,
    out_transposed: bool,
) -> None: ...
