"""A model that learns from batches, and ends as `fit` would have on all their rows.

Each batch is added to the evidence under the encoding and the scaling so far. But those were learnt
from earlier rows, which need not be typical. So the stream also keeps its raw rows. When a batch
brings something new, or the columns have drifted, it is *stale*, and a *review* trains again from
those rows. Every row pays for a few rows of review, so a row's mean cost does not grow. If the
stream cannot afford a review yet, whoever asks for the model makes one.

While a stream is *young*, its model is exactly the `fit` of the kept rows. The evidence is solved
in the place of that fit only where the two are known to agree.

Once the kept rows are too many, they are *settled*: they stay in the evidence, whose encoding can
only grow from then on (growth.py), and a sample of *stand-ins* is kept in their place. If their
scaling turns out far off, the stream starts again from the stand-ins. The rows of `fit` and those
of a file are settled too, and have no stand-ins.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.layer import resolve_weight_scale
from fastelm._backend.types import Floats, TableLike
from fastelm._model.drift import Drift, is_worth_restarting
from fastelm._model.fitted import Model
from fastelm._model.forgetting import GONE
from fastelm._model.frozen import changed
from fastelm._model.growth import (
    Constants,
    grown_encoding,
    learnt_rows,
    left_out,
    quietly_encoded,
    warn_of_wild_cells,
)
from fastelm._model.kept import Batch, Kept, RawRows, in_order_of, joined
from fastelm._model.rows import Rows
from fastelm._model.settings import Settings
from fastelm._model.targets import Meaning, Targets
from fastelm._model.training import Training
from fastelm._model.wild import Calm, are_tame, without_wild_targets
from fastelm._runtime.team import team as make_team
from fastelm._runtime.team import team_for
from fastelm._tables import Table
from fastelm._tables.wild import lies_within

# Up to this many rows, `fit` costs little more than a solve does, and gives the model.
_FITTED_ROWS = 2 * _core.kept_rows
# A review may read this many rows for each row of the stream.
_REVIEWED_PER_ROW = 4
# Rows are kept up to this many for each neuron, which are so many that more would improve a fit
# by about 1%. But they may number twice `_FITTED_ROWS`, and never take more than these bytes.
_ROWS_PER_NEURON, _MOST_BYTES = 100, 32e6
_NO_ROWS, _UNPROVEN = Kept(), Calm()


@dataclass(frozen=True, eq=False)
class Stream:
    """`training` has all the rows: the `settled` ones, if any, and the `kept` ones.

    `now` and `settled_at` are times on the clock of forgetting (see `RawRows`), and `idle` is the
    time since `now` in which only rows without weight came. `verbatim` says that the evidence has
    the kept rows as they came, with no cell encoded or replaced and no row left out.
    """

    training: Training
    settled: Training | None
    kept: Kept = _NO_ROWS
    stand_ins: RawRows | None = None
    drift: Drift | None = None
    stale: bool = False
    scales_weights: bool = False  # whether weight_scale is "auto", and so follows the inputs
    credit: int = 0
    now: float = 0.0
    settled_at: float = 0.0
    idle: float = 0.0
    verbatim: bool = False
    calm: Calm = _UNPROVEN  # it spares a young stream the search for wild cells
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
        stream = cls(
            training,
            None,
            Kept.of(raw),
            drift=Drift.of(rows, settings.scale, team),
            scales_weights=scales_weights,
            credit=_REVIEWED_PER_ROW * len(raw),
            now=now,
            verbatim=_is_verbatim(raw, rows),
        )
        return stream._settled(team) if stream._is_full else stream

    def extended(
        self, settings: Settings, scales_weights: bool, batch: Batch, n_threads: int | None
    ) -> Stream:
        """After one more batch. `settings` may differ in what only the readout depends on."""
        stream, known = self, self.training.settings
        if settings is not known:
            if scales_weights:  # the factor follows the number of inputs, which may have grown
                settings = settings._replace(weight_scale=known.weight_scale)
            known.require_same_features(settings)
            with make_team(n_threads) as team:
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
        stream = stream._with_rows(raw, now, n_threads)
        if not stream._is_full:
            return stream
        with make_team(n_threads) as team:
            return stream._settled(team)

    def _with_rows(self, raw: RawRows, now: float, n_threads: int | None) -> Stream:
        """The first half calls no BLAS, and is all that a few ordinary rows need."""
        training, kept, drift = self.training, self.kept.with_rows(raw), self.drift
        n_rows, features = len(raw), training.features
        credit, n_reviewed = self.credit + _REVIEWED_PER_ROW * n_rows, self._n_reviewed + n_rows
        with team_for(n_rows * features.n_inputs * features.n_neurons, n_threads) as team:
            weights, far_targets = _tame_weights(training, raw, quiet=False)
            grown = grown_encoding(training.encoded, raw, team, quiet=False)
            stale = self.stale or grown.surprised or far_targets or self._may_gain_a_column(kept)
            verbatim, calm = self.verbatim and grown.X is raw.X, _UNPROVEN
            if (
                not stale
                and self.settled is None
                and self.kept.n_rows <= _FITTED_ROWS < kept.n_rows
            ):
                stale = not (verbatim and self._outgrows_unchanged(kept, team))
                if not stale:  # what stands in for gaps and far cells follows all the rows
                    grown = grown._replace(encoding=self._learnt(kept.joined(), team)[0].encoding)
            rows = Rows(grown.X, raw.targets, weights, grown.encoding)
            if drift and not stale:
                drift, stale = drift.with_rows(rows, training.settings.scale, n_reviewed, team)
            waiting = None
            if not stale and now == self.now:
                waiting = training.with_encoding(grown, team).with_waiting(rows, team)
        judged = verbatim and not drift and not training.settings.as_given
        if waiting and judged and kept.n_rows <= _FITTED_ROWS:
            calm = self.calm.with_rows(raw, kept)
        stream = changed(
            self,
            _solution=[],
            _weights=[],
            training=waiting or training,
            kept=kept,
            drift=drift,
            stale=stale,
            credit=credit,
            now=now,
            idle=0.0,
            verbatim=verbatim,
            calm=calm,
        )
        if waiting and not waiting.is_behind:
            return stream
        with make_team(n_threads) as team:
            if waiting:
                return replace(stream, training=waiting.caught_up(team))
            if stale and credit >= n_reviewed:
                stream = stream._reviewed(team)
            else:
                training = training.with_encoding(grown, team)
                training = training.with_rows(rows, now - raw.times, now - self.now, team)
                stream = replace(stream, training=training)
            if grown.surprised:
                warn_of_wild_cells(stream.training.encoding, raw, team)
        return stream

    def _may_gain_a_column(self, kept: Kept) -> bool:
        """What looked like an id may recur. That is asked again each time that the rows double."""
        doubled = kept.n_rows.bit_length() > self.kept.n_rows.bit_length()
        if not doubled or self.settled is not None:
            return False
        return len(left_out(self.training.encoding)) > len(self.training.constants)

    def idled(self, n_rows: int, forgetting: float) -> Stream:
        """After rows without weight. They age the others, which the next batch will show."""
        return replace(self, idle=self.idle - n_rows * math.log(forgetting))

    def with_classes(self, classes: NDArray[Any], team: _core.Team) -> Stream:
        """With more classes, which are sorted."""
        return replace(
            self._with_each(lambda each: each.expanded(team).with_classes(classes, team)),
            kept=Kept.of(*(chunk.with_classes(classes) for chunk in self.kept.chunks)),
            stand_ins=self.stand_ins and self.stand_ins.with_classes(classes),
        )

    def with_columns(self, names: list[str]) -> Stream:
        """With more columns, in which the rows so far have gaps."""
        stream = self._with_each(lambda each: each.with_columns(names))
        encoding = stream.training.encoding
        return replace(
            stream,
            kept=Kept.of(*(chunk.with_columns(encoding) for chunk in self.kept.chunks)),
            stand_ins=self.stand_ins and self.stand_ins.with_columns(encoding),
        )

    def solved(self, n_threads: int | None) -> tuple[Training, Model]:
        """The model of all the rows so far, and the training behind it. Asking changes nothing.

        A solve costs L^3 and a row L^2, so `partial_fit` leaves the solve to the first reader.
        """
        if not self._solution:
            self._solution.append(self._solve(n_threads))
        return self._solution[0]

    def model_for_outputs(self, X: TableLike, n_threads: int | None) -> Model:
        """A model that gives X the outputs of `solved`'s, bit for bit, but may lack its link."""
        if self._solution or self.training.settings.alpha is None:
            return self.solved(n_threads)[1]
        training, model = self._unfinished(n_threads)
        # What `fit` would put in a gap or in the place of a far cell moves with every row.
        exact = training is not self.training or training.settings.as_given or not self._is_young
        return model if exact or model.encoding.takes_as_it_is(X) else self.solved(n_threads)[1]

    def solved_as(self, training: Training, model: Model) -> Stream:
        stream = replace(self)
        stream._solution.append((training, model))
        return stream

    def _unfinished(self, n_threads: int | None) -> tuple[Training, Model]:
        """The output weights under a fixed penalty, which need no rows held out."""
        if self._weights:
            return self._weights[0]
        if self._is_young and not self._holds_the_fit(n_threads):
            self._weights.append(self._fitted(n_threads, calibrates=False))
        else:
            training = self._current(n_threads).training
            self._weights.append((training, training.solve_weights(n_threads)))
        return self._weights[0]

    def _solve(self, n_threads: int | None) -> tuple[Training, Model]:
        """A fixed penalty keeps the weights that `predict` may have used, and adds the link."""
        young, fixed = self._is_young, self.training.settings.alpha is not None
        if young and not (fixed and (self._weights or self._holds_the_fit(n_threads))):
            return self._fitted(n_threads, calibrates=True)
        if not fixed:
            return self._current(n_threads)._evidence_solved(n_threads)
        training, model = self._unfinished(n_threads)
        calibrates = training.meaning.classifies
        if young and (calibrates or training is self.training):
            training, whole = self._fitted(n_threads, calibrates=True)
        elif calibrates:
            whole = replace(self, training=training)._evidence_solved(n_threads)[1]
        else:
            return training, model
        readout = replace(model.readout, link=whole.readout.link)
        return training, replace(model, readout=readout, encoding=whole.encoding)

    def _current(self, n_threads: int | None) -> Stream:
        if not self.stale:
            return self
        with make_team(n_threads) as team:
            return self._reviewed(team)

    def _evidence_solved(self, n_threads: int | None) -> tuple[Training, Model]:
        has_all = self.settled is None or self.stand_ins is not None
        with make_team(n_threads) as team:
            rows_of_all = self._encoded_rows if has_all else None
            return self.training, self.training.solve(team, rows_of_all)

    def _fitted(self, n_threads: int | None, calibrates: bool) -> tuple[Training, Model]:
        with make_team(n_threads) as team:
            training, rows = self._begun_on(self.kept.joined(), team, quiet=False)
            return training.fitted_to(rows, team, calibrates)

    @property
    def _is_young(self) -> bool:
        """Whether it has all its rows, so few and so unfaded that its model is their `fit`."""
        few = self.settled is None and self.kept.n_rows <= _FITTED_ROWS
        return few and self.kept.chunks[0].times[0] == self.now

    def _holds_the_fit(self, n_threads: int | None) -> bool:
        """Whether the evidence solves as `fit` would. Without a penalty, rounding parts them."""
        if self.stale or not self.training.settings.alpha:
            return False
        if self.drift:  # the scaling is that of all the rows only if none came since the review
            return self.drift.current is self.drift.reviewed
        if not self.verbatim or self.calm.bounds:
            return self.verbatim
        with team_for(self.kept.n_bytes, n_threads) as team:
            return self._are_tame(self.kept, team)

    def _outgrows_unchanged(self, kept: Kept, team: _core.Team) -> bool:
        """Whether the evidence can take over from `fit` without a review.

        It could have missed what came too gradually to surprise, or been scaled by too few rows.
        """
        scaled = not self.drift or 2 * self.drift.reviewed.weight >= self.drift.current.weight
        return scaled and self._are_tame(kept, team)

    def _are_tame(self, kept: Kept, team: _core.Team) -> bool:
        return self.training.settings.as_given or are_tame(kept.joined(), team)

    @property
    def _n_reviewed(self) -> int:
        return self.kept.n_rows + len(self.stand_ins or ())

    def _all_rows(self) -> RawRows:
        return joined((self.stand_ins, *self.kept.chunks)) if self.stand_ins else self.kept.joined()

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

    def _encoded_rows(self) -> Rows:
        """The stand-ins and the kept rows under the present encoding and weights."""
        raw, encoding = self._all_rows(), self.training.encoding
        weights = self.training.settings.tame_weights(raw.targets, raw.weights, quiet=True)
        weights = weights * np.exp(raw.times - self.now)
        return Rows(quietly_encoded(encoding, raw.X), raw.targets, weights, encoding)

    def _reviewed(self, team: _core.Team) -> Stream:
        """With the kept rows trained on again, together."""
        raw, settled = self.kept.joined(), self.settled
        if settled is None:
            training, rows = self._begun_on(raw, team, quiet=True)
        else:
            grown = grown_encoding(settled.encoded, raw, team, quiet=True)
            training = settled.with_encoding(grown, team)
            weights = _tame_weights(settled, raw, quiet=True)[0]
            rows = Rows(grown.X, raw.targets, weights, grown.encoding)
        credit, drift = max(self.credit - self._n_reviewed, 0), None
        if self.stand_ins:
            every = replace(self, training=training)._encoded_rows()
            every = every._replace(weights=self._all_rows().weights)
            if is_worth_restarting(training, every, len(self.stand_ins), team):
                kept = Kept.of(self._all_rows())
                return replace(self, settled=None, kept=kept, stand_ins=None)._reviewed(team)
            drift = Drift.of(every, training.settings.scale, team)
        elif settled is None:
            drift = Drift.of(rows, training.settings.scale, team)
        return replace(
            self,
            training=training.with_rows(
                rows, self.now - raw.times, self.now - self.settled_at, team
            ),
            kept=Kept.of(raw),
            drift=drift,
            stale=False,
            credit=credit,
            verbatim=settled is None and _is_verbatim(raw, rows),
        )

    @property
    def _is_full(self) -> bool:
        kept = self.kept
        few = kept.n_rows <= 2 * _FITTED_ROWS and kept.n_bytes <= _MOST_BYTES
        return not few and kept.n_rows > self._most_kept

    @property
    def _most_kept(self) -> int:
        most = max(_ROWS_PER_NEURON * self.training.features.n_neurons, 2 * _FITTED_ROWS)
        return min(most, int(self.kept.n_rows * _MOST_BYTES / self.kept.n_bytes))

    def _settled(self, team: _core.Team) -> Stream:
        """With stand-ins in the place of the kept rows."""
        # A table's column may have become worth having since the last review, as its values recur.
        unreviewed = self.settled is None and len(self.kept.chunks) > 1
        unsure = unreviewed and left_out(self.training.encoding)
        stream, stand_ins = self._reviewed(team) if self.stale or unsure else self, None
        if stream.settled is None or stream.stand_ins:
            raw = stream._all_rows()
            random = np.random.default_rng([self.training.settings.seed, self.kept.n_rows])
            remembered = replace(raw, weights=raw.weights * (np.exp(raw.times - self.now) > GONE))
            stand_ins = remembered.thinned(self._most_kept, random) or None
        training = stream.training
        return replace(
            stream, settled=training, kept=_NO_ROWS, stand_ins=stand_ins, settled_at=self.now
        )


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


def _is_verbatim(raw: RawRows, rows: Rows) -> bool:
    return rows.X is raw.X and rows.weights is raw.weights


def _tame_weights(training: Training, raw: RawRows, quiet: bool) -> tuple[Floats, bool]:
    """Zero where a target is wild among these and the earlier ones; and whether any lies far."""
    if raw.targets.classes is not None or training.settings.as_given:
        return raw.weights, False
    values, backlog = raw.targets.values, training.backlog
    near = backlog and lies_within(values, backlog.target_bounds)  # the quick test, but a narrower
    if near or lies_within(values, training.target_bounds()):
        return raw.weights, False
    earlier = training.typical_targets()
    both, present = Targets(np.vstack([values, earlier])), np.ones(len(values) + len(earlier))
    tame = without_wild_targets(both, present, quiet)
    return raw.weights * tame[: len(raw)], True
