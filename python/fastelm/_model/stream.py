"""A model that learns from batches, and ends as `fit` would have on all their rows.

Each batch is added to the evidence under the encoding and the scaling so far. But those were learnt
from earlier rows, which need not be typical. So the stream also keeps its raw rows. When a batch
brings something new, or the columns have drifted, it is *stale*, and a *review* trains again from
those rows. Every row pays for a few rows of review, so a row's mean cost does not grow. If the
stream cannot afford a review yet, whoever asks for the model makes one.

Once the kept rows are too many, they are *settled*: they stay in the evidence, whose encoding can
only grow from then on (growth.py), and a sample of *stand-ins* is kept in their place. If their
scaling turns out far off, the stream starts again from the stand-ins. The rows of `fit` and those
of a file are settled too, and have no stand-ins.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.layer import resolve_weight_scale
from fastelm._backend.types import Floats, TableLike
from fastelm._model.fitted import Model
from fastelm._model.forgetting import GONE
from fastelm._model.growth import (
    Constants,
    grown_encoding,
    learnt_rows,
    left_out,
    quietly_encoded,
    warn_of_wild_cells,
)
from fastelm._model.kept import Batch, Chunks, RawRows, appended, in_order_of, joined
from fastelm._model.rows import Rows
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, Scaler
from fastelm._model.settings import Settings
from fastelm._model.targets import Meaning, Targets
from fastelm._model.training import Training
from fastelm._model.wild import are_tame, without_wild_targets
from fastelm._runtime.team import team as make_team
from fastelm._tables import Encoding, Table
from fastelm._tables.wild import are_far

# Up to this many rows, `fit` costs little more than a solve does, and gives the model.
_FITTED_ROWS = 2 * _core.kept_rows
# A review may read this many rows for each row of the stream.
_REVIEWED_PER_ROW = 4
# Rows are kept up to this many for each neuron, which are so many that more would improve a fit
# by about 1%. But they may number twice `_FITTED_ROWS`, and never take more than these bytes.
_ROWS_PER_NEURON, _MOST_BYTES = 100, 32e6
# A fit of n stand-ins errs by about L / n more than one of all the rows. It is made if the scaled
# rows are further from where they should be than this times that, in shares of their mean square.
_WORTH_RESTARTING = 3


class Drift(NamedTuple):
    """The encoded columns' statistics at the last review, and with the rows since."""

    reviewed: ColumnStatistics
    current: ColumnStatistics

    @classmethod
    def of(cls, rows: Rows, scale: str | None, team: _core.Team) -> Drift | None:
        """None under a scaling that does not follow the rows."""
        if scale not in LEARNT_SCALES:
            return None
        statistics = ColumnStatistics.of(rows.X, rows.weights, team)
        return cls(statistics, statistics)

    def with_rows(self, rows: Rows, team: _core.Team) -> Drift:
        later = ColumnStatistics.of(rows.X, rows.weights, team)
        return Drift(self.reviewed, self.current.merged(later))

    def matters(self, scale: str | None, encoding: Encoding, n_rows: int) -> bool:
        scale = "standard" if scale == "robust" else scale  # medians cannot be merged
        indicators = None if encoding.plain else encoding.indicators
        before, after = (Scaler.from_statistics(each, scale, indicators) for each in self)
        chance = 1 / math.sqrt(n_rows)  # the standard error of a mean, in deviations
        return after.departs_from(before, chance)


