"""The kinds of neurons that AutoELM adds: boxes and radial neurons, and a warp before any kind."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._backend.validation import check_flag
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.record import Record, require, require_keep_rows


@dataclass(frozen=True, eq=False)
class BoxNeurons(Neurons):
    """Products of ramps, which are 1 inside a box with soft walls. The arrays are (depth, nests).

    Wall [k, p] is `clip((x[inputs[k, p]] - thresholds[k, p]) * slopes[k, p], 0, 1)`. Neuron
    `k * nests + p` is the product of the walls [0, p] to [k, p].
    """

    kind = "boxes"
    n_inputs: int
    inputs: NDArray[np.int64]
    thresholds: Floats
    slopes: Floats

    @property
    def count(self) -> int:
        return self.inputs.size

    def core(self) -> _core.Neurons:
        return _core.box_neurons(self.n_inputs, self.inputs.T, self.thresholds.T, self.slopes.T)

    def write(self, record: Record) -> None:
        record.put(wall_inputs=self.inputs, thresholds=self.thresholds, slopes=self.slopes)

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        inputs = _take_indices(record, "wall_inputs", n_inputs, None, None)
        thresholds, slopes = (record.take(name, *inputs.shape) for name in ("thresholds", "slopes"))
        return cls(n_inputs, inputs, thresholds, slopes)


@dataclass(frozen=True, eq=False)
class RadialNeurons(Neurons):
    """`exp(-|x @ projection - c|)` in the 1-norm or the 2-norm, for each column c of `centres`.

    `centres` is (r, count), and `projection` is (d, r), or None for the identity. The centres are
    `mixed` from several rows each. In files of version 2 they are training rows.
    """

    kind = "radial"
    projection: Floats | None
    centres: Floats
    norm: int
    mixed: bool = True

    @property
    def count(self) -> int:
        return int(self.centres.shape[1])

    def core(self) -> _core.Neurons:
        projection = np.empty((0, 0)) if self.projection is None else self.projection
        return _core.radial_neurons(projection.T, self.centres.T, self.norm)

    def guard_rows(self, keep_rows: bool) -> None:
        if not self.mixed:
            reason = "until it is fitted again, this older AutoELM has training rows as centres"
            require_keep_rows(keep_rows, reason)

    def write(self, record: Record) -> None:
        self.guard_rows(record.keep_rows)
        projected = self.projection is not None
        record.fields |= {"norm": self.norm, "projected": projected, "mixed": self.mixed}
        record.put(centres=self.centres)
        if self.projection is not None:
            record.put(projection=self.projection)

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        norm, projected = record.fields["norm"], record.fields["projected"]
        require(type(norm) is int and norm in (1, 2), "its radial neurons have an unknown norm")
        projection = record.take("projection", n_inputs, None) if projected else None
        centres = record.take(
            "centres", n_inputs if projection is None else projection.shape[1], None
        )
        require(centres.size, "centres is empty")
        return cls(
            projection, centres, norm, check_flag(record.fields.get("mixed", False), "mixed")
        )


_INNER_KINDS: dict[str, type[Neurons]] = {
    each.kind: each for each in (LayerNeurons, BoxNeurons, RadialNeurons)
}


@dataclass(frozen=True, eq=False)
class WarpedNeurons(Neurons):
    """The `inner` neurons, whose input j is `np.interp(x[columns[j]], knots[j], levels[j])`.

    `knots` and `levels` are (len(columns), n). Each row of knots ascends; where a knot repeats, so
    does its level. If `others` and `factors` are not empty, they have an entry for each j, and
    `factors[j] * x[others[j]]` is first subtracted from `x[columns[j]]`.
    """

    kind = "warped"
    n_inputs: int
    columns: NDArray[np.int64]
    knots: Floats
    levels: Floats
    inner: Neurons
    others: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    factors: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def count(self) -> int:
        return self.inner.count

    def core(self) -> _core.Neurons:
        warp = self.columns, self.knots.T, self.levels.T, self.others, self.factors
        return _core.warped_neurons(self.n_inputs, *warp, self.inner.core())

    def guard_rows(self, keep_rows: bool) -> None:
        self.inner.guard_rows(keep_rows)

    def write(self, record: Record) -> None:
        record.fields["inner"] = {"kind": self.inner.kind}
        record.put(columns=self.columns, knots=self.knots, levels=self.levels)
        if len(self.others):
            record.fields["subtracts"] = True
            record.put(others=self.others, factors=self.factors)
        self.inner.write(record.part(record.fields["inner"], "inner."))

    @classmethod
    def read(cls, record: Record, n_inputs: int) -> Self:
        columns = _take_indices(record, "columns", n_inputs, None)
        knots = record.take("knots", len(columns), None)
        require(knots.shape[1] > 1 and (knots[:, 1:] >= knots[:, :-1]).all(), "knots do not ascend")
        part = record.part(record.fields["inner"], "inner.")
        require(part.fields["kind"] in _INNER_KINDS, "its neurons are of an unknown kind")
        inner = _INNER_KINDS[part.fields["kind"]].read(part, len(columns))
        warp = n_inputs, columns, knots, record.take("levels", *knots.shape), inner
        if not record.fields.get("subtracts"):
            return cls(*warp)
        others = _take_indices(record, "others", n_inputs, len(columns))
        return cls(*warp, others, record.take("factors", len(columns)))


def _take_indices(record: Record, name: str, limit: int, *shape: int | None) -> NDArray[np.int64]:
    indices = record.take(name, *shape, dtype=np.int64)
    require(
        indices.size and indices.min() >= 0 and indices.max() < limit, f"{name} is out of range"
    )
    return indices
