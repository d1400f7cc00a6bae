from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

ResponseArrays: TypeAlias = NDArray[np.float64] | None

def respond(terms: NDArray[np.float64], outputs: NDArray[np.float64]) -> NDArray[np.float64]: ...
