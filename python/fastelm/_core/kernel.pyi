from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import Neurons, UserMatrix
from fastelm._core.readout import Readout
from fastelm._core.rows import Scale, Scaler
from fastelm._core.runtime import Team, _Indices, _Matrix

class KernelKind:
    __members__: ClassVar[dict[str, KernelKind]]

class Kernel:
    def __init__(self, kind: KernelKind, gamma: float, degree: int, coef0: float, /) -> None: ...

def prepared_centres(kernel: Kernel, centres: _Matrix, /) -> _Matrix: ...  # (d, L) to (L, d)
def kernel_neurons(kernel: Kernel, prepared: _Matrix) -> Neurons: ...

class KernelSettings:
    def __init__(
        self,
        kind: KernelKind,
        gamma: float | None,
        degree: int,
        coef0: float,
        alphas: Sequence[float],
        most_centres: int | None,
        fit_intercept: bool,
        scale: Scale,
        seed: int,
    ) -> None: ...

class KernelModel:
    scaler: Scaler
    gamma: float
    centres: _Matrix  # (d, L)
    readout: Readout

def fit_kernel(
    team: Team,
    x: UserMatrix,
    targets: _Indices | _Matrix,
    n_outputs: int,
    weights: _Matrix,
    sources: _Indices | None,
    indicators: NDArray[np.bool_] | None,
    settings: KernelSettings,
    approve: Callable[[int, bool, float], None],  # the centres, whether all rows are, and bytes
    /,
) -> KernelModel: ...
