"""X as blocks of consecutive rows, as far as code that does not load Dask needs to know of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastelm import _core


class Caller(NamedTuple):
    """`checkpoint` may raise to stop a pass, and `advance` hears of each share that is done."""

    team: _core.Team
    checkpoint: Callable[[], None] = lambda: None
    advance: Callable[[float], None] = lambda share: None

    def for_share(self, share: float) -> Caller:
        """For a step that makes this share of the work."""
        return self._replace(advance=lambda done: self.advance(share * done))


class Blocks:
    """Rows that lie elsewhere (dask_blocks.py). `bounds` holds the rows of each block."""

    bounds: list[slice]
    shape: tuple[int, int]


def is_on_dask(value: object) -> bool:
    """Whether `value` is a Dask collection, or the blocks of one. Asking loads no Dask."""
    if value is None or (kind := type(value)) is np.ndarray:  # a missing attribute is slow to find
        return False
    return hasattr(kind, "__dask_graph__") or hasattr(kind, "beside")
