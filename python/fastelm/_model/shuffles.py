"""A Dask collection's partitions as tasks that give the same rows, in the same order, every time.

A merge, sort_values, set_index, drop_duplicates or groupby shuffles rows between partitions. Two
things then part the rows of X from those of y, or of one pass from the next:

- Dask optimises each collection alone. It gives X and y a shuffle each, of their own columns, and
  may even cut them into other partitions. So a frame is taken as the user wrote it.
- Without a cluster the shuffle goes through files, to which the tasks append in whatever order they
  happen to run. So its rows are put back in the order of the partitions that they came from, which
  is the order that Dask's other shuffles give.
"""

from __future__ import annotations

import uuid
from collections.abc import Hashable
from typing import Any, NamedTuple

import pandas as pd
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull

from fastelm._model.dask_blocks import current_client

# How Dask's names begin for the tasks that send a shuffle's rows, and for those that receive them.
_TO_DISK, _FROM_DISK = "shuffle-partition", "diskshuffle"
_SENDING = (_TO_DISK, "shuffle-transfer", "hash-join-transfer", "split-", "inter-broadcastjoin")
_FROM_PEERS = ("p2pshuffle", "hashjoin")
_RECEIVING = (_FROM_DISK, *_FROM_PEERS, "taskshuffle", "simpleshuffle", "broadcastjoin")
_ORIGIN = "_fastelm_origin"  # a column that rows carry through a shuffle

Graph = dict[Any, Any]


class Tasks(NamedTuple):
    """`shuffles` has the partitions that each shuffle gives, on the way to the `pieces`."""

    pieces: list[Delayed]
    shuffles: list[list[Delayed]]
    rechunked: bool = False


def steady_tasks(collection: Any) -> Tasks:
    """Of a DataFrame, a Series, or an array whose blocks are whole rows."""
    pieces = _pieces(collection, optimize_graph=False)
    graph: Graph = dict(pieces[0].dask)
    names = {_name(key) for key in graph}
    receiving = sorted(name for name in names if name.startswith(_RECEIVING))
    if not (receiving and any(name.startswith(_SENDING) for name in names)):
        if hasattr(collection, "simplify"):  # reads only the columns in use, in the same partitions
            return Tasks(_pieces(collection.simplify(), optimize_graph=False), [])
        return Tasks(_pieces(collection, optimize_graph=True), [])

    graph = _with_ordered_shuffles(graph)
    outputs = [sorted(key for key in graph if _name(key) == name) for name in receiving]
    between_workers = [
        key for each in outputs for key in each if _name(key).startswith(_FROM_PEERS)
    ]
    if between_workers and (client := current_client()):
        # Such a shuffle holds all its rows on the workers anyway, and can hang if it is begun again
        # just as it ends. So it runs once, and its partitions stay, in memory or spilt to disk.
        for kept in client.persist(_delayed(graph, between_workers), optimize_graph=False):
            graph |= dict(kept.dask)
    return Tasks(
        _delayed(graph, [piece.key for piece in pieces]),
        [_delayed(graph, each) for each in outputs],
        any(name.startswith("rechunk") for name in names),
    )


def _delayed(graph: Graph, keys: list[Hashable]) -> list[Delayed]:
    layer = f"steady-{uuid.uuid4().hex}"
    whole = HighLevelGraph.from_collections(layer, cull(graph, keys)[0])
    return [Delayed(key, whole, layer=layer) for key in keys]


def _pieces(collection: Any, optimize_graph: bool) -> list[Delayed]:
    pieces = collection.to_delayed(optimize_graph=optimize_graph)
    return pieces if isinstance(pieces, list) else pieces.ravel().tolist()


def _name(key: Hashable) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _with_ordered_shuffles(graph: Graph) -> Graph:
    changed: Graph = {}
    for key, job in graph.items():
        if not _name(key).startswith((_TO_DISK, _FROM_DISK)) or isinstance(
            job, pd.DataFrame | pd.Series
        ):
            continue
        if not (isinstance(key, tuple) and isinstance(job, tuple)):
            raise ValueError(
                "this version of Dask shuffles rows in a way that fastelm cannot keep in order; "
                "persist() the frame before you take X and y from it"
            )
        if _name(key).startswith(_TO_DISK):
            send, partition, *others = job
            changed[key] = (send, (_marked, partition, key[1]), *others)
        else:
            changed[key] = (_in_order_of_origin, job)
    return graph | changed


def _marked(partition: pd.DataFrame, origin: int) -> pd.DataFrame:
    return partition.assign(**{_ORIGIN: origin})


def _in_order_of_origin(partition: pd.DataFrame) -> pd.DataFrame:
    if _ORIGIN not in partition:  # it received no rows
        return partition
    return partition.sort_values(_ORIGIN, kind="stable").drop(columns=_ORIGIN)
