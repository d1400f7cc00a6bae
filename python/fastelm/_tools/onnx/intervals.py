"""A regressor's intervals, as `ErrorModel.intervals` gives them."""

import numpy as np

from fastelm._model.intervals import SUM_ROUNDING, ErrorModel
from fastelm._tools.onnx.functions import exp
from fastelm._tools.onnx.graph import Tensor, look_up, side_by_side, where
from fastelm._tools.onnx.warps import Curve, interpolated


def score_for(coverage: Tensor, errors: ErrorModel) -> Tensor:
    single = coverage.op("Size", dtype=np.int64).equals(1)  # the runtime lets any shape pass
    coverage = coverage.op("ReduceSum", keepdims=0)
    valid = single & (coverage > 0) & (coverage < 1)
    coverage = coverage.refusing(~valid, "coverage must be one number between 0 and 1, such as 0.9")
    too_small = coverage - SUM_ROUNDING > np.append(errors.coverages, np.inf)
    return look_up(np.append(errors.scores, np.inf), too_small.count())


def intervals(
    middle: Tensor, by_columns: Tensor | None, score: Tensor, errors: ErrorModel
) -> Tensor:
    """(N, 2), around the predictions, (N, 1), given the outputs of `errors.by_columns`."""
    curves = [Curve(0, tuple(side)) for side in errors.levels]
    logs = interpolated(middle.reshape(1, -1), [errors.knots], curves).op("Transpose")
    reaches = exp(logs if by_columns is None else logs + by_columns)
    below, above = reaches.columns([0]), reaches.columns([1])
    floor, cap = errors.bounds
    low = where(middle - below <= floor, floor, middle - score * below)
    return side_by_side([low.at_least(floor), (middle + score * above).at_most(cap)])
