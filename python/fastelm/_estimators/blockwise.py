"""Predicting for a Dask collection, on the workers that hold its blocks."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from fastelm._model.blocks import Caller, is_spread
from fastelm._runtime.team import ONE_THREAD

Method = TypeVar("Method", bound=Callable[[Any, Any], np.ndarray])


def blockwise(method: Method) -> Method:
    """For a method with an answer for each row of X. Only those answers come to this process."""

    @wraps(method)
    def of_any_rows(self: Any, X: Any) -> np.ndarray:
        if not is_spread(X):
            return method(self, X)
        from fastelm._model.spread import SpreadBlocks, computed  # loads Dask

        self.__fastelm_model__()  # an unfitted model is refused here, and a stream solved once
        caller = Caller(ONE_THREAD)
        answers = SpreadBlocks.of(X, "X", caller).mapped(partial(of_any_rows, self))
        return np.concatenate(computed(answers.pieces, caller))

    return cast(Method, of_any_rows)
