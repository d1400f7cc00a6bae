"""The outputs of each kind of neurons that has no warp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastelm._model.neurons import DirectLinks, LayerNeurons, Neurons, StackedNeurons
from fastelm._tools.onnx.activations import activate
from fastelm._tools.onnx.graph import Tensor, side_by_side
from fastelm._tools.onnx.kernels import kernel
from fastelm._tools.onnx.rows import Rows


def hidden(x: Rows, neurons: Neurons) -> Tensor:
    """The columns of H that the neurons fill."""
    return EXPORTERS[neurons.kind](x, neurons)


def weighted(x: Rows, neurons: Neurons, weights: np.ndarray) -> Tensor:
    return (x if isinstance(neurons, DirectLinks) else hidden(x, neurons)).times(weights)


def _layer(x: Rows | Tensor, layer: LayerNeurons) -> Tensor:
    return activate(x.times(layer.weights, layer.biases), layer.activation, layer.slopes)


def _stack(x: Rows, stack: StackedNeurons) -> Tensor:
    outputs: list[Tensor] = []
    for layer in stack.layers:
        outputs.append(_layer(outputs[-1] if outputs else x, layer))
    return side_by_side(outputs) if stack.shows_all else outputs[-1]


EXPORTERS: dict[str, Callable[[Rows, Any], Tensor]] = {
    "layer": _layer,
    "direct": lambda x, _: x.matrix(),
    "stack": _stack,
    "kernel": lambda x, neurons: kernel(x.matrix(), neurons),
}
