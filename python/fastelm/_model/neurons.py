"""Groups of neurons, of which a feature map puts any number side by side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from fastelm import _core
from fastelm._backend.activation import Activation, from_stored_form, kernel, stored_form
from fastelm._backend.types import Floats
from fastelm._backend.validation import check_flag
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
        """The core's view of them. It should copy nothing."""

    def guard_rows(self, keep_rows: bool) -> None:  # noqa: B027
        """Refuse to go into a file without `keep_rows`, if they hold training rows. Few do."""

    @abstractmethod
    def write(self, record: Record) -> None: ...

    @classmethod
    @abstractmethod
    def read(cls, record: Record, n_inputs: int) -> Self: ...


@dataclass(frozen=True, eq=False)
class LayerNeurons(Neurons):
    """f(x W + b), with `weights` (d, L) and `biases` (L,). Only rrelu reads the `slopes` (L,)."""

    kind = "layer"
    weights: Floats
    biases: Floats
    slopes: Floats
    activation: Activation

    @property
    def count(self) -> int:
        return len(self.biases)

    def core(self) -> _core.Neurons:
        return _core.layer_neurons(
            self.weights.T, self.biases, self.slopes, kernel(self.activation)
        )

    def write(self, record: Record) -> None:
        record.fields["activation"] = stored_form(self.activation)
        record.put(input_weights=self.weights, biases=self.biases, slopes=self.slopes)

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        weights = record.take("input_weights", n_inputs, None)
        require(weights.size, "input_weights is empty")
        biases, slopes = (record.take(name, weights.shape[1]) for name in ("biases", "slopes"))
        return cls(weights, biases, slopes, from_stored_form(record.fields["activation"]))


@dataclass(frozen=True, eq=False)
class DirectLinks(Neurons):
    """The scaled inputs themselves."""

    kind = "direct"
    n_inputs: int

    @property
    def count(self) -> int:
        return self.n_inputs

    def core(self) -> _core.Neurons:
        return _core.direct_links(self.n_inputs)

    def write(self, record: Record) -> None:
        """They have nothing to store but their kind."""

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        return cls(n_inputs)


@dataclass(frozen=True, eq=False)
class StackedNeurons(Neurons):
    """Layers that each feed the next. H holds the last one's outputs, or with `shows_all` all."""

    kind = "stack"
    layers: tuple[LayerNeurons, ...]
    shows_all: bool

    @property
    def count(self) -> int:
        return sum(layer.count for layer in self.layers[0 if self.shows_all else -1 :])

    def core(self) -> _core.Neurons:
        return _core.stacked_neurons([layer.core() for layer in self.layers], self.shows_all)

    def write(self, record: Record) -> None:
        record.fields |= {"shows_all": self.shows_all, "layers": [{} for _ in self.layers]}
        for k, layer in enumerate(self.layers):
            layer.write(record.part(record.fields["layers"][k], f"layers.{k}."))

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        layers = []
        for k, fields in enumerate(record.fields["layers"]):
            layers.append(LayerNeurons.read(record.part(fields, f"layers.{k}."), n_inputs))
            n_inputs = layers[-1].count
        require(layers, "a stack has no layers")
        return cls(tuple(layers), check_flag(record.fields["shows_all"], "shows_all"))
