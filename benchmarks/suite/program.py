"""What a program waits for besides arithmetic: imports, files, and Ctrl-C."""

import runpy
import signal
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import fastelm
from fastelm._tools.bench.jobs import arrays, models, sweeps
from fastelm._tools.bench.jobs.job import SEED, WELL, classes, features

from .common import THREADS, grid


def command(*arguments: str) -> None:
    sys.argv = ["fastelm", *arguments]
    try:
        runpy.run_module("fastelm", run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"fastelm {' '.join(arguments)} failed") from None


class Import:
    """Names load on first use, so each has a time of its own. Every sample is a new process."""

    params = grid(["__version__", "solve", "ELMClassifier", "sweep"])
    param_names = ("name",)
    repeat = 3

    def timeraw_it(self, name: str) -> str:
        return f"import fastelm; fastelm.{name}"


class Load:
    params = grid(["ELMClassifier", "AutoELMClassifier"])
    param_names = ("estimator",)

    def setup_cache(self) -> None:
        X = features(2000, 20)
        for estimator in self.params[0]:
            model = getattr(fastelm, estimator)(random_state=SEED).fit(X, classes(X))
            fastelm.save(model, f"{estimator}.elm")

    def time_it(self, estimator: str) -> None:
        fastelm.load(f"{estimator}.elm")

    def timeraw_in_a_new_process(self, estimator: str) -> str:
        return f"import fastelm; fastelm.load('{estimator}.elm')"


class PredictFile:
    """`fastelm predict` on 50 columns of numbers, with a model of 100 neurons."""

    params = grid([100_000, 500_000], ["csv", "parquet"])
    param_names = ("rows", "format")
    repeat = (1, 3, 3.0)

    def setup_cache(self) -> None:
        X = features(max(self.params[0]), 50).round(6)
        table = pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": classes(X)})
        for n_rows in 1000, *self.params[0]:
            pyarrow.csv.write_csv(table[:n_rows], f"{n_rows}.csv")
            pyarrow.parquet.write_table(table[:n_rows], f"{n_rows}.parquet")
        command("fit", "1000.csv", "--activation", "relu", "--sizes", "100", "--out", "model.elm")

    def time_it(self, n_rows: int, suffix: str) -> None:
        command("predict", "model.elm", f"{n_rows}.{suffix}", "--out", "predictions.csv")

    def peakmem_it(self, n_rows: int, suffix: str) -> None:
        self.time_it(n_rows, suffix)


class Interruption:
    """The longest that Ctrl-C would have to wait, from a timer signal every 20 ms."""

    JOBS = {  # noqa: RUF012
        "fit": lambda: models.fit(200_000, 1000),
        "pinv": lambda: arrays.pinv(5000, 2000, "smooth"),
        "cv_path": lambda: sweeps.cv_path(4000, 3000, WELL),
    }
    params = grid(JOBS)
    param_names = ("job",)
    unit = "seconds"

    def setup(self, job: str) -> None:
        self.ours = self.JOBS[job]().ours

    def track_longest_wait(self, job: str) -> float:
        moments = [time.perf_counter()]
        signal.signal(signal.SIGALRM, lambda *_: moments.append(time.perf_counter()))
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            self.ours(THREADS[-1])
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return float(np.diff([*moments, time.perf_counter()]).max())
