"""The L-sweep, and one fold of the refit that it replaces."""

import numpy as np
from threadpoolctl import threadpool_limits

import fastelm

from . import rivals
from .axes import LARGEST_WIDTHS, ROWS, THREADS, three_classes


class Sweep:
    params = (ROWS, LARGEST_WIDTHS, THREADS)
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
