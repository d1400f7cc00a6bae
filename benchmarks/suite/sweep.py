"""The L-sweep. A shape is the rows and the largest width."""

import inspect

import fastelm
from fastelm._tools.bench.jobs import sweeps
from fastelm._tools.bench.jobs.job import KINDS, SEED, WELL, Job, classes, features

from .common import THREADS, _OfJob, grid, once, skip_unless

Shape = tuple[int, int]
OPTIONS = {
    "plain": {},
    "8 penalties": {"alpha": sweeps.PENALTIES},
    "one rate": {"dropout": 0.1},
    "four rates": {"dropout": [0.01, 0.03, 0.1, 0.3]},
    "training scores": {"return_train_score": True},
    "f1_macro": {"scoring": "f1_macro"},
}


class Sweep(_OfJob):
    params = grid(
        [(1000, 500), (500, 5000), (2000, 2000), (5000, 1000), (50_000, 300)], KINDS, THREADS
    )
    param_names = ("shape", "kind", "threads")

    def job(self, shape: Shape, kind: str) -> Job:
        return sweeps.sweep(*shape, kind)


class Path(_OfJob):
    params = grid([(500, 3000), (5000, 1000)], KINDS, THREADS[-1:])
    param_names = ("shape", "kind", "threads")

    def job(self, shape: Shape, kind: str) -> Job:
        return sweeps.cv_path(*shape, kind)


class ManyRows(_OfJob):
    params = grid([(20_000, 1000), (100_000, 1000), (500_000, 1000)], THREADS[-1:])
    param_names = ("shape", "threads")
    repeat, warmup_time = (1, 5, 3.0), 0

    def job(self, shape: Shape) -> Job:
        return sweeps.sweep(*shape, WELL)

    def peakmem_it(self, shape: Shape, threads: int) -> None:
        self.ours(threads)


class Options:
    """What each option adds to a sweep, on all threads."""

    params = grid([(10_000, 500), (3000, 1000), (500, 2000)], OPTIONS)
    param_names = ("shape", "option")

    def setup(self, shape: Shape, option: str) -> None:
        skip_unless(OPTIONS[option].keys() <= inspect.signature(fastelm.sweep).parameters.keys())
        self.X = once(features, shape[0], 50)
        self.y = classes(self.X)

    def time_it(self, shape: Shape, option: str) -> None:
        widths = sweeps.widths_up_to(shape[1])
        fastelm.sweep(self.X, self.y, "mish", widths, random_state=SEED, **OPTIONS[option])
