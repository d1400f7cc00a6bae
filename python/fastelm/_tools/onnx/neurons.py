"""The feature map: its scaling, and the outputs of each kind of neurons."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastelm import _core
from fastelm._model.neurons import LayerNeurons, Neurons, StackedNeurons
from fastelm._model.scaling import Scaler
from fastelm._model.warped import BoxNeurons, WarpedNeurons
from fastelm._tools.onnx.activations import activate
from fastelm._tools.onnx.centred import kernel, radial
from fastelm._tools.onnx.functions import log1p, unit_rows
from fastelm._tools.onnx.graph import Tensor, side_by_side, where


def scaled(x: Tensor, scaler: Scaler) -> Tensor:
    if scaler.scale is None and not scaler.offset.any():  # a stream's late column may have one
        return x
    if scaler.scale == "l2":
        return unit_rows(x)
    x = (x - scaler.offset) / scaler.spread
    if scaler.scale == "robust":
        knee = _core.robust_knee
        return x.clip(-knee, knee) + x.op("Sign") * log1p((abs(x) - knee).at_least(0))
    return x


def hidden(x: Tensor, neurons: Neurons) -> Tensor:
    """The columns of H that the neurons fill, from scaled rows."""
    return EXPORTERS[neurons.kind](x, neurons)


def _layer(x: Tensor, layer: LayerNeurons) -> Tensor:
    return activate(x.times(layer.weights, layer.biases), layer.activation, layer.slopes)


def _stack(x: Tensor, stack: StackedNeurons) -> Tensor:
    outputs = [x := _layer(x, layer) for layer in stack.layers]
    return side_by_side(outputs) if stack.shows_all else x


def _boxes(x: Tensor, boxes: BoxNeurons) -> Tensor:
    products: list[Tensor] = []
    for k, inputs in enumerate(boxes.inputs):
        walls = ((x.columns(inputs) - boxes.thresholds[k]) * boxes.slopes[k]).clip(0, 1)
        products.append(products[-1] * walls if products else walls)
    return side_by_side(products)


def _warped(x: Tensor, warp: WarpedNeurons) -> Tensor:
    """A binary search finds each value's segment, in the rows of knots laid end to end."""
    n_columns, n_knots = warp.knots.shape
    inputs = x.columns(warp.columns)
    if len(warp.others):
        inputs = inputs - x.columns(warp.others) * warp.factors
    x = inputs.clip(warp.knots[:, 0], warp.knots[:, -1])
    knots, levels = (x.graph.constant(table.ravel()) for table in (warp.knots, warp.levels))
    at, span = x.op("Shape", dtype=np.int64), n_knots - 1
    at = x.graph.node("Expand", np.arange(n_columns) * n_knots, at, dtype=np.int64)
    while span > 1:
        further = at + span // 2
        at = where(knots.op("Gather", further) <= x, further, at)
        span -= span // 2
    left, right = knots.op("Gather", at), knots.op("Gather", at + 1)
    low, high = levels.op("Gather", at), levels.op("Gather", at + 1)
    share = (x - left) / where(right > left, right - left, 1)
    return hidden(low + share * (high - low), warp.inner)


EXPORTERS: dict[str, Callable[[Tensor, Any], Tensor]] = {
    "layer": _layer,
    "direct": lambda x, _: x,
    "stack": _stack,
    "boxes": _boxes,
    "radial": radial,
    "warped": _warped,
    "kernel": kernel,
}
