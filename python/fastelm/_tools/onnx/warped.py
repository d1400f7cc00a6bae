"""AutoELM's neurons, times their output weights. Tensors here have a column for each row of X.

There are tens of thousands, so they are made a tile at a time and added to the outputs at once.
In this layout, picking an input for each neuron copies whole rows.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastelm._backend.activation import Activation
from fastelm._model.neurons import LayerNeurons
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._tools.onnx.activations import activate
from fastelm._tools.onnx.blocks import over_tiles
from fastelm._tools.onnx.distances import SquaredDistances
from fastelm._tools.onnx.functions import exp, sqrt
from fastelm._tools.onnx.graph import Tensor
from fastelm._tools.onnx.warps import warped

_WALLS_PER_LEVEL = 25  # the runtime's steps for a level of nests take as long as so many walls
_FEW_VALUES = 8  # so many terms of a matrix product cost less than one difference does
_SOFTPLUS_BEND = 40.0  # beyond it, softplus is within rounding of max(x, 0)


def weighted_sum(x: Tensor, groups: Sequence[tuple[WarpedNeurons, np.ndarray]]) -> Tensor:
    """The sum of H @ weights over the groups, (N, M), for the rows x, (N, d)."""
    z, places = warped(x, [group for group, _ in groups])
    total = z.rows([0]) * np.zeros((groups[0][1].shape[1], 1))
    boxes = []
    for (group, weights), own in zip(groups, places, strict=True):
        if isinstance(inner := group.inner, BoxNeurons):
            by_wall = weights.reshape(*inner.inputs.shape, -1)
            boxes.append((own[inner.inputs], inner.thresholds, inner.slopes, by_wall))
        else:
            total = ADDERS[inner.kind](total, z.rows(own), inner, weights)
    for levels in _nests_by_depth(boxes) if boxes else ():
        total = _add_nests(total, z, levels)
    return total.op("Transpose")


def _plus(total: Tensor, weights: Tensor, h: Tensor) -> Tensor:
    return weights.op("Gemm", h, total, transA=1)


def _nests_by_depth(groups: Sequence[Sequence[np.ndarray]]) -> Iterator[list[np.ndarray]]:
    """The nests of all the groups in batches, each cut off after its last box that has a weight.

    A group has its inputs, thresholds, slopes and weights, each (depth, nests, ...).
    """
    deepest = max(len(group[0]) for group in groups)

    def deepened(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, deepest - len(array)), *[(0, 0)] * (array.ndim - 1)])

    arrays = [np.hstack([*map(deepened, alike)]) for alike in zip(*groups, strict=True)]
    depths = (arrays[-1].any(axis=2) * np.arange(1, deepest + 1)[:, None]).max(axis=0)
    done, last = 0, depths.max()
    for depth in range(1, last + 1):
        batch = (depths > done) & (depths <= depth)
        if depth == last or batch.sum() > _WALLS_PER_LEVEL * depth:  # or else they join the next
            yield [array[level, batch] for level in range(depth) for array in arrays]
            done = depth


def _add_nests(total: Tensor, z: Tensor, levels: list[np.ndarray]) -> Tensor:
    """`levels` are the inputs, thresholds, slopes and weights of the first walls, and so on."""
    z = z.op("Unsqueeze", [0])

    def add(total: Tensor, *tiles: Tensor) -> Tensor:
        zeros = tiles[1] * 0
        ones, box = zeros + 1, None
        for first in range(0, len(tiles), 4):
            inputs, thresholds, slopes, weights = tiles[first : first + 4]
            # With a variance of 1, this is (z - threshold) slope in a single pass.
            terms = slopes, zeros, thresholds, ones
            ramps = z.op("Gather", inputs, axis=1).op("BatchNormalization", *terms, epsilon=0.0)
            walls = ramps.op("Clip", 0.0, 1.0).op("Squeeze", [0])
            box = walls if box is None else box * walls
            total = _plus(total, weights, box)
        return total

    return over_tiles(add, total, *levels)


def _add_layer(total: Tensor, z: Tensor, layer: LayerNeurons, weights: np.ndarray) -> Tensor:
    z = z.op("Pad", [0, 0, 1, 0], 1.0)

    def add(total: Tensor, inward: Tensor, slopes: Tensor, weights: Tensor) -> Tensor:
        sums = inward.op("Gemm", z)
        if isinstance(layer.activation, Activation) and layer.activation.name == "softplus":
            # The general form also keeps the digits of tiny values, which a sum has no use for.
            bend = sums.op("Clip", -_SOFTPLUS_BEND, _SOFTPLUS_BEND)
            return _plus(total, weights, (exp(bend) + 1).op("Log").at_least(sums))
        return _plus(total, weights, activate(sums, layer.activation, slopes))

    inward = np.column_stack([layer.weights.T, layer.biases])
    return over_tiles(add, total, inward, layer.slopes[:, None], weights)


def _add_radial(total: Tensor, z: Tensor, neurons: RadialNeurons, weights: np.ndarray) -> Tensor:
    if neurons.projection is not None:
        z = z.graph.constant(neurons.projection.T).op("Gemm", z)
    if neurons.norm == 1:
        return _add_manhattan(total, z, neurons.centres, weights)
    origin = np.median(neurons.centres, axis=1, keepdims=True)
    distances = SquaredDistances(z - origin)

    def add(total: Tensor, centres: Tensor, weights: Tensor) -> Tensor:
        return _plus(total, weights, exp(-distances.mapped(sqrt, centres)))

    return over_tiles(add, total, SquaredDistances.lifted((neurons.centres - origin).T), weights)


def _add_manhattan(total: Tensor, z: Tensor, centres: np.ndarray, weights: np.ndarray) -> Tensor:
    """In many coordinates, such as indicators, the centres take only a few values.

    The distances from those values are found once, and a matrix product picks each centre's.
    """
    values = [np.unique(coordinate) for coordinate in centres]
    varied = [j for j, each in enumerate(values) if len(each) > _FEW_VALUES]
    shared = [(j, v) for j, each in enumerate(values) if j not in varied for v in each]
    rows, at = map(np.array, zip(*shared or [(0, 0.0)], strict=True))  # a product needs a term
    nearness = -abs(z.rows(rows) - at[:, None])
    # (c, 1) times (1, -z) is c - z, and the matrix product is faster than a subtraction.
    columns = (-z.rows(varied)).op("Unsqueeze", [1]).op("Pad", [0, 1, 0, 0, 0, 0], 1.0)

    def add(total: Tensor, picks: Tensor, weights: Tensor, centres: Tensor | None = None) -> Tensor:
        exponent = picks.cast(np.float64).op("Gemm", nearness)
        if centres is not None:
            pairs = centres.op("Transpose").op("Unsqueeze", [2]).op("Pad", [0, 0, 0, 0, 0, 1], 1.0)
            exponent = exponent.folded(lambda e, c, z: e - abs(c.op("Gemm", z)), pairs, columns)
        return _plus(total, weights, exp(exponent))

    picks = (at == centres[rows].T) & bool(shared)
    return over_tiles(add, total, picks, weights, *[centres[varied].T] * bool(varied))


# Each takes the total, the group's inputs, its neurons and their weights. Boxes are pooled instead.
ADDERS: dict[str, Callable[[Tensor, Tensor, Any, np.ndarray], Tensor]] = {
    "layer": _add_layer,
    "radial": _add_radial,
}
