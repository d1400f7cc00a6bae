"""The settings that a sweep tries for each activation, and which of them wins a tie."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

WeightScale = float | str

AXIS_NOUNS = {
    "n_hidden": "width",
    "alpha": "penalty",
    "weight_scale": "weight scale",
    "dropout": "dropout rate",
}
AXIS_PLURALS = {axis: f"{noun}s" for axis, noun in AXIS_NOUNS.items()} | {"alpha": "penalties"}


def in_order(scales: Iterable[WeightScale]) -> tuple[WeightScale, ...]:
    """Each once: the numbers ascending, and then "auto"."""
    return tuple(sorted(set(scales), key=lambda scale: (isinstance(scale, str), scale)))


def setting_text(value: float | str, digits: int = 7) -> str:
    return value if isinstance(value, str) else f"{value:.{digits}g}"


class Grid(NamedTuple):
    """The values of each axis, under its keyword's name and in the order of the scores' axes."""

    n_hidden: np.ndarray
    alpha: np.ndarray
    weight_scale: tuple[WeightScale, ...]
    dropout: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self._asdict().values())

    @property
    def axes(self) -> dict[str, Any]:
        """Those that scores and frames show: the width, and any other with several values."""
        every = self._asdict().items()
        return {name: values for name, values in every if name == "n_hidden" or len(values) > 1}

    @property
    def preferred(self) -> np.ndarray:
        """The places in the flattened grid, the smoothest model first, since that wins a tie.

        That is the narrowest, with the largest penalty, the smallest weights and the most dropout.
        """
        return np.arange(np.prod(self.shape)).reshape(self.shape)[:, ::-1, :, ::-1].ravel()

    def by_preference(self, values: np.ndarray) -> np.ndarray:
        """Flatten the last axes of `values`, which are the grid's, in the `preferred` order."""
        return values.reshape(*values.shape[: -len(self)], -1)[..., self.preferred]

    def cell(self, place: Any) -> tuple[Any, ...]:
        """The index on each axis of a place in that order, or of several."""
        return np.unravel_index(self.preferred[place], self.shape)

    def settings(self) -> pd.DataFrame:
        """A row for each setting, in the `preferred` order."""
        every = pd.MultiIndex.from_product([list(values) for values in self], names=self._fields)
        return every[self.preferred].to_frame(index=False)
