"""A hidden layer that the caller gives, as `init=(W, b)`, in the place of a drawn one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._backend.activation import Activation
from fastelm._backend.layer import MEAN_SLOPE
from fastelm._backend.types import Floats
from fastelm._backend.validation import as_float_array
from fastelm._model.neurons import LayerNeurons

GIVEN = "given"  # a file's word for such an `init`; the arrays are those of the model's layer


@dataclass(frozen=True, eq=False)
class GivenLayer:
    """`weights` (d, L) and `biases` (L,), which share no memory with the caller's."""

    weights: Floats
    biases: Floats

    @classmethod
    def of(cls, init: Sequence[Any]) -> GivenLayer:
        if len(init) != 2:
            raise ValueError(
                f"init has {len(init)} items, but a layer is the pair (W, b); b may be None"
            )
        W, b = init
        weights = as_float_array(W, "init's W", 2, keep_float32=True).astype(np.float64, order="C")
        width = weights.shape[1]
        biases = np.zeros(width) if b is None else np.array(as_float_array(b, "init's b"))
        if biases.shape != (width,):
            raise ValueError(
                f"init's b has shape {biases.shape}, but its W has shape {weights.shape}; W needs "
                "a row for each feature and a column for each neuron, and b a value for each neuron"
            )
        return cls(weights, biases)

    def __eq__(self, other: object) -> bool:
        return other is self or (
            isinstance(other, GivenLayer)
            and np.array_equal(self.weights, other.weights)
            and np.array_equal(self.biases, other.biases)
        )

    def __hash__(self) -> int:
        return hash(self.weights.shape)

    def neurons(self, n_inputs: int, activation: Activation) -> LayerNeurons:
        """Under rrelu, all have the slope that `hidden` gives them by default."""
        if n_inputs != len(self.weights):
            raise ValueError(
                f"init's W has shape {self.weights.shape}, but X gives {n_inputs} features, and W "
                "needs a row for each. In a table, categories, gaps and dates add features, also "
                "in later batches; TableEncoder turns it into a fixed number of them"
            )
        slopes = np.full(len(self.biases), MEAN_SLOPE)
        return LayerNeurons(self.weights, self.biases, slopes, activation)
