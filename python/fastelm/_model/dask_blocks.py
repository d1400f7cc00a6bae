"""Blocks of rows that Dask holds or can make. Passes over them run on its workers.

Each pass is a fresh task graph from the user's collection, so no worker needs more than a few
blocks at a time, and Dask can make again whatever a lost worker held.
"""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import numpy as np
from scipy import sparse

from fastelm._model.blocks import Blocks, Caller
from fastelm._runtime.team import ONE_THREAD

_POLL_SECONDS = 0.2
UNWATCHED = Caller(ONE_THREAD)  # for a pass that reports no progress
_submitting = threading.Lock()  # warning filters belong to the process


class DaskBlocks(Blocks):
    """`pieces` are Dask's delayed values, with these numbers of rows."""

    def __init__(self, pieces: Sequence[Any], lengths: Sequence[int], n_columns: int = 0) -> None:
        ends = list(accumulate(lengths, initial=0))
        kept = [k for k, length in enumerate(lengths) if length]
        self.pieces = [pieces[k] for k in kept]
        self.bounds = [slice(ends[k], ends[k + 1]) for k in kept]
        self.shape = ends[-1], n_columns

    @property
    def starts(self) -> list[int]:
        return [block.start for block in self.bounds]

    @property
    def lengths(self) -> list[int]:
        return [block.stop - block.start for block in self.bounds]

    def mapped(self, work: Callable[..., Any], *others: Sequence[Any], width: int = 0) -> Any:
        """The blocks `work(piece, *pieces of the others)`, which have the same rows."""
        shared = parcel(work)
        pieces = [task(_call, shared, *each) for each in zip(self.pieces, *others, strict=True)]
        return DaskBlocks(pieces, self.lengths, width)

    def cut(self, values: Any) -> list[Any]:
        """A piece for each block, of local `values`: one for each row, or one for them all."""
        if values is None or np.isscalar(values):
            return [values] * len(self.pieces)
        return [parcel(getattr(values, "iloc", values)[block]) for block in self.bounds]

    def between(self, rows: slice) -> Any:
        """Some consecutive rows as one piece."""
        parts = [
            task(_some_rows, piece, max(rows.start - own.start, 0), rows.stop - own.start)
            for piece, own in zip(self.pieces, self.bounds, strict=True)
            if own.start < rows.stop and rows.start < own.stop
        ]
        return task(stacked, parts)

    def merged(self, merge: Callable[[Any, Any], Any]) -> Any:
        """The pieces, merged in pairs of neighbours up a tree. `merge` must change neither."""
        level = self.pieces
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [task(merge, a, b) for a, b in pairs] + level[len(level) // 2 * 2 :]
        return level[0]


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


def parcel(value: Any) -> Any:
    """`value` as one task's result. Dask would take apart a tuple or dataclass in an argument."""
    return task(partial(_same, value))


def stacked(pieces: Sequence[Any]) -> Any:
    """The rows of frames, series, or dense, masked or sparse arrays, one after another."""
    if hasattr(pieces[0], "iloc"):
        from dask.dataframe.dispatch import concat  # it unites the categories, as pandas does not

        return concat(list(pieces))
    if any(map(sparse.issparse, pieces)):
        return sparse.vstack(list(map(sparse.csr_array, pieces)), format="csr")
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)


def computed(tasks: list[Any], caller: Caller = UNWATCHED) -> list[Any]:
    """The tasks' results, from the current `distributed.Client` or else Dask's own scheduler."""
    if (client := current_client()) is not None:
        results = _on_cluster(client, tasks, caller)
    else:
        # The hooks are for the start, the first state, before a task, after it and the finish.
        hooks = None, None, lambda *_: caller.checkpoint(), None, None
        results = list(dask.compute(*tasks, callbacks=[hooks]))
    caller.advance(1)
    return results


def current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def _on_cluster(client: Any, tasks: list[Any], caller: Caller) -> list[Any]:
    import distributed
    from distributed.comm import CommClosedError

    with _submitting, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = client.compute(tasks)
    try:
        while True:
            caller.checkpoint()
            with suppress(TimeoutError):
                distributed.wait(futures, _POLL_SECONDS)
                return client.gather(futures)
    except (distributed.KilledWorker, CancelledError, CommClosedError) as error:
        raise ConnectionError(
            f"The cluster could not finish a pass over X ({error}). Check the scheduler and the "
            "workers' memory; smaller partitions and fewer neurons need less."
        ) from error
    finally:
        for future in futures:
            future.release()


def _same(value: Any) -> Any:
    return value


def _call(work: Callable[..., Any], *arguments: Any) -> Any:
    return work(*arguments)


def _some_rows(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]
