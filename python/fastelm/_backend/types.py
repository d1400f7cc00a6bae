"""Names for what the package's functions pass to each other."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Sparse: TypeAlias = sparse.csr_array | sparse.csr_matrix
Matrix: TypeAlias = np.ndarray | Sparse  # checked rows, (N, d), of float32 or float64


class Frame(Protocol):
    """A table with named columns: of pandas, polars, Arrow or Dask, or a `Table` from a file."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


TableLike: TypeAlias = ArrayLike | Sparse | Frame  # a caller's X, before any check
ClassWeight: TypeAlias = dict[Any, float] | str | None  # factors by label, or "balanced"
Scoring: TypeAlias = str | Callable[..., float]  # a metric's name, or scorer(estimator, X, y)
Json: TypeAlias = dict[str, Any]  # an object as JSON holds it, whose reader checks each value
