"""What a run measured, and its JSON file."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fastelm._backend.types import Json
from fastelm._runtime.resources import MOST_THREADS

_FORMAT, _VERSION = "fastelm bench", 1
_MOST_BYTES = 4 << 20  # far more than any run writes
_LARGEST = 1e30  # beyond any time or rate, and small enough that no ratio overflows
_ADVICE = "give a file that `fastelm bench --out` wrote"

# Times move by up to this much from one process to the next, with the layout of its memory.
LEAST_NOISE = 0.1
_QUICKEST_TURNS = 3

Key = tuple[str, tuple[int, ...], int]  # a job's name, its shape and its threads


@dataclass(frozen=True)
class Timing:
    """One job on one number of threads."""

    job: str
    shape: tuple[int, ...]
    threads: int
    seconds: list[float]  # of each turn
    loads: list[float]  # the gauge's time beside each turn, over its least in the run
    peer: str
    difference: float  # of our answer from the peer's, in the job's own measure
    speed: float | None  # the peer's time over ours; None where the peer did not run
    floors: float | None  # our time over the floor's
    flops: float | None

    @property
    def key(self) -> Key:
        return self.job, self.shape, self.threads

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def noise(self) -> float:
        """The share by which `best` may be too high.

        The quickest turns tell: by how far apart they lie, and how slow the gauge was beside them.
        """
        quickest = sorted(zip(self.seconds, self.loads, strict=True))[:_QUICKEST_TURNS]
        seconds, loads = zip(*quickest, strict=True)
        return max(LEAST_NOISE, seconds[-1] / seconds[0] - 1, statistics.median(loads) - 1)


@dataclass(frozen=True)
class Run:
    date: str
    machine: dict[str, str]
    software: dict[str, str]
    peak: dict[int, float]  # the flops a second of BLAS, by its threads
    timings: list[Timing]

    @property
    def most_threads(self) -> int:
        return max(self.peak)

    def peak_speed_ups(self) -> dict[int, float]:
        return {threads: rate / self.peak[1] for threads, rate in self.peak.items()}

    def speed_ups(self, of: Timing) -> dict[int, float]:
        """That job's speed against one thread, by its threads."""
        best = {each.threads: each.best for each in self.timings if each.key[:2] == of.key[:2]}
        return {threads: best[1] / best[threads] for threads in sorted(best)}

    def as_json(self) -> Json:
        return {"format": _FORMAT, "version": _VERSION, **asdict(self)}


def read_run(path: Path) -> Run:
    with path.open("rb") as file:
        contents = file.read(_MOST_BYTES)
    try:
        stored = json.loads(contents)
    except (ValueError, RecursionError):
        raise ValueError(f"{path} is not JSON, or is cut short; {_ADVICE}") from None
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise ValueError(f"{path} is not a run of fastelm bench; {_ADVICE}")
    if (version := stored.get("version")) != _VERSION:
        raise ValueError(
            f"{path} has format {version!r:.20}, and this fastelm reads format {_VERSION}; "
            "compare it with the release that wrote it, or run the benchmark again"
        )
    try:
        return _run(stored)
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else f"{error!s:.100}"
        raise ValueError(f"{path} is damaged ({fault}); {_ADVICE}") from None


def _run(stored: Json) -> Run:
    machine, software = (
        {name: str(value) for name, value in stored[part].items()}
        for part in ("machine", "software")
    )
    peak = {int(threads): _positive(rate) for threads, rate in stored["peak"].items()}
    if not min(peak, default=0) == 1 <= max(peak) <= MOST_THREADS:
        raise ValueError(f"its threads do not run from 1 to at most {MOST_THREADS}")
    if not (timings := list(map(_timing, stored["timings"]))):
        raise ValueError("it has no timings")
    return Run(str(stored["date"]), machine, software, peak, timings)


def _timing(stored: Json) -> Timing:
    key = str(stored["job"]), tuple(map(int, stored["shape"])), int(stored["threads"])
    seconds, loads = (list(map(_positive, stored[name])) for name in ("seconds", "loads"))
    if not len(seconds) == len(loads) > 0:
        raise ValueError(f"{key[0]} needs some times, and a load for each")
    speed, floors, flops = (
        None if stored[name] is None else _positive(stored[name])
        for name in ("speed", "floors", "flops")
    )
    peer, difference = str(stored["peer"]), float(stored["difference"])
    return Timing(*key, seconds, loads, peer, difference, speed, floors, flops)


def _positive(value: Any) -> float:
    if type(value) not in (int, float) or not 1 / _LARGEST < value < _LARGEST:
        raise ValueError(f"{value!r} stands where a positive number should")
    return float(value)
