"""The matrix X in parts, so that the indicators of a text column need not be spelt out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastelm import _core
from fastelm._model.features import FeatureMap
from fastelm._model.neurons import DirectLinks
from fastelm._model.scaling import Scaler
from fastelm._runtime.team import ONE_THREAD
from fastelm._tools.onnx.functions import log1p, unit_rows
from fastelm._tools.onnx.graph import Tensor, look_up, side_by_side

Part = tuple[Tensor, Sequence[int] | np.ndarray]  # with the columns of X that it stands for


@dataclass(frozen=True)
class Rows:
    """Parts of `numbers` hold their columns. Each of the `choices`, (N, 1), says which one is 1."""

    numbers: list[Part]
    choices: list[Part]
    scaler: Scaler | None = None

    def matrix(self) -> Tensor:
        """All of X, scaled."""
        flags = [(c.equals(np.arange(len(at))).cast(np.float64), at) for c, at in self.choices]
        x, places = _joined(self.numbers + flags)
        order = np.argsort(places)
        x = x if (order == np.arange(len(order))).all() else x.columns(order)
        return x if self.scaler is None else _scaled(x, self.scaler)

    def times(self, matrix: np.ndarray, *plus: np.ndarray) -> Tensor:
        """`matrix().times(...)`. Of each text column, one row of the matrix is picked."""
        scaler = self.scaler
        if scaler is None or scaler.scale == "l2" or not self.choices:
            return self.matrix().times(matrix, *plus)
        copying = FeatureMap(scaler, (DirectLinks(len(matrix)),))
        off, on = copying.matrix(np.outer([0.0, 1.0], np.ones(len(matrix))), ONE_THREAD)
        terms, constant = [], sum(plus, np.zeros(matrix.shape[1]))
        for choice, at in self.choices:
            constant = constant + off[at] @ matrix[at]
            terms.append(look_up((on - off)[at, None] * matrix[at], choice.reshape(-1)))
        if self.numbers:
            x, at = _joined(self.numbers)
            own = replace(scaler, offset=scaler.offset[at], spread=scaler.spread[at])
            terms.append(_scaled(x, own).times(matrix[at]))
        return sum(terms[1:], terms[0]) + constant


def _joined(parts: list[Part]) -> tuple[Tensor, np.ndarray]:
    return side_by_side([part for part, _ in parts]), np.concatenate([at for _, at in parts])


def _scaled(x: Tensor, scaler: Scaler) -> Tensor:
    if scaler.scale is None and not scaler.offset.any():  # a stream's late column may have one
        return x
    if scaler.scale == "l2":
        return unit_rows(x)
    x = (x - scaler.offset) / scaler.spread
    if scaler.scale == "robust":
        knee = _core.robust_knee
        return x.clip(-knee, knee) + x.op("Sign") * log1p((abs(x) - knee).at_least(0))
    return x
