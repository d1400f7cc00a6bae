"""Groups of neurons, of which a feature map puts any number side by side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.activation import Activation, as_activation, kernel
from fastelm._arrays.layer import draw_layer
from fastelm._model.record import Record, require


class Neurons(ABC):
    """Neurons of one kind, acting on scaled rows. `kind` names the class in a model's file."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of columns of H that they fill."""

    @abstractmethod
    def core(self) -> _core.Neurons:
        """The core's view of them. It is made for every call, so it should copy nothing."""

    @abstractmethod
    def write(self, record: Record) -> None: ...

    @classmethod
    @abstractmethod
    def read(cls, record: Record, n_inputs: int) -> Self: ...


@dataclass(frozen=True, eq=False)
class LayerNeurons(Neurons):
    """f(x W + b), with `weights` (d, L) and `biases` (L,). Only rrelu reads the `slopes` (L,)."""

    kind = "layer"
    weights: NDArray[np.float64]
    biases: NDArray[np.float64]
    slopes: NDArray[np.float64]
    activation: Activation

    @classmethod
    def draw(
        cls, n_inputs: int, count: int, activation: Activation, weight_scale: float, seed: int
    ) -> Self:
        weights, biases, slopes = draw_layer(n_inputs, count, seed)
        weights *= weight_scale
        return cls(weights, biases, slopes, activation)

    @property
    def count(self) -> int:
        return len(self.biases)

    def core(self) -> _core.Neurons:
        return _core.layer_neurons(
            self.weights.T, self.biases, self.slopes, kernel(self.activation)
        )

    def write(self, record: Record) -> None:
        record.fields["activation"] = str(self.activation)
        record.put(input_weights=self.weights, biases=self.biases, slopes=self.slopes)

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        weights = record.take("input_weights", n_inputs, None)
        require(weights.size, "input_weights is empty")
        biases, slopes = (record.take(name, weights.shape[1]) for name in ("biases", "slopes"))
        return cls(weights, biases, slopes, as_activation(record.fields["activation"]))
