from collections.abc import Callable
from typing import TypedDict

from fastelm._core.errors import ErrorArrays
from fastelm._core.features import UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix
from fastelm._core.warped import ModelArrays

class _Fitted(TypedDict):
    model: ModelArrays
    importance: _Matrix
    constants: list[tuple[list[int], str]]
    background: _Matrix
    errors: ErrorArrays

def fit_guided(
    team: Team,
    x: UserMatrix,
    targets: _Indices | _Matrix,
    n_outputs: int,
    weights: _Matrix,
    class_weights: _Matrix,
    origins: _Indices,
    codes: _Indices,
    groups: _Indices,
    groups_are_copies: bool,
    recurrences: _Matrix,
    times: _Matrix,
    effort: float,
    seed: int,
    reserve: Callable[[float], None],
) -> _Fitted: ...
