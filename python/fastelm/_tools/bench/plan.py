"""The jobs that `fastelm bench` runs, and their sizes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fastelm._tools.bench.jobs import arrays, models, plain, sweeps
from fastelm._tools.bench.jobs.job import KINDS, WELL, Job

Recipe = tuple[Callable[..., Job], tuple[Any, ...]]  # a job's function and its arguments

_PEAK_ORDER = 1000
_PLAIN_BYTES, _GROWING_BYTES = 900_000_000, 150_000_000
# The jobs at their plain sizes keep this many threads busy. For more, the work grows in proportion.
_THREADS_AT_PLAIN_SIZE = 4


def on_one_thread() -> Iterator[Recipe]:
    """These have the same sizes on every machine."""
    yield sweeps.sweep, (400, 5000, WELL)
    for shape in (1000, 500), (5000, 1000), (16_000, 300):
        yield from ((sweeps.sweep, (*shape, kind)) for kind in KINDS)
        yield sweeps.sweep, (*shape, WELL, sweeps.PENALTIES)
    yield sweeps.cv_path, (2000, 500, WELL)
    yield from ((arrays.activate, (name, 2_000_000)) for name in plain.ACTIVATIONS)
    yield arrays.hidden, (2000, 500, 1000)
    yield arrays.hidden, (2000, 500, 1000, "float32")
    yield arrays.hidden, (1, 50, 500)
    yield from ((arrays.pinv, (2500, 500, kind)) for kind in KINDS)
    yield arrays.solve, (4000, 800, WELL)
    yield from ((arrays.solve, (2500, 500, kind)) for kind in ("smooth", "kinked"))
    yield arrays.ridge, (4000, 800)
    yield arrays.ridge, (4000, 800, "float32")
    yield arrays.evidence, (2000, 700)
    yield models.readout, (2000, 400)
    yield models.fit, (10_000, 500)
    yield models.predict, (20_000, 1000)
    yield models.predict, (1, 500)
    yield models.row_by_row, (64, 500)
    yield models.kernel_elm, (1000,)
    yield models.auto_elm, (2000, 10)


def on_all_threads(most_threads: int) -> Iterator[Recipe]:
    """Rows and width grow together, so that the memory grows less than the work."""
    grown = partial(_grown, most_threads)
    yield sweeps.sweep, (grown(5000, 1 / 2), grown(1000, 1 / 4), WELL)
    yield arrays.activate, ("mish", grown(2_000_000, 1))
    yield arrays.hidden, (grown(2000, 1 / 4), grown(500, 1 / 2), grown(1000, 1 / 4))
    yield arrays.pinv, (grown(2500, 1 / 3), grown(500, 1 / 3), WELL)
    yield arrays.solve, (grown(4000, 1 / 2), grown(800, 1 / 4), WELL)
    yield models.fit, (grown(10_000, 1 / 3), grown(500, 1 / 3))
    yield models.predict, (grown(20_000, 1), 1000)
    yield models.auto_elm, (grown(2000, 1), 10)


def peak_order(most_threads: int) -> int:
    """The order of the square matrices whose product shows the peak of BLAS."""
    return _grown(most_threads, _PEAK_ORDER, 1 / 3)


def peak_bytes(most_threads: int) -> int:
    """About the memory of a run, which keeps the data of all its jobs."""
    return _PLAIN_BYTES + _grown(most_threads, _GROWING_BYTES, 1)


def doubling_up_to(most_threads: int) -> list[int]:
    return sorted({2**power for power in range(most_threads.bit_length())} | {most_threads})


def _grown(most_threads: int, size: int, power: float) -> int:
    """One dimension's part of the growth, to two digits."""
    growth = max(most_threads / _THREADS_AT_PLAIN_SIZE, 1)
    return int(float(f"{size * growth**power:.1e}"))
