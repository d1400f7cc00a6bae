"""One run beside an earlier one.

Noise only ever adds time, so the quickest turns are compared. The run that seems slower may just
have been disturbed, and it is that run's noise which the change must exceed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fastelm._backend.types import Json
from fastelm._tools.bench.record import LEAST_NOISE, Key, Run, Timing


class Change(NamedTuple):
    old: Timing
    new: Timing

    @property
    def ratio(self) -> float:
        return self.new.best / self.old.best

    @property
    def noise(self) -> float:
        return (self.new if self.ratio >= 1 else self.old).noise

    @property
    def verdict(self) -> str:
        excess = max(self.ratio, 1 / self.ratio) - 1
        if excess > self.noise:
            return "slower" if self.ratio > 1 else "faster"
        return "unclear" if excess > LEAST_NOISE else "same"


class Comparison:
    def __init__(self, old: Run, new: Run) -> None:
        self.old, self.new = old, new
        earlier = {timing.key: timing for timing in old.timings}
        self.changes = [Change(earlier[t.key], t) for t in new.timings if t.key in earlier]

    def with_verdict(self, verdict: str) -> list[Change]:
        return [change for change in self.changes if change.verdict == verdict]

    def in_doubt(self) -> list[Key]:
        """More turns can only lower a best time, so they clear all but a real slowdown."""
        return [change.new.key for change in self.changes if change.ratio > 1 + LEAST_NOISE]

    def differences(self, part: str) -> Iterator[str]:
        """Of the `machine` or the `software`."""
        old, new = getattr(self.old, part), getattr(self.new, part)
        for name in old | new:
            if old.get(name) != new.get(name):
                yield f"{name} was {old.get(name, 'unknown')}, and is {new.get(name, 'unknown')}"

    def as_json(self) -> Json:
        changes = [
            dict(zip(("job", "shape", "threads"), each.new.key, strict=True))
            | {"ratio": each.ratio, "noise": each.noise, "verdict": each.verdict}
            for each in self.changes
        ]
        parts = {f"{part}_differs": [*self.differences(part)] for part in ("machine", "software")}
        return {"changes": changes, **parts}
