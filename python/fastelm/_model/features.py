"""The feature map: all that lies between X and H."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import require_hidden_memory, resolve_weight_scale
from fastelm._arrays.validation import user_matrix
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.record import Record, require
from fastelm._model.scaling import Scaler

_KINDS: dict[str, type[Neurons]] = {each.kind: each for each in (LayerNeurons,)}


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A scaling, and then groups of neurons whose outputs stand side by side in H."""

    scaler: Scaler
    groups: tuple[Neurons, ...]

    @property
    def n_inputs(self) -> int:
        return len(self.scaler.offset)

    @property
    def n_neurons(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def layer(self) -> LayerNeurons:
        """The random layer. As the last group, it is the one that a narrower model cuts short."""
        layer = self.groups[-1]
        if not isinstance(layer, LayerNeurons):
            raise AttributeError("this model has no single layer of random neurons")
        return layer

    def prefixes(self, widths: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many of the first columns of H make the model with each of these `n_hidden`."""
        return widths + (self.n_neurons - self.layer.count)

    def core(self) -> _core.FeatureMap:
        return self.scaler.core([group.core() for group in self.groups])

    def matrix(
        self,
        X: Any,
        team: _core.Team,
        rows: NDArray[np.int64] | None = None,
        order: Literal["C", "F"] = "C",
    ) -> NDArray[np.float64]:
        """H for all or some rows of a checked X, dense or sparse. Raises HiddenOverflowError."""
        shape = X.shape[0] if rows is None else len(rows), self.n_neurons
        require_hidden_memory(shape, 8)
        H, transposed = np.empty(shape, order=order), order == "C"
        _core.fill_hidden(
            team, user_matrix(X), self.core(), rows, H.T if transposed else H, transposed
        )
        return H

    def write(self, record: Record) -> None:
        self.scaler.write(record)
        record.fields["neurons"] = [{"kind": group.kind} for group in self.groups]
        for group, part in zip(self.groups, _parts(record), strict=True):
            group.write(part)

    @classmethod
    def read(cls, record: Record) -> FeatureMap:
        scaler, groups = Scaler.read(record), []
        for part in _parts(record):
            require(part.fields["kind"] in _KINDS, "its neurons are of an unknown kind")
            groups.append(_KINDS[part.fields["kind"]].read(part, len(scaler.offset)))
        require(groups, "it has no neurons")
        return cls(scaler, tuple(groups))


def _parts(record: Record) -> list[Record]:
    groups = enumerate(record.fields["neurons"])
    return [record.part(fields, f"neurons.{k}." if k else "") for k, fields in groups]


class Recipe(NamedTuple):
    """How random neurons are drawn. The sweep, the search and the estimators all draw here."""

    n_hidden: int
    activation: Activation
    weight_scale: float | str
    seed: int

    def draw(self, scaler: Scaler) -> FeatureMap:
        n_inputs = len(scaler.offset)
        factor = resolve_weight_scale(self.weight_scale, n_inputs)
        layer = LayerNeurons.draw(n_inputs, self.n_hidden, self.activation, factor, self.seed)
        return FeatureMap(scaler, (layer,))