@dataclass(frozen=True, eq=False)
class Stream:
    """`training` has all the rows: the `settled` ones, if any, and the `kept` ones.

    `now` and `settled_at` are times on the clock of forgetting (see `RawRows`), and `idle` is the
    time since `now` in which only rows without weight came. `verbatim` says that the last review
    learnt no scaling from the rows and changed none, so that the evidence can equal that of `fit`.
    """

    training: Training
    settled: Training | None
    kept: Chunks = ()
    stand_ins: RawRows | None = None
    drift: Drift | None = None
    stale: bool = False
    scales_weights: bool = False  # whether weight_scale is "auto", and so follows the inputs
    credit: int = 0
    now: float = 0.0
    settled_at: float = 0.0
    idle: float = 0.0
    verbatim: bool = False
    # The answers of `solved` and `_unfinished`. They live here, so that they can never be taken for
    # a later stream's.
    _solution: list[tuple[Training, Model]] = field(default_factory=list, init=False)
    _weights: list[tuple[Training, Model]] = field(default_factory=list, init=False)

    @classmethod
    def after(cls, training: Training, model: Model) -> Stream:
        """The stream that goes on from a fitted model."""
        return cls(training, training).solved_as(training, model)

    @classmethod
    def start(
        cls,
        settings: Settings,
        scales_weights: bool,
        batch: Batch,
        names: list[str] | None,
        meaning: Meaning,
        team: _core.Team,
    ) -> Stream:
        """`names` are those of a matrix's columns. The first batch draws the warnings of `fit`."""
        raw, now = batch.timed(0.0, settings.forgetting)
        settings.require_memory(0, raw.X.shape[1], raw.targets.n_outputs, in_parts=True)
        weights = settings.tame_weights(raw.targets, raw.weights)
        rows, constants = learnt_rows(raw, weights, names, settings.as_given, team, quiet=False)
        training = _begun(settings, scales_weights, rows, constants, meaning, team)
        training = training.with_rows(rows, now - raw.times, 0, team)
        raw = replace(raw, X=in_order_of(rows.encoding, raw.X)) if isinstance(raw.X, Table) else raw
        return cls(
            training,
            None,
            (raw,),
            drift=Drift.of(rows, settings.scale, team),
            scales_weights=scales_weights,
            credit=_REVIEWED_PER_ROW * len(raw),
            now=now,
            verbatim=_is_verbatim(settings, raw, rows),
        )._bounded(team)

    def extended(
        self, settings: Settings, scales_weights: bool, batch: Batch, team: _core.Team
    ) -> Stream:
        """After one more batch. `settings` may differ in what only the readout depends on."""
        stream, known = self, self.training.settings
        if settings is not known:
            if scales_weights:  # the factor follows the number of inputs, which may have grown
                settings = settings._replace(weight_scale=known.weight_scale)
            known.require_same_features(settings)
            stream = self._with_each(lambda each: each.expanded(team).with_settings(settings))
        training, n_outputs = stream.training, stream.training.expanded_evidence.n_outputs
        if batch.targets.n_outputs != n_outputs:
            raise ValueError(
                f"y has {batch.targets.n_outputs} targets, but the model has {n_outputs}"
            )
        raw, now = batch.timed(self.now + self.idle, settings.forgetting)
        if not len(raw):
            return stream.idled(len(batch.weights), settings.forgetting)
        if isinstance(raw.X, Table) or not training.encoding.plain:
            raw = replace(raw, X=in_order_of(training.encoding, raw.X))
        return stream._with_rows(raw, now, team)

    def _with_rows(self, raw: RawRows, now: float, team: _core.Team) -> Stream:
        training = self.training
        weights, far_targets = _tame_weights(training, raw, team, quiet=False)
        grown = grown_encoding(training.encoded, raw, team, quiet=False)
        rows = Rows(grown.X, raw.targets, weights, grown.encoding)
        kept, credit = appended(self.kept, raw), self.credit + _REVIEWED_PER_ROW * len(raw)
        n_kept, n_reviewed = self._n_kept + len(raw), self._n_reviewed + len(raw)
        stale, drift = self.stale or grown.surprised or far_targets, self.drift
        # While `fit` gave the model, the evidence could miss what came too gradually to surprise.
        if not stale and self.settled is None and n_kept - len(raw) <= _FITTED_ROWS < n_kept:
            stale = not self._is_verbatim_fit(kept, team)
            if not stale:
                grown = grown._replace(encoding=self._learnt(joined(kept), team)[0].encoding)
        if drift and not stale:
            drift = drift.with_rows(rows, team)
            stale = drift.matters(training.settings.scale, grown.encoding, n_reviewed)
        if not (reviews := stale and credit >= n_reviewed):
            training = training.with_encoding(grown, team)
            training = training.with_rows(rows, now - raw.times, now - self.now, team)
        stream = replace(
            self,
            training=training,
            kept=kept,
            drift=drift,
            stale=stale,
            credit=credit,
            now=now,
            idle=0.0,
        )
        stream = stream._reviewed(team) if reviews else stream
        if grown.surprised:
            warn_of_wild_cells(stream.training.encoding, raw, team)
        return stream._bounded(team)

    def idled(self, n_rows: int, forgetting: float) -> Stream:
        """After rows without weight. They age the others, which the next batch will show."""
        return replace(self, idle=self.idle - n_rows * math.log(forgetting))

    def with_classes(self, classes: NDArray[Any], team: _core.Team) -> Stream:
        """With more classes, which are sorted."""
        if len(classes) == len(np.asarray(self.training.meaning.classes)):
            return self._with_each(lambda each: replace(each, meaning=Meaning(classes)))
        return replace(
            self._with_each(lambda each: each.expanded(team).with_classes(classes, team)),
            kept=tuple(chunk.with_classes(classes) for chunk in self.kept),
            stand_ins=self.stand_ins and self.stand_ins.with_classes(classes),
        )

    def with_columns(self, names: list[str]) -> Stream:
        """With more columns, in which the rows so far have gaps."""
        stream = self._with_each(lambda each: each.with_columns(names))
        encoding = stream.training.encoding
        return replace(
            stream,
            kept=tuple(chunk.with_columns(encoding) for chunk in self.kept),
            stand_ins=self.stand_ins and self.stand_ins.with_columns(encoding),
        )

    def solved(self, n_threads: int | None) -> tuple[Training, Model]:
        """The model of all the rows so far, and the training behind it. Asking changes nothing.

        A solve costs L^3 and a row L^2, so `partial_fit` leaves the solve to the first reader.
        """
        if not self._solution:
            with make_team(n_threads) as team:
                self._solution.append(self._solve(team))
        return self._solution[0]

    def model_for_outputs(self, X: TableLike, n_threads: int | None) -> Model:
        """A model that gives X the outputs of `solved`'s, bit for bit, but may lack its link."""
        if self._solution or self.training.settings.alpha is None:
            return self.solved(n_threads)[1]
        if not self._weights:
            with make_team(n_threads) as team:
                self._unfinished(team)
        training, model = self._weights[0]
        # What `fit` would put in a gap or in the place of a far cell moves with every row.
        exact = training is not self.training or training.settings.as_given or not self._is_young
        return model if exact or model.encoding.takes_as_it_is(X) else self.solved(n_threads)[1]

    def solved_as(self, training: Training, model: Model) -> Stream:
        stream = replace(self)
        stream._solution.append((training, model))
        return stream

    def _unfinished(self, team: _core.Team) -> tuple[Training, Model]:
        """The output weights under a fixed penalty, which need no rows held out."""
        if not self._weights:
            if self._is_young and not self._holds_the_fit(team):
                self._weights.append(self._fitted(team, calibrates=False))
            else:
                training = (self._reviewed(team) if self.stale else self).training
                self._weights.append((training, training.solve_weights(team)))
        return self._weights[0]

    def _solve(self, team: _core.Team) -> tuple[Training, Model]:
        young, fixed = self._is_young, self.training.settings.alpha is not None
        if young and not (fixed and (self._weights or self._holds_the_fit(team))):
            return self._fitted(team, calibrates=True)
        if not fixed:
            stream = self._reviewed(team) if self.stale else self
            return stream.training, stream._solve_evidence(team)
        training, model = self._unfinished(team)
        calibrates = training.meaning.classifies
        if young and (calibrates or training is self.training):
            training, whole = self._fitted(team, calibrates=True)
        elif calibrates:
            whole = replace(self, training=training)._solve_evidence(team)
        else:
            return training, model
        readout = replace(model.readout, link=whole.readout.link)
        return training, replace(model, readout=readout, encoding=whole.encoding)

    def _solve_evidence(self, team: _core.Team) -> Model:
        has_all = self.settled is None or self.stand_ins is not None
        return self.training.solve(team, partial(self._encoded_rows, team) if has_all else None)

    def _fitted(self, team: _core.Team, calibrates: bool) -> tuple[Training, Model]:
        training, rows = self._begun_on(joined(self.kept), team, quiet=False)
        return training.fitted_to(rows, team, calibrates)

    @property
    def _is_young(self) -> bool:
        """Whether it has all its rows, so few and so unfaded that its model is their `fit`."""
        few = self.settled is None and self._n_kept <= _FITTED_ROWS
        return few and self.kept[0].times[0] == self.now

    def _holds_the_fit(self, team: _core.Team) -> bool:
        """Whether the evidence solves as `fit` would. Without a penalty, rounding parts them."""
        if self.stale or not self.training.settings.alpha:
            return False
        just_reviewed = self.drift is not None and self.drift.current is self.drift.reviewed
        return just_reviewed or self._is_verbatim_fit(self.kept, team)

    def _is_verbatim_fit(self, kept: Chunks, team: _core.Team) -> bool:
        return self.verbatim and (self.training.settings.as_given or are_tame(kept, team))

    @property
    def _n_kept(self) -> int:
        return sum(map(len, self.kept))

    @property
    def _n_reviewed(self) -> int:
        return self._n_kept + len(self.stand_ins or ())

    def _all_rows(self) -> RawRows:
        return joined((self.stand_ins, *self.kept) if self.stand_ins else self.kept)

    def _with_each(self, change: Callable[[Training], Training]) -> Stream:
        training = change(self.training)
        settled = (
            training if self.settled is self.training else self.settled and change(self.settled)
        )
        return replace(self, training=training, settled=settled)

    def _learnt(self, raw: RawRows, team: _core.Team, quiet: bool = True) -> tuple[Rows, Constants]:
        """The rows as `fit` would weigh and encode them. Unless `quiet`, wild targets are named."""
        settings, encoding = self.training.settings, self.training.encoding
        weights = settings.tame_weights(raw.targets, raw.weights, quiet)
        names = encoding.inputs if encoding.header else None
        return learnt_rows(raw, weights, names, settings.as_given, team, quiet=True)

    def _begun_on(self, raw: RawRows, team: _core.Team, quiet: bool) -> tuple[Training, Rows]:
        """A training without evidence, whose encoding and scaling are those of these rows."""
        earlier, (rows, constants) = self.training, self._learnt(raw, team, quiet)
        meaning = earlier.meaning.of_rows(raw.targets, rows.weights)
        begun = _begun(earlier.settings, self.scales_weights, rows, constants, meaning, team)
        return begun, rows

    def _encoded_rows(self, team: _core.Team) -> Rows:
        """The stand-ins and the kept rows under the present encoding and weights."""
        raw, encoding = self._all_rows(), self.training.encoding
        weights = self.training.settings.tame_weights(raw.targets, raw.weights, quiet=True)
        weights = weights * np.exp(raw.times - self.now)
        return Rows(quietly_encoded(encoding, raw.X), raw.targets, weights, encoding)

    def _reviewed(self, team: _core.Team) -> Stream:
        """With the kept rows trained on again, together."""
        raw, settled = joined(self.kept), self.settled
        if settled is None:
            training, rows = self._begun_on(raw, team, quiet=True)
        else:
            grown = grown_encoding(settled.encoded, raw, team, quiet=True)
            training = settled.with_encoding(grown, team)
            weights = _tame_weights(settled, raw, team, quiet=True)[0]
            rows = Rows(grown.X, raw.targets, weights, grown.encoding)
        credit, drift = max(self.credit - self._n_reviewed, 0), None
        if self.stand_ins:
            every = replace(self, training=training)._encoded_rows(team)
            every = every._replace(weights=self._all_rows().weights)
            if _is_worth_restarting(training, every, len(self.stand_ins), team):
                kept = (self._all_rows(),)
                return replace(self, settled=None, kept=kept, stand_ins=None)._reviewed(team)
            drift = Drift.of(every, training.settings.scale, team)
        elif settled is None:
            drift = Drift.of(rows, training.settings.scale, team)
        return replace(
            self,
            training=training.with_rows(
                rows, self.now - raw.times, self.now - self.settled_at, team
            ),
            kept=(raw,),
            drift=drift,
            stale=False,
            credit=credit,
            verbatim=settled is None and _is_verbatim(training.settings, raw, rows),
        )

    def _bounded(self, team: _core.Team) -> Stream:
        """With the kept rows settled, if they have become too many."""
        n_rows, n_bytes = self._n_kept, sum(chunk.n_bytes for chunk in self.kept)
        most = max(_ROWS_PER_NEURON * self.training.features.n_neurons, 2 * _FITTED_ROWS)
        most = min(most, int(n_rows * _MOST_BYTES / n_bytes))
        if n_rows <= most:
            return self
        # A table's column may have become worth having since the last review, as its values recur.
        unsure = self.settled is None and len(self.kept) > 1 and left_out(self.training.encoding)
        stream, stand_ins = self._reviewed(team) if self.stale or unsure else self, None
        if stream.settled is None or stream.stand_ins:
            raw = stream._all_rows()
            random = np.random.default_rng([self.training.settings.seed, n_rows])
            remembered = replace(raw, weights=raw.weights * (np.exp(raw.times - self.now) > GONE))
            stand_ins = remembered.thinned(most, random) or None
        training = stream.training
        return replace(stream, settled=training, kept=(), stand_ins=stand_ins, settled_at=self.now)


