"""Fitting one ELM, from all its rows at once or from a stream of batches."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastelm import _core
from fastelm._arrays.validation import check_count
from fastelm._model.evidence import (
    keep_copies_together,
    read_evidence,
    solve_stream,
    with_new_outputs,
    write_evidence,
)
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.forgetting import add_with_forgetting
from fastelm._model.record import Record, require
from fastelm._model.rows import Rows, require_some_weight
from fastelm._model.scaling import LEARNT_SCALES
from fastelm._model.settings import Settings, require_fit_memory
from fastelm._model.targets import Outputs, Targets
from fastelm._tables import Encoding

# A stream's scaling is learnt anew from all its rows until it has this many.
_WARM_UP_ROWS = 256


@dataclass(frozen=True, eq=False)
class Training:
    """All that a model needs to go on learning. A step gives a new one, and leaves this as it was.

    `evidence` is None where it was dropped to save room. `first_rows` are those of a stream that is
    still learning its scaling.
    """

    settings: Settings
    features: FeatureMap
    meaning: Outputs
    encoding: Encoding
    evidence: _core.Evidence | None
    first_rows: Rows | None = None

    @classmethod
    def fit(
        cls, settings: Settings, rows: Rows, meaning: Outputs, team: _core.Team
    ) -> tuple[Training, Model]:
        require_some_weight(rows.weights)
        _require_memory(settings, rows, len(rows.weights), settings.allows_dual)
        features = settings.recipe.draw(rows.scaler(settings.scale, team))
        examples = rows.core(features, settings.sampled_dropout, settings.seed)
        keep_copies_together(examples, rows, features.n_neurons, settings.alpha, team)
        readout, evidence = _core.fit(team, examples, settings.penalty, _task(settings, meaning))
        model = Model(features, Readout.of(readout), meaning, rows.encoding)
        return cls(settings, features, meaning, rows.encoding, evidence), model

    @classmethod
    def start(cls, settings: Settings, rows: Rows, meaning: Outputs, team: _core.Team) -> Training:
        """The first batch of a stream."""
        require_some_weight(rows.weights)
        _require_stream_memory(settings, rows)
        features = settings.recipe.draw(rows.scaler(settings.scale, team))
        return cls(settings, features, meaning, rows.encoding, None)._restarted(rows, team)

    def extended(self, settings: Settings, rows: Rows, team: _core.Team) -> Training:
        """After one more batch. `settings` may differ in what only the readout depends on."""
        if self.evidence is None:
            raise ValueError(
                "this model was chosen by a search and keeps no summary of its training rows; "
                "search with incremental=True, or fit a clone of it, which partial_fit can continue"
            )
        if rows.targets.n_outputs != self.evidence.n_outputs:
            raise ValueError(
                f"y has {rows.targets.n_outputs} targets, but the model has "
                f"{self.evidence.n_outputs}"
            )
        _require_stream_memory(settings, rows)
        self.settings.require_same_features(settings)
        if self.first_rows is None:
            return replace(self, settings=settings)._with_batch(rows, team)
        rows = _joined(self.first_rows, rows)
        scaler = rows.scaler(settings.scale, team)
        rescaled = replace(self, settings=settings, features=replace(self.features, scaler=scaler))
        return rescaled._restarted(rows, team)

    def with_classes(self, classes: NDArray[Any]) -> Training:
        """With more classes, which are sorted. A new one is a column of T that has been zero."""
        known = self.meaning.classes
        if known is None or self.evidence is None or len(classes) == len(known):
            return replace(self, meaning=Outputs(classes))
        places, rows = np.searchsorted(classes, known), self.first_rows
        new = np.searchsorted(known, np.delete(classes, places))
        if rows is not None:
            rows = rows._replace(targets=Targets(places[rows.targets.values], classes))
        evidence = with_new_outputs(self.evidence, new)
        return replace(self, meaning=Outputs(classes), evidence=evidence, first_rows=rows)

    def solve(self, team: _core.Team) -> Model:
        assert self.evidence is not None
        task = _task(self.settings, self.meaning)
        readout = solve_stream(team, self.evidence, self.settings.penalty, task)
        return Model(self.features, Readout.of(readout), self.meaning, self.encoding)

    def _restarted(self, rows: Rows, team: _core.Team) -> Training:
        learning = self.settings.scale in LEARNT_SCALES and len(rows.weights) < _WARM_UP_ROWS
        empty = replace(self, evidence=None, first_rows=_kept(rows) if learning else None)
        return empty._with_batch(rows, team)

    def _with_batch(self, rows: Rows, team: _core.Team) -> Training:
        seen = 0 if self.evidence is None else self.evidence.n_rows

        def add(evidence: _core.Evidence | None, weights: NDArray[np.float64]) -> _core.Evidence:
            masking = self.settings.sampled_dropout, self.settings.seed, seen
            batch = rows._replace(weights=weights).core(self.features, *masking)
            return _core.add_batch(team, evidence, batch, self.settings.alpha)

        if self.settings.forgetting == 1:
            evidence = add(self.evidence, rows.weights)
        else:
            evidence = add_with_forgetting(
                self.evidence, rows.weights, self.settings.forgetting, add, team
            )
        return replace(self, encoding=rows.encoding, evidence=evidence)

    def write(self, record: Record) -> None:
        """What the fitted model does not hold already."""
        self.settings.write(record)
        if self.evidence is not None:
            write_evidence(self.evidence, record)
        if self.first_rows is not None:
            X, targets, weights, _ = self.first_rows
            record.fields["n_first_rows"] = len(weights)
            part = record.part({}, "first.")
            part.put(targets=targets.values, weights=weights, values=X.data)
            part.put(columns=X.indices.astype(np.int64), starts=X.indptr.astype(np.int64))

    @classmethod
    def read(cls, record: Record, model: Model) -> Training:
        settings, evidence, first_rows = Settings.read(record), None, None
        require(
            settings.n_hidden == model.features.layer.count, "n_hidden does not match its layer"
        )
        width = settings.recipe.n_columns(model.features.n_inputs)
        same = (width, settings.depth) == (model.features.n_neurons, len(model.features.layers))
        require(same, "depth or direct_links does not match its neurons")
        if "evidence" in record.fields:
            n_neurons, n_outputs = model.readout.weights.shape
            evidence = read_evidence(record, n_neurons, n_outputs, settings.sampled_dropout)
        if "n_first_rows" in record.fields:
            first_rows = _read_first_rows(record, model)
        return cls(settings, model.features, model.meaning, model.encoding, evidence, first_rows)


def _task(settings: Settings, meaning: Outputs) -> _core.Task:
    classifies = meaning.classes is not None
    return _core.Task(classifies, settings.fit_intercept, calibrates=classifies)


def _require_memory(settings: Settings, rows: Rows, n_rows: int, allows_dual: bool) -> None:
    width, n_outputs = settings.recipe.n_columns(rows.X.shape[1]), rows.targets.n_outputs
    shape = _core.FitShape(n_rows, rows.X.shape[1], width, n_outputs, allows_dual)
    require_fit_memory(_core.fit_bytes(shape), width, n_outputs)


def _require_stream_memory(settings: Settings, rows: Rows) -> None:
    """A stream holds an L x L triangle from its first row on, as a fit of many rows does."""
    width = settings.recipe.n_columns(rows.X.shape[1])
    _require_memory(settings, rows, max(width + 2, _core.kept_rows), False)


def _kept(rows: Rows) -> Rows:
    """A copy, since a caller may refill its buffers, in the one form that suits any X."""
    targets = replace(rows.targets, values=rows.targets.values.copy())
    X = sparse.csr_array(rows.X, dtype=float, copy=True)
    return Rows(X, targets, rows.weights.copy(), rows.encoding)


def _joined(kept: Rows, batch: Rows) -> Rows:
    if sparse.issparse(batch.X):
        X = sparse.vstack([kept.X, batch.X], format="csr")
    else:
        X = np.vstack([kept.X.toarray(), batch.X])
    values = np.concatenate([kept.targets.values, batch.targets.values])
    weights = np.concatenate([kept.weights, batch.weights])
    return Rows(X, replace(batch.targets, values=values), weights, batch.encoding)


def _read_first_rows(record: Record, model: Model) -> Rows:
    n_rows, part = (
        check_count(record.fields["n_first_rows"], "n_first_rows"),
        record.part({}, "first."),
    )
    n_inputs, n_outputs = model.features.n_inputs, len(model.readout.intercept)
    values = part.take("values", None)
    columns = part.take("columns", len(values), dtype=np.int64)
    starts = part.take("starts", n_rows + 1, dtype=np.int64)
    ordered = starts[0] == 0 and starts[-1] == len(values) and (starts[:-1] <= starts[1:]).all()
    inside = ((columns >= 0) & (columns < n_inputs)).all()
    require(ordered and inside, "an index of its first rows is out of range")
    if model.meaning.classes is None:
        targets = part.take("targets", n_rows, n_outputs)
    else:
        targets = part.take("targets", n_rows, dtype=np.int64)
        require(targets.min() >= 0 and targets.max() < n_outputs, "a label is not a class")
    weights = part.take("weights", n_rows)
    require(weights.min() >= 0 and weights.any(), "its first rows have no weight")
    X = sparse.csr_array((values, columns, starts), shape=(n_rows, n_inputs))
    return Rows(X, Targets(targets, model.meaning.classes), weights, model.encoding)
