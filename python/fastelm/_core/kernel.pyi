from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import Neurons, UserMatrix
from fastelm._core.runtime import Team, _Indices, _Matrix

class Kernel:
    __members__: ClassVar[dict[str, Kernel]]

def kernel_neurons(
    centres: _Matrix, kernel: Kernel, factor: float, constant: float, degree: int
) -> Neurons: ...
def whitened_neurons(inner: Neurons, triangle: _Matrix) -> Neurons: ...
def row_keys(team: Team, x: UserMatrix, rows: _Indices, seed: int, /) -> NDArray[np.uint64]: ...
def pivoted_cholesky(team: Team, symmetric: _Matrix, least: float) -> tuple[int, _Indices]: ...
