"""The feature map: all that lies between X and H."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.activation import Activation
from fastelm._backend.layer import draw_layer, require_hidden_memory, resolve_weight_scale
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import user_matrix
from fastelm._model.given import GivenLayer
from fastelm._model.kernels import KernelNeurons
from fastelm._model.lookups import NO_LOOKUPS, Lookups
from fastelm._model.neurons import DirectLinks, LayerNeurons, Neurons, StackedNeurons
from fastelm._model.record import Record, require
from fastelm._model.scaling import Scaler
from fastelm._model.warped import WarpedNeurons
from fastelm._runtime.resources import require_memory

_KINDS: dict[str, type[Neurons]] = {
    each.kind: each
    for each in (LayerNeurons, DirectLinks, StackedNeurons, KernelNeurons, WarpedNeurons)
}
_STACK_STREAM = 1 << 30  # keeps the upper layers' seeds apart from those of a sweep's repeats
_LAYER_OVERHEAD = 1024  # about the bytes of a layer's Python objects


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """A scaling, and then groups of neurons whose outputs stand side by side in H.

    Warped neurons also see the outputs of the `lookups`, after the scaled columns.
    """

    scaler: Scaler
    groups: tuple[Neurons, ...]
    lookups: Lookups = NO_LOOKUPS

    @property
    def n_inputs(self) -> int:
        return len(self.scaler.offset)

    @property
    def n_neurons(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def layers(self) -> tuple[LayerNeurons, ...]:
        """The random layers, from the inputs up. They are the last group."""
        last = self.groups[-1]
        if isinstance(last, StackedNeurons):
            return last.layers
        if not isinstance(last, LayerNeurons):
            raise AttributeError("this model has no single layer of random neurons")
        return (last,)

    @property
    def layer(self) -> LayerNeurons:
        """The random layer that reads the inputs."""
        return self.layers[0]

    def with_layer(self, layer: LayerNeurons) -> FeatureMap:
        """With another in the place of `self.layer`."""
        *others, last = self.groups
        if isinstance(last, StackedNeurons):
            return replace(self, groups=(*others, replace(last, layers=(layer, *last.layers[1:]))))
        return replace(self, groups=(*others, layer))

    def prefixes(self, widths: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many of the first columns of H make the model with each of these `n_hidden`.

        Direct links come first, so every width has them. A stack serves its own width alone.
        """
        assert len(self.layers) == 1 or (widths == self.layer.count).all()
        return widths + (self.n_neurons - self.layer.count)

    def core(self) -> _core.FeatureMap:
        return self._view

    @cached_property
    def _view(self) -> _core.FeatureMap:
        """It borrows the arrays. Making it takes as long as a row of H does."""
        view = self.scaler.core([group.core() for group in self.groups])
        if self.lookups.n_outputs:
            view.set_lookups(*self.lookups)
        return view

    def __reduce__(self) -> tuple[type[FeatureMap], tuple[Scaler, tuple[Neurons, ...], Lookups]]:
        return FeatureMap, (self.scaler, self.groups, self.lookups)

    def matrix(
        self,
        X: Matrix,
        team: _core.Team,
        rows: NDArray[np.int64] | None = None,
        order: Literal["C", "F"] = "C",
    ) -> Floats:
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
        self.lookups.write(record)
        record.fields["neurons"] = [{"kind": group.kind} for group in self.groups]
        for group, part in zip(self.groups, _parts(record), strict=True):
            group.write(part)

    @classmethod
    def read(cls, record: Record) -> FeatureMap:
        scaler, lookups, groups = Scaler.read(record), Lookups.read(record), []
        cls(scaler, (), lookups).core()  # which checks the lookups, before any neurons rely on them
        for part in _parts(record):
            require(part.fields["kind"] in _KINDS, "its neurons are of an unknown kind")
            kind = _KINDS[part.fields["kind"]]
            n_looked_up = lookups.n_outputs if kind is WarpedNeurons else 0
            groups.append(kind.read(part, len(scaler.offset) + n_looked_up))
        require(groups, "it has no neurons")
        return cls(scaler, tuple(groups), lookups)


def _parts(record: Record) -> list[Record]:
    groups = enumerate(record.fields["neurons"])
    return [record.part(fields, f"neurons.{k}." if k else "") for k, fields in groups]


class Recipe(NamedTuple):
    """How random neurons are drawn. The sweep, the search and the estimators all draw here.

    With direct links `n_hidden` may be 0, and H is then the scaled X alone.
    """

    n_hidden: int
    activation: Activation
    weight_scale: float | str
    seed: int
    init: str | GivenLayer = "uniform"
    direct_links: bool = False
    depth: int = 1

    def n_columns(self, n_inputs: int) -> int:
        """The width of H."""
        return n_inputs + self.depth * self.n_hidden if self.direct_links else self.n_hidden

    def draw(self, scaler: Scaler) -> FeatureMap:
        n_inputs = len(scaler.offset)
        links = (DirectLinks(n_inputs),) if self.direct_links else ()
        if links and not self.n_hidden:
            return FeatureMap(scaler, links)
        if isinstance(self.init, GivenLayer):
            first = self.init.neurons(n_inputs, self.activation)
        else:
            first = self._layer(n_inputs, self.weight_scale, self.seed)
        neurons = first if self.depth == 1 else self._stacked_on(first)
        return FeatureMap(scaler, (*links, neurons))

    def _layer(self, n_inputs: int, weight_scale: float | str, seed: int) -> LayerNeurons:
        init = "uniform" if isinstance(self.init, GivenLayer) else self.init
        factor = resolve_weight_scale(weight_scale, n_inputs, init)
        weights, biases, slopes = draw_layer(n_inputs, self.n_hidden, seed, init)
        weights *= factor
        return LayerNeurons(weights, biases, slopes, self.activation)

    def _stacked_on(self, first: LayerNeurons) -> StackedNeurons:
        """The upper layers take the scale "auto". At 1, each would magnify by about sqrt(L / 3).

        Above a given layer they are uniform.
        """
        require_memory(
            (self.depth - 1) * (8 * self.n_hidden * (self.n_hidden + 2) + _LAYER_OVERHEAD),
            f"a stack of {self.depth:,} layers of {self.n_hidden:,} neurons",
            "lower depth or n_hidden",
        )
        seeds = np.random.SeedSequence([self.seed, _STACK_STREAM]).generate_state(self.depth - 1)
        upper = (self._layer(self.n_hidden, "auto", int(seed)) for seed in seeds)
        return StackedNeurons((first, *upper), shows_all=self.direct_links)
