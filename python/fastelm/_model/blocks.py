"""X as blocks of consecutive rows, and the two kinds of pass over them.

Code that is written against `Blocks` runs unchanged on an array, a memory map, a sparse matrix or,
through spread.py, a cluster.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from fastelm import _core

Part = TypeVar("Part")  # what goes with a block of X, such as its targets
Result = TypeVar("Result")

# A pass visits a block once for each fold, so the block should stay in the page cache meanwhile.
# It is long enough that setting up an L x L sum for each visit costs next to nothing.
_BLOCK_ROWS = 2**18
_BLOCK_ENTRIES = 2**23  # of a sparse matrix, whose blocks are copies


class Sum(NamedTuple, Generic[Part]):
    """An array that starts as zeros, to which `add(team, X, part, array)` adds a block's rows.

    `merge(team, array, other)` adds to it the sum of other rows.
    """

    shape: tuple[int, ...]
    add: Callable[[_core.Team, Any, Part, np.ndarray], None]
    merge: Callable[[_core.Team, np.ndarray, np.ndarray], None]


class Caller(NamedTuple):
    """`checkpoint` may raise to stop a pass, and `advance` hears of each share that is done."""

    team: _core.Team
    checkpoint: Callable[[], None] = lambda: None
    advance: Callable[[float], None] = lambda share: None

    def for_share(self, share: float) -> Caller:
        """For a step that makes this share of the work."""
        return self._replace(advance=lambda done: self.advance(share * done))


class Blocks(ABC):
    """`bounds` holds the rows of each block. A pass takes `part(bounds)` with it."""

    bounds: list[slice]
    shape: tuple[int, int]

    @abstractmethod
    def results(
        self,
        work: Callable[[Caller, Any, Part], Result],
        part: Callable[[slice], Part],
        caller: Caller,
        only: Iterable[int] | None = None,
    ) -> Iterator[Result]:
        """`work(caller, X, part)` for each block in order, or `only` for some."""

    @abstractmethod
    def totals(
        self, sums: Sequence[Sum[Part]], part: Callable[[slice], Part], caller: Caller
    ) -> list[np.ndarray]:
        """Each sum over all the blocks, in Fortran order."""

    def share(self, block: slice) -> float:
        return (block.stop - block.start) / self.bounds[-1].stop


class LocalBlocks(Blocks):
    """An array, whose blocks are views, or a CSR matrix."""

    def __init__(self, X: Any) -> None:
        n_blocks = -(-X.shape[0] // _BLOCK_ROWS)
        if sparse.issparse(X):
            n_blocks = min(max(n_blocks, -(-X.nnz // _BLOCK_ENTRIES)), X.shape[0])
        ends = [X.shape[0] * k // n_blocks for k in range(n_blocks + 1)]
        self.X, self.bounds = X, list(map(slice, ends, ends[1:]))

    def results(
        self,
        work: Callable[[Caller, Any, Part], Result],
        part: Callable[[slice], Part],
        caller: Caller,
        only: Iterable[int] | None = None,
    ) -> Iterator[Result]:
        for block in self.bounds if only is None else (self.bounds[k] for k in only):
            caller.checkpoint()
            yield work(caller.for_share(self.share(block)), self.X[block], part(block))

    def totals(
        self, sums: Sequence[Sum[Part]], part: Callable[[slice], Part], caller: Caller
    ) -> list[np.ndarray]:
        totals = [np.zeros(each.shape, order="F") for each in sums]
        for block in self.bounds:
            X, beside = self.X[block], part(block)
            for each, total in zip(sums, totals, strict=True):
                caller.checkpoint()
                each.add(caller.team, X, beside, total)
                caller.advance(self.share(block) / len(sums))
        return totals


def is_spread(value: Any) -> bool:
    """Whether `value` is a Dask collection, or the blocks of one. Asking loads no Dask."""
    return hasattr(type(value), "__dask_graph__") or hasattr(type(value), "beside")
