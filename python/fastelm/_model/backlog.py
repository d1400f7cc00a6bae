"""Small batches wait beside the evidence as rows of H, and join it together.

Adding one row to the evidence rewrites all of it, and solving it costs L^3. Under a fixed penalty,
a reader instead rotates the waiting rows into a factor of the evidence, at L^2 for each.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.record import Record
from fastelm._model.settings import Settings
from fastelm._model.sums import Sums, read_sums, write_sums
from fastelm._runtime.team import team, team_for

# So many rows share the cost of joining the evidence, and of factoring it afresh.
MOST_WAITING = 256
# Solving n held rows afresh costs n^2 L. With this many neurons for each row, and at least this
# many in all, that is less than one row's rotation and its share of the factor.
_NEURONS_PER_ROW, _LEAST_NEURONS = 16, 2048


class _Rotated(NamedTuple):
    """A factor under these settings, with these batches. None if the settings allow none."""

    settings: tuple[float, bool]
    batches: tuple[_core.Evidence, ...]
    ridge: _core.RunningRidge | None

    def leads_to(self, settings: tuple[float, bool], batches: tuple[_core.Evidence, ...]) -> bool:
        count = len(self.batches)
        earlier = count <= len(batches) and self.batches[-1] is batches[count - 1]
        return earlier and self.settings == settings


@dataclass(eq=False, slots=True)
class Backlog:
    """`target_bounds` (2, M) are those beyond which a target is far from the evidence's."""

    target_bounds: Floats
    batches: tuple[_core.Evidence, ...] = ()
    n_rows: int = 0
    # What the latest reader left, here or in a backlog that led here. It saves the next one time,
    # and changes no bit of its answer. A reader takes it out, since it works on it in place.
    _shelf: list[_Rotated] = field(default_factory=list)

    def __reduce__(self) -> tuple[Any, ...]:
        return Backlog, (self.target_bounds, self.batches, self.n_rows)

    def with_batch(self, held: _core.Evidence) -> Backlog:
        batches, n_rows = (*self.batches, held), self.n_rows + held.n_rows
        return Backlog(self.target_bounds, batches, n_rows, self._shelf)

    def joined(self, first: int = 0) -> _core.Evidence:
        batches = self.batches[first:]
        return batches[0] if len(batches) == 1 else _core.join_held(batches)

    def solve(
        self, evidence: _core.Evidence, settings: Settings, task: _core.Task, n_threads: int | None
    ) -> tuple[_core.Readout, list[_core.PathStep]] | None:
        """The solution of the evidence and these rows, or None where a fresh solve is to be made.

        One penalty must serve all the outputs, and leave the rows of full rank.
        """
        if settings.alpha is None or settings.expected_dropout or settings.target_alphas:
            return None
        if evidence.n_neurons >= _LEAST_NEURONS and self._are_few(evidence):
            return None
        key = settings.alpha, settings.fit_intercept
        if (known := self._taken(key)) is None:
            with team(n_threads) as t:
                known = _Rotated(key, (), _core.RunningRidge.of(t, evidence, settings.alpha, task))
        if (ridge := known.ridge) and len(known.batches) < len(self.batches):
            held = self.joined(len(known.batches))
            with team_for(held.n_rows * held.n_neurons**2, n_threads) as t:
                ridge.add(t, held)
        solution = ridge.readout() if ridge else None
        self._shelf[:] = [_Rotated(key, self.batches, ridge)]
        return solution

    def _are_few(self, evidence: _core.Evidence) -> bool:
        few = _NEURONS_PER_ROW * (evidence.n_rows + self.n_rows) <= evidence.n_neurons
        return few and evidence.form == _core.Form.none

    def _taken(self, key: tuple[float, bool]) -> _Rotated | None:
        try:
            known = self._shelf.pop()
        except IndexError:
            return None
        if known.leads_to(key, self.batches):
            return known
        self._shelf.append(known)  # it may serve a copy of the model that has gone another way
        self._shelf = []
        return None

    def write(self, record: Record) -> None:
        part = record.part(record.fields.setdefault("backlog", {}), "backlog.")
        write_sums(self.joined(), part)
        part.put(target_bounds=self.target_bounds)

    @classmethod
    def read(cls, record: Record, evidence: Sums | None) -> Backlog:
        part, fault = record.part(record.fields["backlog"], "backlog."), "its backlog is damaged"
        if not isinstance(evidence, _core.Evidence):
            raise ValueError(fault)
        held = read_sums(part, evidence.n_neurons, evidence.n_outputs, evidence.mask_rate)
        if not isinstance(held, _core.Evidence) or held.form != _core.Form.none:
            raise ValueError(fault)
        return cls(part.take("target_bounds", 2, evidence.n_outputs, finite=False)).with_batch(held)
