"""Names for what the package's functions pass to each other."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias, TypeGuard, runtime_checkable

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


def is_frame(X: object) -> TypeGuard[Frame]:
    """The libraries share no base class, and none is loaded just to ask."""
    return hasattr(X, "columns")


@runtime_checkable
class Splitter(Protocol):
    """One of scikit-learn's, such as `KFold`."""

    def split(
        self, X: Matrix, y: np.ndarray, groups: np.ndarray | None, /
    ) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


Folding: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]  # what `cv` may be
TableLike: TypeAlias = ArrayLike | Sparse | Frame  # a caller's X, before any check
ClassWeight: TypeAlias = dict[Any, float] | str | None  # factors by label, or "balanced"
Scoring: TypeAlias = str | Callable[..., float]  # a metric's name, or scorer(estimator, X, y)
Json: TypeAlias = dict[str, Any]  # an object as JSON holds it, whose reader checks each value
