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
from fastelm._runtime.resources import require_memory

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
    """Whether `value` is a Dask collection. Asking loads no Dask."""
    return hasattr(type(value), "__dask_graph__")


def collected(X: Any, **beside: Any) -> tuple[Any, ...]:
    """X and the values `beside` it, such as y, all in this process and paired row by row."""
    X, *values = collected_beside(X, **beside)
    return _whole(X, "X"), *values


def collected_beside(X: Any, **beside: Any) -> tuple[Any, ...]:
    """The same, but the rows of X stay where they are."""
    return X, *(_whole(value, name) for name, value in beside.items())


def _whole(value: Any, name: str) -> Any:
    """A Dask collection brought whole into this process, if it fits; anything else as it is."""
    if not is_spread(value):
        return value
    n_bytes = value.nbytes if hasattr(value, "chunks") else value.memory_usage(deep=True)
    n_bytes = np.nansum(n_bytes.compute() if is_spread(n_bytes) else n_bytes)
    require_memory(
        2 * n_bytes,  # the blocks, and then the whole
        f"bringing {name} from Dask into this process",
        "use a sample, or else sweep or the fit of ELMClassifier or ELMRegressor, which leave X "
        "on the workers",
    )
    return value.compute()
