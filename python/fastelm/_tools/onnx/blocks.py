"""Loops that keep tensors small: over blocks of rows, and within a block over tiles of neurons."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fastelm._tools.onnx.graph import Tensor, look_up

# A step of the runtime costs as much as a few thousand additions, so a tensor should have many more
# entries than that. With this many, the three or four that are alive fit in a core's own cache.
_TILE_ENTRIES = 2**15
_BLOCK_ENTRIES = 2**18  # of a block's widest tensor, if that is not cut into tiles
_MOST_ROWS = 512
_LEAST_ROWS = 64  # with fewer, a matrix product spends its time on fetching the weights


class Output(NamedTuple):
    """With `labels`, the value indexes them. Text out of a loop crashes ONNX Runtime 1.20."""

    value: Tensor
    row_shape: tuple[int, ...] = ()
    labels: np.ndarray | None = None


def by_blocks(
    compute: Callable[[list[Tensor]], Mapping[str, Output]], inputs: Sequence[Tensor], width: int
) -> None:
    """Give the graph the outputs that `compute` makes of a few rows of the `inputs` at a time.

    `width` is that of its widest tensor. A loop's results must all have one shape, so the blocks
    are equal, and the last is filled up with the last row. No block is empty.
    """
    graph, n_rows = inputs[0].graph, inputs[0].length(0)
    lengths = graph.node(
        "Concat", *(x.op("Shape", dtype=np.int64, end=1) for x in inputs), dtype=np.int64, axis=0
    )
    n_rows = n_rows.refusing(abs(lengths - n_rows) > 0, "the inputs differ in their number of rows")
    most = min(max(_BLOCK_ENTRIES // width, _LEAST_ROWS), _MOST_ROWS)
    n_blocks = (n_rows + (most - 1)) / most
    size = (n_rows + n_blocks - 1) / n_blocks.at_least(1)
    outputs: dict[str, Output] = {}

    def block(number: Tensor, goes_on: Tensor) -> list[Tensor]:
        first = number * size
        rows = first.op("Range", first + size, 1).at_most(n_rows - 1)
        outputs.update(compute([each.op("Gather", rows) for each in inputs]))
        return [goes_on, *(value.reshape(-1, *shape) for value, shape, _ in outputs.values())]

    body = graph.subgraph(block, np.int64, bool, takes=[])
    types = [output.value.dtype for output in outputs.values()]
    results = graph.results("Loop", [n_blocks, True], types, body=body)
    for (name, (_, shape, labels)), stacked in zip(outputs.items(), results, strict=True):
        values = stacked.reshape(-1, *shape).op("Slice", [0], n_rows.reshape(1))
        graph.output(name, values if labels is None else look_up(labels, values), ["N", *shape])


def over_tiles(add: Callable[..., Tensor], total: Tensor, *arrays: np.ndarray) -> Tensor:
    """`total = add(total, *tiles)` for each tile of the `arrays`, which have a row for each neuron.

    `total` has a column for each row of the block. The fewer those are, the larger the tiles. The
    arrays are filled up with zeros, so one of them must be the weights.
    """
    count = len(arrays[0])
    wanted = np.maximum(np.arange(_MOST_ROWS + 1) * count / _TILE_ENTRIES, 1)
    n_tiles = 2 ** np.ceil(np.log2(wanted)).astype(np.int64)  # so that each divides the last
    chosen = total.graph.constant(n_tiles[:, None]).op("Gather", total.length(1))
    shape_of = cache(lambda rest: chosen.op("Concat", [-1, *rest], axis=0))
    tiles = []
    for array in arrays:
        filling = np.zeros((-count % n_tiles[-1], *array.shape[1:]), array.dtype)
        shape = shape_of(array.shape[1:])
        tiles.append(total.graph.constant(np.concatenate([array, filling])).op("Reshape", shape))
    return total.folded(add, *tiles)