def _begun(
    settings: Settings,
    scales_weights: bool,
    rows: Rows,
    constants: Constants,
    meaning: Meaning,
    team: _core.Team,
) -> Training:
    if scales_weights and isinstance(settings.init, str):
        factor = resolve_weight_scale("auto", rows.X.shape[1], settings.init)
        settings = settings._replace(weight_scale=factor)
    return replace(Training.start(settings, rows, meaning, team), constants=constants)


def _is_verbatim(settings: Settings, raw: RawRows, rows: Rows) -> bool:
    return settings.scale not in LEARNT_SCALES and rows.X is raw.X and rows.weights is raw.weights


def _tame_weights(
    training: Training, raw: RawRows, team: _core.Team, quiet: bool
) -> tuple[Floats, bool]:
    """Zero where a target is wild among these and the earlier ones; and whether any lies far."""
    if raw.targets.classes is not None or training.settings.as_given:
        return raw.weights, False
    values = raw.targets.values
    far = are_far(values, *training.typical_ends()).any()
    if far and training.backlog:  # whose targets may cover these
        return _tame_weights(training.caught_up(team), raw, team, quiet)
    if not far:
        return raw.weights, False
    earlier = training.typical_targets()
    both, present = Targets(np.vstack([values, earlier])), np.ones(len(values) + len(earlier))
    tame = without_wild_targets(both, present, quiet)
    return raw.weights * tame[: len(raw)], True


def _is_worth_restarting(
    training: Training, rows: Rows, n_stand_ins: int, team: _core.Team
) -> bool:
    """Compares the mean square distance between the rows under two scalings with their own."""
    used, right = training.features.scaler, rows.scaler(training.settings.scale, team)
    seen = ColumnStatistics.of(rows.X, rows.weights, team)
    means = [(seen.mean - each.offset) / each.spread for each in (used, right)]
    deviations = [seen.std / each.spread for each in (used, right)]
    off = np.square(np.subtract(*means)).sum() + np.square(np.subtract(*deviations)).sum()
    size = np.square(means[1]).sum() + np.square(deviations[1]).sum()
    return bool(off > size * _WORTH_RESTARTING * training.features.n_neurons / n_stand_ins)
