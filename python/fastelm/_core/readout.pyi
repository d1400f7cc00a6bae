from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import FeatureMap, UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix
from fastelm._core.solver import PathStep

kept_rows: int

class Masking:
    def __init__(self, rate: float, seed: int, first_row: int) -> None: ...

class TrainingRows:
    def __init__(
        self,
        x: UserMatrix,
        map: FeatureMap,
        targets: _Indices | _Matrix,
        n_outputs: int,
        weights: _Matrix,
        masking: Masking,
    ) -> None: ...
    def keys(self) -> NDArray[np.uint64]: ...  # as in the evidence; 0 for a row without weight
    def set_grid(self, target_ends: _Matrix) -> None: ...  # (2, M), and M is 0 for classes
    def set_related(self, representatives: _Indices, held_weights: _Matrix) -> None: ...

class Penalty:
    least: float | None  # the least alpha that may be used; None if the core has the choices
    def __init__(
        self,
        alpha: float | Sequence[float] | _Matrix | None,
        expected_dropout: float,
        choices: Sequence[float] | _Matrix = (),
    ) -> None: ...

class Task:
    calibrates: bool
    def __init__(
        self, classifies: bool, fit_intercept: bool, calibrates: bool, multilabel: bool = False
    ) -> None: ...

class FitShape:
    n_neurons: int
    n_outputs: int
    def __init__(self, n_rows: int, n_features: int, n_neurons: int, n_outputs: int) -> None: ...
    def under(self, penalties: list[Penalty], mask_rate: float, /) -> FitShape: ...
    def in_parts(self) -> FitShape: ...

class Form(Enum):
    none = 0
    scatter = 1
    triangle = 2

class Evidence:  # docs/model-format.md describes its arrays, which are in C order
    n_neurons: int
    n_outputs: int
    n_rows: int
    mask_rate: float
    complete: bool
    form: Form
    weight: float
    keys: NDArray[np.uint64]
    weights: _Matrix
    sample: _Matrix
    mean: _Matrix
    moments: _Matrix
    def __init__(self, **parts: Any) -> None: ...

class Link:
    linear: float
    logarithmic: float
    slopes: list[float]
    offsets: list[float]
    def __init__(
        self,
        linear: float,
        logarithmic: float,
        slopes: tuple[float, ...] = (),
        offsets: tuple[float, ...] = (),
    ) -> None: ...

class Readout:
    weights: _Matrix  # (L, M), in C order
    intercept: _Matrix
    alphas: list[float]  # one for all the outputs, or one for each
    link: Link
    amplification: float

class Trial:
    alphas: list[float]
    link: Link
    outputs: _Matrix  # (rows, M), in C order

class Trials:
    rows: _Indices
    weights: _Matrix
    trace: list[PathStep]
    def __getitem__(self, index: int, /) -> Trial: ...

def fit(
    team: Team, rows: TrainingRows, penalty: Penalty, task: Task, /
) -> tuple[Readout, Evidence, list[PathStep]]: ...
def fit_blocks(
    team: Team,
    n_rows: int,
    n_neurons: int,
    evidence_of: Callable[[int], Evidence],
    triangle_of: Callable[[], Evidence],
    penalty: Penalty,
    task: Task,
    /,
) -> tuple[Readout, Evidence, list[PathStep]]: ...
def gather(team: Team, rows: TrainingRows, capacity: int, /) -> Evidence: ...
def gather_triangle(team: Team, rows: TrainingRows, /) -> Evidence: ...
def sampled_keys(
    keys: NDArray[np.uint64], labels: _Indices, n_classes: int, capacity: int, /
) -> NDArray[np.uint64]: ...
def with_sampled_groups(
    team: Team, evidence: Evidence, rows: TrainingRows, capacity: int, /
) -> Evidence: ...
def discounted(team: Team, evidence: Evidence, factor: float, negligible: float, /) -> Evidence: ...
def coarse_moments(
    team: Team, factor: _Matrix, remainder: _Matrix, cross: _Matrix, /
) -> _Matrix: ...
def add_batch(
    team: Team, earlier: Evidence | None, batch: TrainingRows, alpha: float | None, /
) -> tuple[Evidence, list[PathStep]]: ...
def with_groups(
    team: Team, evidence: Evidence, groups: list[int], held_weights: list[float], /
) -> Evidence: ...
def shares_folds(
    n_folds: int, n_outputs: int, penalties: list[Penalty], mask_rate: float, task: Task, /
) -> bool: ...
def try_folds(
    team: Team,
    rows: TrainingRows,
    fold_ids: _Indices,
    widths: _Indices,
    penalties: list[Penalty],
    task: Task,
    /,
) -> Trials: ...
def merge(team: Team, a: Evidence, b: Evidence, capacity: int, /) -> Evidence: ...
def solve_evidence(
    team: Team, evidence: Evidence, penalty: Penalty, task: Task, /
) -> tuple[Readout, list[PathStep]]: ...
def try_layer(
    team: Team,
    rows: TrainingRows,
    test_rows: _Indices,
    widths: _Indices,
    penalties: list[Penalty],
    task: Task,
    /,
) -> Trials: ...
def fit_bytes(shape: FitShape, /) -> float: ...
def try_layer_bytes(
    shape: FitShape, n_widths: int, n_penalties: int, n_test_rows: int, /
) -> float: ...
def try_folds_bytes(
    shape: FitShape,
    widths: Sequence[int],
    n_penalties: int,
    fold_sizes: Sequence[int],
    threads: int,
    /,
) -> float: ...
def predict(
    team: Team,
    x: UserMatrix,
    map: FeatureMap,
    weights: _Matrix,
    intercept: _Matrix,
    single: bool,
    /,
) -> _Matrix: ...
def level_ties(outputs: _Matrix) -> None: ...
def probabilities(team: Team, link: Link, outputs: _Matrix, /) -> _Matrix: ...
