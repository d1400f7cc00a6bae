"""Held-out rows as the core's formulas take them (selection/formulas.hpp)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.targets import Targets

if TYPE_CHECKING:
    from fastelm._core.selection import _Truth

SMOOTHED_ACCURACY = _core.Formula.smoothed_accuracy()


class Tested(NamedTuple):
    """Held-out `rows` of a dataset, (n,), fold after fold; the folds' `sizes`; and any weights."""

    rows: np.ndarray
    sizes: np.ndarray
    weights: Floats | None = None

    def folds(self) -> Iterator[slice]:
        ends = np.cumsum(self.sizes)
        return map(slice, ends - self.sizes, ends)

    def truth(self, targets: Targets, unit: Floats | None = None) -> _Truth:
        """If `targets` are a block of a dataset's, `unit` is that of the whole."""
        values = targets.values[self.rows]
        if targets.classes is not None:
            return self.sizes, values, None, None, self.weights
        return self.sizes, None, values.T, targets.unit if unit is None else unit, self.weights
