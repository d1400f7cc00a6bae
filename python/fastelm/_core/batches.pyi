from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import UserMatrix
from fastelm._core.readout import Evidence, Readout, Task, TrainingRows
from fastelm._core.rows import Scale, _Statistics
from fastelm._core.runtime import Team, _Matrix
from fastelm._core.solver import PathStep

class RunningRidge:
    @staticmethod
    def of(team: Team, evidence: Evidence, alpha: float, task: Task, /) -> RunningRidge | None: ...
    def add(self, team: Team, held: Evidence, /) -> None: ...
    def readout(self) -> tuple[Readout, list[PathStep]]: ...

def lies_within(x: UserMatrix, bounds: _Matrix, /) -> bool: ...  # (d, 2)
def drifted(
    team: Team,
    reviewed: _Statistics,
    current: _Statistics,
    x: UserMatrix,
    weights: _Matrix,
    scale: Scale,
    indicators: NDArray[np.bool_] | None,
    error: float,
    /,
) -> tuple[_Statistics, bool]: ...
def hold_batch(team: Team, batch: TrainingRows, /) -> Evidence | None: ...
def join_held(batches: Sequence[Evidence], /) -> Evidence: ...
def add_held(
    team: Team, earlier: Evidence, held: Evidence, alpha: float | None, /
) -> tuple[Evidence, list[PathStep]]: ...
def with_zero_columns(
    team: Team, evidence: Evidence, places: Sequence[int], of_neurons: bool, /
) -> Evidence: ...
