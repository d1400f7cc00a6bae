"""Small batches wait beside the evidence as rows of H, and join it together.

Adding one row to the evidence rewrites all of it, and solving it costs L^3. Under a fixed penalty,
a reader instead rotates the waiting rows into a factor of the evidence, at L^2 for each.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.record import Record
from fastelm._model.settings import Settings
from fastelm._model.sums import Sums, read_sums, write_sums

# So many rows share the cost of joining the evidence, and of factoring it afresh.
MOST_WAITING = 256


class _Rotated(NamedTuple):
    """A factor under these settings, with the first `n_batches`. None if they allow none."""

    settings: tuple[float, bool]
    n_batches: int
    ridge: _core.RunningRidge | None


@dataclass(eq=False, slots=True)
class Backlog:
    """`target_ends` (2, M) are the least and greatest of the targets that came before."""

    target_ends: Floats
    batches: tuple[_core.Evidence, ...] = ()
    n_rows: int = 0
    # What the latest reader left. It saves the next one time, and changes no bit of its answer.
    _rotated: _Rotated | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Backlog, (self.target_ends, self.batches, self.n_rows)

    def with_batch(self, held: _core.Evidence) -> Backlog:
        batches, n_rows = (*self.batches, held), self.n_rows + held.n_rows
        return Backlog(self.target_ends, batches, n_rows, self._rotated)

    def joined(self, first: int = 0) -> _core.Evidence:
        batches = self.batches[first:]
        return batches[0] if len(batches) == 1 else _core.join_held(batches)

    def ridge(
        self, evidence: _core.Evidence, settings: Settings, task: _core.Task, team: _core.Team
    ) -> _core.RunningRidge | None:
        """Of the evidence and these rows, if one penalty serves all and leaves them full rank."""
        if settings.alpha is None or settings.expected_dropout or settings.target_alphas:
            return None
        known, key = self._rotated, (settings.alpha, settings.fit_intercept)
        if known is None or known.settings != key:
            known = _Rotated(key, 0, _core.RunningRidge.of(team, evidence, settings.alpha, task))
        ridge = known.ridge
        if ridge is not None and known.n_batches < len(self.batches):
            ridge = ridge.with_rows(team, self.joined(known.n_batches))
        self._rotated = _Rotated(key, len(self.batches), ridge)
        return ridge

    def write(self, record: Record) -> None:
        part = record.part(record.fields.setdefault("backlog", {}), "backlog.")
        write_sums(self.joined(), part)
        part.put(target_ends=self.target_ends)

    @classmethod
    def read(cls, record: Record, evidence: Sums | None) -> Backlog:
        part, fault = record.part(record.fields["backlog"], "backlog."), "its backlog is damaged"
        if not isinstance(evidence, _core.Evidence):
            raise ValueError(fault)
        held = read_sums(part, evidence.n_neurons, evidence.n_outputs, evidence.mask_rate)
        if not isinstance(held, _core.Evidence) or held.form != _core.Form.none:
            raise ValueError(fault)
        return cls(part.take("target_ends", 2, evidence.n_outputs)).with_batch(held)
