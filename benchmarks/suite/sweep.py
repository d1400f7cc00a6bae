"""The L-sweep, and one fold of the refit that it replaces."""

import numpy as np
from scipy.linalg.blas import dsyrk
from threadpoolctl import threadpool_limits

import fastelm

from . import rivals
from .axes import LARGEST_WIDTHS, MANY_ROWS, ROWS, THREADS, grid, three_classes


class Sweep:
    params = grid(ROWS, LARGEST_WIDTHS, THREADS)
    param_names = ("rows", "largest_width", "threads")

    def setup(self, rows: int, width: int, threads: int) -> None:
        self.X, self.y = three_classes(rows)
        self.sweep = fastelm.sweep  # loads its modules outside the timing

    def time_sweep(self, rows: int, width: int, threads: int) -> None:
        sizes = range(100, width + 1, 100)
        self.sweep(self.X, self.y, "mish", sizes, random_state=0, n_threads=threads)

    def peakmem_sweep(self, rows: int, width: int, threads: int) -> None:
        self.time_sweep(rows, width, threads)

    def time_numpy_widest_fit_of_one_fold(self, rows: int, width: int, threads: int) -> None:
        test = np.arange(rows) % 10 == 0
        with threadpool_limits(threads):
            rivals.fit_numpy(self.X[~test], self.y[~test], width, "mish", rivals.by_pinv)(
                self.X[test]
            )


class StreamedSweep:
    """Under the sigmoid, four features make H so ill-conditioned that it has to be whitened."""

    params = grid(MANY_ROWS, ["well", "ill"], THREADS)
    param_names = ("rows", "conditioned", "threads")
    timeout = 300

    def setup(self, rows: int, conditioned: str, threads: int) -> None:
        X, self.y = three_classes(rows)
        self.X, self.activation = (X, "mish") if conditioned == "well" else (X[:, :4], "sigmoid")
        self.sweep = fastelm.sweep

    def time_sweep(self, rows: int, conditioned: str, threads: int) -> None:
        sizes = range(100, 1001, 100)
        self.sweep(self.X, self.y, self.activation, sizes, random_state=0, n_threads=threads)

    def peakmem_sweep(self, rows: int, conditioned: str, threads: int) -> None:
        self.time_sweep(rows, conditioned, threads)


class Syrk:
    """BLAS forming H'H once for StreamedSweep's shapes."""

    params = grid(MANY_ROWS, THREADS)
    param_names = ("rows", "threads")

    def setup(self, rows: int, threads: int) -> None:
        threadpool_limits(threads)
        self.H = np.random.default_rng(0).random((rows, 1000))

    def time_syrk(self, *_: object) -> None:
        dsyrk(1.0, self.H.T)


class Scoring:
    params = grid([2000, 20_000], ["accuracy", "f1", "roc_auc"])
    param_names = ("rows", "scoring")

    def setup(self, rows: int, scoring: str) -> None:
        self.X, self.y = three_classes(rows)
        self.sweep = fastelm.sweep

    def time_sweep(self, rows: int, scoring: str) -> None:
        self.sweep(self.X, self.y == 1, "mish", range(10, 501, 10), scoring=scoring, random_state=0)
