"""Predicting for a Dask collection, on the workers that hold its blocks."""

import warnings
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from fastelm._model.blocks import is_spread

Method = TypeVar("Method", bound=Callable[[Any, Any], np.ndarray])


def blockwise(method: Method) -> Method:
    """For a method with an answer for each row of X. Only those answers come to this process."""

    @wraps(method)
    def of_any_rows(self: Any, X: Any) -> np.ndarray:
        if not is_spread(X):
            return method(self, X)
        from fastelm._model.pairing import Partitions  # loads Dask
        from fastelm._model.spread import computed

        self.__fastelm_model__()  # an unfitted model is refused here, and a stream solved once
        rows = Partitions.of(X, "X")
        if rows is not X and not rows.has_own_order:  # `score` passes rows that it has paired
            warnings.warn(
                "Dask has shuffled the rows of X, and may order them otherwise each time, so these "
                "answers need not line up with any column that you compute. persist() the frame "
                "first, or use score, or predict inside map_partitions",
                stacklevel=2,
            )
        return np.concatenate(computed(rows.mapped(partial(of_any_rows, self)).pieces))

    return cast(Method, of_any_rows)
