"""Squared Euclidean distances between centres and rows, by one matrix product."""

from collections.abc import Callable

import numpy as np

from fastelm._tools.onnx.graph import Tensor

_NEAR = 1e-6  # a squared distance below this share of |x|^2 has lost six digits to cancellation


class SquaredDistances:
    """|c - x|^2 is (c, |c|^2, 1) times (-2 x, 1, |x|^2), but that cancels where x is near c.

    Those few pairs, such as a training row and its own centre, are summed again from differences.
    """

    def __init__(self, x: Tensor) -> None:
        """x has a column for each row of X."""
        lengths = (x * x).op("ReduceSum", [0])
        self._x, self._near = x, lengths * _NEAR
        self._lifted = (x * -2).op("Pad", [0, 0, 1, 0], 1.0).op("Concat", lengths, axis=0)

    @staticmethod
    def lifted(centres: np.ndarray) -> np.ndarray:
        return np.column_stack([centres, (centres**2).sum(axis=1), np.ones(len(centres))])

    def mapped(self, function: Callable[[Tensor], Tensor], centres: Tensor) -> Tensor:
        """A function of the squared distances, with a row for each of the `lifted` centres."""
        squares = centres.op("Gemm", self._lifted)

        def mended() -> Tensor:
            pairs = (squares < self._near).op("NonZero", dtype=np.int64)
            of_centre, of_row = (pairs.op("Gather", axis) for axis in (0, 1))
            differences = centres.op("Gather", of_centre).op("Slice", [0], [-2], [1])
            differences = differences - self._x.op("Transpose").op("Gather", of_row)
            exact = (differences * differences).per_row("ReduceSum").reshape(-1)
            return function(squares.op("ScatterND", pairs.op("Transpose"), exact))

        any_near = squares.op("ReduceMin") < self._near.op("ReduceMax")
        return any_near.choose(mended, lambda: function(squares))
