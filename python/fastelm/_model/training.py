"""One ELM's training: its feature map, and the evidence of its rows under that map."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.linalg import report_trace
from fastelm._backend.types import Floats
from fastelm._model.backlog import MOST_WAITING, Backlog
from fastelm._model.evidence import copies_matter, related_in_sample
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.forgetting import REMEMBERED_PER_SAMPLED, add_with_forgetting
from fastelm._model.frozen import changed
from fastelm._model.growth import N_TYPICAL, Constants, Encoded, Grown, grown_features, left_out
from fastelm._model.ranges import reach_of
from fastelm._model.record import Record, require, require_keep_rows
from fastelm._model.rows import Rows
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.settings import Settings
from fastelm._model.sums import CoarseSums, Sums, Unsampled, read_sums, write_sums
from fastelm._model.targets import Meaning, Targets
from fastelm._runtime.team import team as make_team
from fastelm._tables import Encoding
from fastelm._tables.record import are_texts

_TYPICAL_DEVIATIONS = 3  # how far from their mean the targets of a file are taken to have reached


@dataclass(frozen=True, eq=False)
class Training:
    """All that a model needs to go on learning. A step gives a new one, and leaves this as it was.

    `evidence` is None where there are no rows yet, or where it was dropped to save room. A model
    that comes from a file without rows has them `unsampled`. `target_ends` are those of the first
    rows, and fix how all are sampled. Only a file that has the sample keeps them. The rows of
    the `backlog` have yet to join the evidence.
    """

    settings: Settings
    features: FeatureMap
    meaning: Meaning
    encoding: Encoding
    evidence: Sums | None
    constants: Constants = field(default_factory=dict)
    unsampled: Unsampled | None = None
    target_ends: Floats | None = None
    backlog: Backlog | None = None

    @classmethod
    def start(cls, settings: Settings, rows: Rows, meaning: Meaning, team: _core.Team) -> Training:
        """With the scaling of the rows, but none of them in its evidence."""
        features = settings.recipe.draw(rows.scaler(settings.scale, team))
        return cls(settings, features, meaning, rows.encoding, None, target_ends=rows.target_ends)

    def examples(self, rows: Rows, first_row: int = 0) -> _core.TrainingRows:
        """The rows as the core takes them, where `first_row` others came before."""
        masking = self.settings.sampled_dropout, self.settings.seed, first_row
        return rows.core(self.features, self.target_ends, *masking)

    def fitted_to(
        self, rows: Rows, team: _core.Team, calibrates: bool = True
    ) -> tuple[Training, Model]:
        """The fit of just these rows, under this feature map."""
        examples, task = self.examples(rows), self.task(calibrates)
        if copies_matter(self.settings.alpha, task.calibrates):
            related = rows.related_if_many(team)
            examples.set_related(*related.for_leave_one_out(rows.targets, rows.weights))
        return self.after_fit(*_core.fit(team, examples, self.settings.penalty, task))

    def after_fit(
        self, readout: _core.Readout, evidence: _core.Evidence, trace: list[_core.PathStep]
    ) -> tuple[Training, Model]:
        """From what the core's fit gives."""
        report_trace(f"fit of {evidence.n_rows} rows", trace)
        model = Model(self.features, Readout.of(readout), self.meaning, self.encoding)
        return replace(self, evidence=evidence, backlog=None), model

    @property
    def expanded_evidence(self) -> _core.Evidence:
        assert isinstance(self.evidence, _core.Evidence)
        return self.evidence

    @property
    def n_rows(self) -> int:
        waiting = self.backlog.n_rows if self.backlog else 0
        return waiting + (self.evidence.n_rows if self.evidence else 0)

    @property
    def encoded(self) -> Encoded:
        return Encoded(self.encoding, self.constants, self.n_rows)

    def caught_up(self, team: _core.Team) -> Training:
        """With all its rows in the evidence."""
        if self.backlog is None:
            return self
        held, least = self.backlog.joined(), self.settings.penalty.least
        evidence, trace = _core.add_held(team, self.expanded_evidence, held, least)
        report_trace(f"batch of {held.n_rows} rows", trace)
        return replace(self, evidence=evidence, backlog=None)

    def expanded(self, team: _core.Team) -> Training:
        """With evidence that the core can add rows to."""
        if self.evidence is None:
            raise ValueError(
                "this model was chosen by a search and keeps no summary of its training rows; "
                "search with incremental=True, or fit a clone of it, which partial_fit can continue"
            )
        if not isinstance(self.evidence, CoarseSums):
            return self
        n_outputs = len(self.evidence.cross)
        self.settings.require_memory(0, self.features.n_inputs, n_outputs, in_parts=True)
        return replace(self, evidence=self.evidence.evidence(self.settings.sampled_dropout, team))

    def with_settings(self, settings: Settings) -> Training:
        """With other settings of the readout. The layer keeps its scale."""
        return replace(self, settings=settings._replace(weight_scale=self.settings.weight_scale))

    def typical_targets(self) -> Floats:
        """Values that stand for those of the earlier rows, (n, M)."""
        evidence = self.expanded_evidence
        parts = (evidence, *self.backlog.batches) if self.backlog else (evidence,)
        sampled = np.vstack([part.sample[:, evidence.n_neurons :] for part in parts])
        if self.unsampled is None:
            return sampled
        steps = np.linspace(-_TYPICAL_DEVIATIONS, _TYPICAL_DEVIATIONS, N_TYPICAL)[:, None]
        mean = evidence.mean.ravel()[evidence.n_neurons :]
        return np.vstack([sampled, mean + steps * self.unsampled.spreads])

    def target_bounds(self) -> Floats:
        """Those beyond which a target is far from the typical ones, (2, M)."""
        targets = self.typical_targets()
        return reach_of(np.array([targets.min(axis=0), targets.max(axis=0)]))

    def with_classes(self, classes: NDArray[Any], team: _core.Team) -> Training:
        """With more classes, which are sorted. A new one is a column of T that has been zero."""
        known = np.asarray(self.meaning.classes)
        new = np.searchsorted(known, np.delete(classes, np.searchsorted(classes, known)))
        return replace(
            self._with_zero_columns(new, team, of_neurons=False),
            meaning=Meaning(classes),
            unsampled=self.unsampled and self.unsampled.with_new_outputs(new),
        )

    def _with_zero_columns(
        self, places: NDArray[np.intp], team: _core.Team, *, of_neurons: bool
    ) -> Training:
        evidence = self.caught_up(team).expanded_evidence
        evidence = _core.with_zero_columns(team, evidence, places.tolist(), of_neurons)
        return replace(self, evidence=evidence, backlog=None)

    def with_columns(self, names: list[str]) -> Training:
        """With more columns, which have been empty so far."""
        encoding = replace(self.encoding, names=[*self.encoding.names, *names])
        return replace(self, encoding=encoding, constants=self.constants | dict.fromkeys(names, ""))

    def with_encoding(self, grown: Grown, team: _core.Team) -> Training:
        """With an input for each output of a grown encoding. The evidence stays exact."""
        if not grown.surprised:
            same = grown.encoding is self.encoding
            return self if same else replace(self, encoding=grown.encoding)
        features, places = grown_features(
            self.features, self.settings.recipe, self.encoded, grown, team
        )
        linked = self.settings.direct_links and len(places)
        wider = self._with_zero_columns(places, team, of_neurons=True) if linked else self
        constants = {n: self.constants[n] for n in left_out(grown.encoding) if n in self.constants}
        return replace(wider, features=features, encoding=grown.encoding, constants=constants)

    def with_rows(self, rows: Rows, ages: Floats, age: float, team: _core.Team) -> Training:
        """With rows of these `ages` on the clock of forgetting, while the rest grow by `age`."""
        if not rows.weights.any():  # their targets are wild
            return self
        if not (age or ages[0]) and (training := self.with_waiting(rows, team)):
            return training.caught_up(team) if training.is_behind else training
        self._require_memory(rows)
        earlier = None if self.evidence is None else self.caught_up(team).expanded_evidence

        def add(evidence: _core.Evidence | None, weights: Floats) -> _core.Evidence:
            batch = self.examples(rows._replace(weights=weights), self.n_rows)
            evidence, trace = _core.add_batch(team, evidence, batch, self.settings.penalty.least)
            report_trace(f"batch of {np.count_nonzero(weights)} rows", trace)
            return evidence

        discount, shares = math.exp(-age), np.exp(-ages)
        evidence = add_with_forgetting(earlier, discount, rows.weights, shares, add, team)
        return replace(self, evidence=evidence, backlog=None)

    def with_waiting(self, rows: Rows, team: _core.Team) -> Training | None:
        """With the rows in its backlog, if they are few and may wait. It calls no BLAS."""
        if self.evidence is None or len(rows.weights) >= MOST_WAITING:
            return None
        if (held := _core.hold_batch(team, self.examples(rows, self.n_rows))) is None:
            return None
        if self.backlog:
            return changed(self, backlog=self.backlog.with_batch(held))
        self._require_memory(rows)
        backlog = Backlog(self.target_bounds()).with_batch(held)
        return replace(self, meaning=self._typical_meaning(), backlog=backlog)

    @property
    def is_behind(self) -> bool:
        """Whether enough rows wait for them to join the evidence."""
        return self.backlog is not None and self.backlog.n_rows >= MOST_WAITING

    def _require_memory(self, rows: Rows) -> None:
        self.settings.require_memory(0, rows.X.shape[1], rows.targets.n_outputs, in_parts=True)

    def solve_weights(self, n_threads: int | None) -> Model:
        """The model but for its link, under a fixed penalty. It holds no rows out."""
        backlog, evidence, task = self.backlog, self.expanded_evidence, self.task(calibrates=False)
        if backlog and (solution := backlog.solve(evidence, self.settings, task, n_threads)):
            readout, meaning = self._reported(*solution), self.meaning
            safe = backlog.n_rows <= evidence.n_rows  # on whose rows alone that was judged
        else:
            with make_team(n_threads) as team:
                evidence = self.caught_up(team).expanded_evidence
                readout = self._solved(evidence, self.settings.penalty, task, team)
            meaning, safe = self._typical_meaning(), True
        if not safe or (self.unsampled and not self.unsampled.readout.float32_safe):
            readout = replace(readout, float32_safe=False)
        return Model(self.features, readout, meaning, self.encoding)

    def solve(self, team: _core.Team, rows: Callable[[], Rows] | None = None) -> Model:
        """`rows` gives rows that stand for all of the evidence's, if there are any.

        The penalty and the link are chosen on the sample, unless it would mislead.
        """
        if self.backlog:
            return self.caught_up(team).solve(team, rows)
        evidence, settings, task = self.expanded_evidence, self.settings, self.task()
        has_classes = self.meaning.classes is not None
        if self.unsampled and self.unsampled.still_chooses(evidence, has_classes):
            return self._solved_like(self.unsampled.readout, team)
        groups, held_weights = related_in_sample(evidence, settings.alpha, self.meaning, team)
        if groups and rows and not evidence.complete:  # most of a member's copies are not sampled
            return self._solved_like(self.fitted_to(rows(), team)[1].readout, team)
        if groups or held_weights:
            evidence = _core.with_groups(team, evidence, groups, held_weights)
        return self._model(self._solved(evidence, settings.penalty, task, team))

    def _solved_like(self, chosen: Readout, team: _core.Team) -> Model:
        """With the link of another readout, and its penalty if that is to be chosen.

        The list to choose from may have changed since, so its nearest penalty is taken.
        """
        penalty, task = self.settings.penalty, self.task(calibrates=False)
        if self.settings.alpha is None:
            alpha = np.asarray(chosen.alpha)
            if choices := self.settings.alpha_choices:
                logs = [np.log(np.maximum(each, np.finfo(float).tiny)) for each in (alpha, choices)]
                alpha = np.take(choices, np.abs(np.subtract.outer(*logs)).argmin(axis=-1))
            penalty = _core.Penalty(alpha.tolist(), self.settings.expected_dropout)
        solved = self._solved(self.expanded_evidence, penalty, task, team)
        safe = solved.float32_safe and chosen.float32_safe
        return self._model(replace(solved, link=chosen.link, float32_safe=safe))

    def _solved(
        self, evidence: _core.Evidence, penalty: _core.Penalty, task: _core.Task, team: _core.Team
    ) -> Readout:
        return self._reported(*_core.solve_evidence(team, evidence, penalty, task))

    def _reported(self, readout: _core.Readout, trace: list[_core.PathStep]) -> Readout:
        report_trace(f"solve of a stream's {self.n_rows} rows", trace)
        return Readout.of(readout)

    def _model(self, readout: Readout) -> Model:
        return Model(self.features, readout, self._typical_meaning(), self.encoding)

    def _typical_meaning(self) -> Meaning:
        targets = self.typical_targets()
        return self.meaning.of_rows(Targets(targets), np.ones(len(targets)))

    def task(self, calibrates: bool = True) -> _core.Task:
        classifies, multilabel = self.meaning.classifies, self.meaning.multilabel
        intercept = self.settings.fit_intercept
        return _core.Task(classifies, intercept, classifies and calibrates, multilabel)

    def without_rows(self, readout: Readout, team: _core.Team) -> Training:
        """With only sums that give no row back, of which `readout` is the solution."""
        if self.backlog:
            return self.caught_up(team).without_rows(readout, team)
        evidence, earlier = self.evidence, self.unsampled
        if not isinstance(evidence, _core.Evidence) or not len(evidence.keys):
            return self
        provenance = _core.Provenance(
            classifies=self.meaning.classifies,
            n_earlier=earlier.n_distinct if earlier else 0,
            earlier_exact=earlier is not None and not earlier.coarse,
            forgetting=self.settings.forgetting,
            remembered_per_sampled=REMEMBERED_PER_SAMPLED,
            expected_dropout=self.settings.expected_dropout,
        )
        safe = _core.safe_sums(team, evidence, readout.weights, provenance)
        require_keep_rows(safe is not None, "one or two rows make up this model")
        assert safe is not None
        n_distinct, sums = safe
        spreads = ColumnStatistics.of(evidence.sample[:, evidence.n_neurons :], None, team).std
        spreads = np.maximum(spreads, earlier.spreads) if earlier else spreads
        unsampled = Unsampled(n_distinct, not isinstance(sums, _core.Evidence), spreads, readout)
        if isinstance(sums, _core.Evidence):
            return replace(self, evidence=sums, unsampled=unsampled)
        weight, mean, factor, rest, cross = sums
        coarse = CoarseSums(evidence.n_rows, weight, mean.ravel(), factor.T, rest.ravel(), cross.T)
        return replace(self, evidence=coarse, unsampled=unsampled)

    def write(self, record: Record) -> None:
        """What the fitted model does not hold already."""
        self.settings.write(record)
        if self.evidence is not None:
            write_sums(self.evidence, record)
            record.fields["constants"] = self.constants
        if self.backlog is not None:
            self.backlog.write(record)
        if self.unsampled is not None:
            self.unsampled.write(record)
        if record.keep_rows and self.target_ends is not None:
            record.put(target_ends=self.target_ends)

    @classmethod
    def read(
        cls, record: Record, features: FeatureMap, encoding: Encoding, model: Model
    ) -> Training:
        """Of the `model`, or of its stream at some time, which had these features."""
        settings, n_outputs = Settings.read(record, features), len(model.readout.intercept)
        evidence = unsampled = None
        if "evidence" in record.fields:
            evidence = read_sums(record, features.n_neurons, n_outputs, settings.sampled_dropout)
            sampled = isinstance(evidence, _core.Evidence) and len(evidence.keys)
            if not sampled or "unsampled" in record.fields:
                unsampled = Unsampled.read(record, model.readout, n_outputs)
        constants = dict(record.fields.get("constants", {}))
        known = not constants or constants.keys() <= set(left_out(encoding))
        require(known and are_texts(list(constants.values())), "a constant column is damaged")
        n_numbers = n_outputs if model.meaning.classes is None else 0
        ends = record.take("target_ends", n_numbers, 2) if record.has("target_ends") else None
        backlog = Backlog.read(record, evidence) if "backlog" in record.fields else None
        return cls(
            settings,
            features,
            model.meaning,
            encoding,
            evidence,
            constants,
            unsampled,
            ends,
            backlog,
        )
