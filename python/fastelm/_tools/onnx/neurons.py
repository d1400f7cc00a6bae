"""The feature map: its scaling, and the outputs of each kind of neurons that has no warp."""

from collections.abc import Callable
from typing import Any

from fastelm import _core
from fastelm._model.neurons import LayerNeurons, Neurons, StackedNeurons
from fastelm._model.scaling import Scaler
from fastelm._tools.onnx.activations import activate
from fastelm._tools.onnx.functions import log1p, unit_rows
from fastelm._tools.onnx.graph import Tensor, side_by_side
from fastelm._tools.onnx.kernels import kernel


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


EXPORTERS: dict[str, Callable[[Tensor, Any], Tensor]] = {
    "layer": _layer,
    "direct": lambda x, _: x,
    "stack": _stack,
    "kernel": kernel,
}
