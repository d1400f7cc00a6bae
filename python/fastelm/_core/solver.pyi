from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias

from fastelm._core.features import UserMatrix
from fastelm._core.readout import TrainingRows
from fastelm._core.runtime import Team, _Indices, _Matrix

class NotFiniteError(ValueError): ...

def pinv_of_tall(team: Team, h: UserMatrix, rcond: float, /) -> tuple[_Matrix, list[PathStep]]: ...
def solve(
    team: Team,
    h: UserMatrix,
    t: UserMatrix,
    weights: _Matrix,
    alphas: list[float],
    rcond: float,
    require_bytes: Callable[[float], None],
    /,
) -> tuple[list[_Matrix], list[PathStep]]: ...
def pinv_bytes(rows: int, cols: int, /) -> float: ...

class PathStep:
    route: str
    verdict: str
    reason: str
    widths: list[int]
    seconds: float
    fold: int
    alpha: float

class Routes(Enum):
    cheapest = 0
    any = 1
    streamed = 3

class Scored(Enum):
    held_out = 0
    training = 1

class Request:
    def __init__(
        self,
        widths: Sequence[int],
        alphas: Sequence[float],
        fit_intercept: bool,
        fold_by_fold: bool,
        routes: Routes,
        dropout: Sequence[float] = ...,
        scored: Scored = ...,
    ) -> None: ...

class Shape:
    def __init__(
        self, n_rows: int, fold_sizes: Sequence[int], n_neurons: int, n_outputs: int
    ) -> None: ...

_Advance: TypeAlias = Callable[[float], None]
# It takes places among the penalties, places among the rows, M x (rows x widths x penalties), and
# the fold that those rows trained, or -1 if they were held out.
_Receiver: TypeAlias = Callable[[list[int], _Indices, _Matrix, int], None]
# A pass over the rows, or a summary of some, as values that can be pickled.
_Plain: TypeAlias = dict[str, object]

def footprint(shape: Shape, request: Request, threads: int, /) -> tuple[float, float]: ...
def cv_path(
    team: Team,
    h: UserMatrix,
    t: _Matrix,
    weights: _Matrix | None,
    fold_ids: _Indices,
    request: Request,
) -> tuple[_Matrix, list[PathStep]]: ...
def cross_validate(
    team: Team,
    source: TrainingRows,
    rows: _Indices,
    fold_ids: _Indices,
    request: Request,
    receive: _Receiver,
    advance: _Advance,
    /,
) -> list[PathStep]: ...
def cross_validate_blocks(
    team: Team,
    shape: Shape,
    request: Request,
    first_summary: Callable[[_Plain], _Plain],
    summaries: Callable[[list[_Plain], float, _Advance], list[_Plain]],
    hold_out: Callable[[_Plain, _Advance], list[float]],
    advance: _Advance,
    /,
) -> list[PathStep]: ...
def summarise_block(
    team: Team,
    source: TrainingRows,
    rows: _Indices,
    fold_ids: _Indices,
    first: int,
    step: _Plain,
    /,
) -> _Plain: ...
def merge_summaries(team: Team, a: _Plain, b: _Plain, /) -> _Plain: ...
def hold_out_block(
    team: Team,
    source: TrainingRows,
    rows: _Indices,
    fold_ids: _Indices,
    step: _Plain,
    receive: _Receiver,
    /,
) -> list[float]: ...
