import numpy as np
from numpy.typing import NDArray

from fastelm._core.features import FeatureMap, UserMatrix
from fastelm._core.runtime import Team

def explain(
    team: Team,
    x: UserMatrix,
    map: FeatureMap,
    weights: NDArray[np.float64],
    intercept: NDArray[np.float64],
    response: NDArray[np.float64] | None,
    classifies: bool,
    origins: NDArray[np.int64],
    n_origins: int,
    background: NDArray[np.float64],
) -> NDArray[np.float64]: ...
