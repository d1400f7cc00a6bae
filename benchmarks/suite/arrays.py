"""The array functions."""

import fastelm
from fastelm._tools.bench.jobs import arrays, plain
from fastelm._tools.bench.jobs.job import KINDS, Job

from .common import THREADS, _OfJob, grid, skip_unless

DTYPES = ["float64", "float32"]


class Activate(_OfJob):
    params = grid(plain.ACTIVATIONS, DTYPES, [1])
    param_names = ("activation", "dtype", "threads")
    calls = 10

    def job(self, activation: str, dtype: str) -> Job:
        return arrays.activate(activation, 1_000_000, dtype)


class Hidden(_OfJob):
    params = grid(DTYPES, THREADS)
    param_names = ("dtype", "threads")

    def job(self, dtype: str) -> Job:
        return arrays.hidden(4000, 500, 2000, dtype)


class HiddenOneRow(_OfJob):
    params = grid([1])
    param_names = ("threads",)
    calls = 1000

    def job(self) -> Job:
        return arrays.hidden(1, 50, 500)


class Pinv(_OfJob):
    params = grid(KINDS, THREADS)
    param_names = ("kind", "threads")

    def job(self, kind: str) -> Job:
        return arrays.pinv(3000, 600, kind)


class Solve(_OfJob):
    params = grid([(500, 3000), (6000, 800)], KINDS, THREADS)
    param_names = ("shape", "kind", "threads")

    def job(self, shape: tuple[int, int], kind: str) -> Job:
        return arrays.solve(*shape, kind)


class Ridge(_OfJob):
    params = grid(DTYPES, THREADS)
    param_names = ("dtype", "threads")

    def job(self, dtype: str) -> Job:
        return arrays.ridge(6000, 800, dtype)


class Evidence(_OfJob):
    params = grid(THREADS)
    param_names = ("threads",)

    def job(self) -> Job:
        skip_unless(hasattr(fastelm, "Evidence"))
        return arrays.evidence(3000, 1000)
