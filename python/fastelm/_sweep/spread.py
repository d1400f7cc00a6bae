"""A sweep of a Dask collection. X stays on the workers.

The folds are drawn from all the labels at once, and `result.folds` lists them. So y, the groups and
the weights, which have one value a row, come to this process.
"""

from typing import Any

import numpy as np

from fastelm._estimators.spread import encoded_blocks, spread_scaler
from fastelm._model.blocks import Caller
from fastelm._model.scaling import Scaler
from fastelm._model.spread import SpreadBlocks
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables import Encoding


def encoded_where_it_lies(X: Any, weights: np.ndarray | None) -> tuple[Encoding, SpreadBlocks]:
    caller = Caller(ONE_THREAD)
    table = SpreadBlocks.of(X, "X", caller)
    return encoded_blocks(table, X, table.beside(weights, "sample_weight", caller))


def scaler_of(
    X: Any, weights: np.ndarray, encoding: Encoding, scale: str | None, caller: Caller
) -> Scaler:
    pieces = X.beside(weights, "sample_weight", caller)
    return spread_scaler(X, pieces, encoding, scale, caller.for_share(0))
