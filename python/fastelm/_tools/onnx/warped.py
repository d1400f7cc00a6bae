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

_FEW_VALUES = 8  # so many terms of a matrix product cost less than one difference does
_SOFTPLUS_BEND = 40.0  # beyond it, softplus is within rounding of max(x, 0)


def weighted_sum(x: Tensor, groups: Sequence[tuple[WarpedNeurons, np.ndarray]]) -> Tensor:
    """The sum of H @ weights over the groups, (N, M), for the rows x, (N, d)."""
    z, places = warped(x, [group for group, _ in groups])
    total = z.rows([0]) * np.zeros((groups[0][1].shape[1], 1))
    nests: dict[int, list[list[np.ndarray]]] = {}
    for (group, weights), own in zip(groups, places, strict=True):
        if isinstance(group.inner, BoxNeurons):
            for depth, walls in _nests_by_depth(group.inner, own, weights):
                nests.setdefault(depth, []).append(walls)
        else:
            total = ADDERS[group.inner.kind](total, z.rows(own), group.inner, weights)
    for alike in nests.values():
        total = _add_nests(total, z, [np.concatenate(each) for each in zip(*alike, strict=True)])
    return total.op("Transpose")


def _plus(total: Tensor, weights: Tensor, h: Tensor) -> Tensor:
    return weights.op("Gemm", h, total, transA=1)


def _nests_by_depth(
    boxes: BoxNeurons, places: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[int, list[np.ndarray]]]:
    """A nest ends at its last box that has a weight. Each level has the arrays of `_add_nests`."""
    weights = weights.reshape(*boxes.inputs.shape, -1)
    depths = (weights.any(axis=2) * np.arange(1, len(weights) + 1)[:, None]).max(axis=0)
    arrays = places[boxes.inputs], boxes.thresholds, boxes.slopes, weights
    for depth in np.unique(depths[depths > 0]).tolist():
        yield depth, [array[level, depths == depth] for level in range(depth) for array in arrays]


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
    rows, at = (np.array(each) for each in zip(*shared or [(0, np.inf)], strict=True))
    nearness = -abs(z.rows(rows) - np.nan_to_num(at, posinf=0)[:, None])
    # (c, 1) times (1, -z) is c - z, and the matrix product is faster than a subtraction.
    columns = (-z.rows(varied)).op("Unsqueeze", [1]).op("Pad", [0, 1, 0, 0, 0, 0], 1.0)

    def add(total: Tensor, picks: Tensor, weights: Tensor, centres: Tensor | None = None) -> Tensor:
        exponent = picks.cast(np.float64).op("Gemm", nearness)
        if centres is not None:
            pairs = centres.op("Transpose").op("Unsqueeze", [2]).op("Pad", [0, 0, 0, 0, 0, 1], 1.0)
            exponent = exponent.folded(lambda e, c, z: e - abs(c.op("Gemm", z)), pairs, columns)
        return _plus(total, weights, exp(exponent))

    picks = at == centres[rows].T
    return over_tiles(add, total, picks, weights, *[centres[varied].T] * bool(varied))


# Each takes the total, the group's inputs, its neurons and their weights. Boxes are pooled instead.
ADDERS: dict[str, Callable[[Tensor, Tensor, Any, np.ndarray], Tensor]] = {
    "layer": _add_layer,
    "radial": _add_radial,
}
