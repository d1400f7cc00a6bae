# Matrices are float64 and column-major unless a signature says otherwise.
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, ClassVar, overload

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

# bind_features.cpp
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

class FeatureMap:
    def __init__(
        self,
        offset: _Matrix,
        spread: _Matrix,
        unit_rows: bool,
        soft_tails: bool,
        groups: list[Neurons],
    ) -> None: ...

def layer_neurons(
    weights_transposed: _Matrix, biases: _Matrix, slopes: _Matrix, f: Activation
) -> Neurons: ...
def custom_activation(name: str, function: Callable[[_Matrix], _Matrix]) -> Activation: ...
def direct_links(n_inputs: int, /) -> Neurons: ...
def stacked_neurons(layers: list[Neurons], shows_all: bool) -> Neurons: ...

class Kernel:
    __members__: ClassVar[dict[str, Kernel]]

def kernel_neurons(
    centres: _Matrix, kernel: Kernel, factor: float, constant: float, degree: int
) -> Neurons: ...
def whitened_neurons(inner: Neurons, triangle: _Matrix) -> Neurons: ...
def row_keys(team: Team, x: UserMatrix, rows: _Indices, seed: int, /) -> NDArray[np.uint64]: ...
def pivoted_cholesky(team: Team, symmetric: _Matrix, least: float) -> tuple[int, _Indices]: ...
def column_statistics(team: Team, x: UserMatrix, weights: _Matrix, /) -> _Matrix: ...

class WildColumn:
    column: int
    low: float
    high: float
    median: float
    n_below: int
    n_above: int

void_ranges: float
least_rows_for_wild: int

def wild_columns(
    team: Team,
    x: UserMatrix,
    weights: _Matrix | None,
    minimum: _Matrix,
    maximum: _Matrix,
    scattered: float,
    one_value: float,
    /,
) -> list[WildColumn]: ...
def latest_overlaps(x: UserMatrix, weights: _Matrix, /) -> _Indices: ...
def fingerprints(
    team: Team,
    x: UserMatrix,
    rows: _Indices | None,
    offset: _Matrix,
    spread: _Matrix,
    overlaps: _Indices,
    sources: _Indices,
    /,
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]: ...
def related_rows(
    team: Team,
    points: NDArray[np.float32],
    keys: NDArray[np.uint32],
    counts: _Matrix,
    targets: _Indices | None,
    classifies: bool,
    groups: _Indices | None,
    least_share: float,
    /,
) -> tuple[_Indices, NDArray[np.bool_]]: ...
def scaled(x: UserMatrix, map: FeatureMap, /) -> _Matrix: ...
def fill_hidden(
    team: Team,
    x: UserMatrix,
    map: FeatureMap,
    rows: _Indices | None,
    out: _Matrix,
    out_transposed: bool,
) -> None: ...

# bind_linalg.cpp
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

# bind_readout.cpp
kept_rows: int
judged_rows: int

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
    alpha: float | None
    def __init__(
        self, alpha: float | Sequence[float] | _Matrix | None, expected_dropout: float
    ) -> None: ...

class Task:
    calibrates: bool
    def __init__(self, classifies: bool, fit_intercept: bool, calibrates: bool) -> None: ...

class FitShape:
    def __init__(
        self, n_rows: int, n_features: int, n_neurons: int, n_outputs: int, allows_dual: bool
    ) -> None: ...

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
    def __getitem__(self, index: int, /) -> Trial: ...

def fit(
    team: Team, rows: TrainingRows, penalty: Penalty, task: Task, /
) -> tuple[Readout, Evidence]: ...
def gather(team: Team, rows: TrainingRows, capacity: int, /) -> Evidence: ...
def gather_triangle(team: Team, rows: TrainingRows, capacity: int, /) -> Evidence: ...
def discounted(team: Team, evidence: Evidence, factor: float, negligible: float, /) -> Evidence: ...
def weight_and_mean(team: Team, evidence: Evidence, /) -> tuple[float, _Matrix]: ...
def neuron_squares(evidence: Evidence, /) -> list[float]: ...
def triangle_of(team: Team, evidence: Evidence, /) -> _Matrix: ...
def coarsen(
    team: Team, evidence: Evidence, weights: _Matrix, rank: int, mixes: bool, dropout: float, /
) -> tuple[_Matrix, _Matrix, _Matrix]: ...
def coarse_moments(
    team: Team, factor: _Matrix, remainder: _Matrix, cross: _Matrix, /
) -> _Matrix: ...
def try_solve_evidence(
    team: Team, evidence: Evidence, penalty: Penalty, task: Task, /
) -> Readout | None: ...
def add_batch(
    team: Team, earlier: Evidence | None, batch: TrainingRows, alpha: float | None = 0
) -> Evidence: ...
def with_groups(
    team: Team, evidence: Evidence, groups: list[int], held_weights: list[float], /
) -> Evidence: ...
def try_folds(
    team: Team,
    rows: TrainingRows,
    fold_rows: _Indices,
    fold_sizes: _Indices,
    widths: _Indices,
    penalties: list[Penalty],
    task: Task,
    /,
) -> Trials | None: ...
def merge(team: Team, a: Evidence, b: Evidence, capacity: int, /) -> Evidence: ...
def solve_evidence(team: Team, evidence: Evidence, penalty: Penalty, task: Task, /) -> Readout: ...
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
def trial_bytes(shape: FitShape, n_trials: int, n_test_rows: int, /) -> float: ...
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

# bind_guided.cpp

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

# The streamed sweep. A triangle of sums is packed into a vector.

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
