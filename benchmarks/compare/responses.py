"""How soon work stops for Ctrl-C, and how soon impossible work is refused."""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import fastelm
from benchmarks.compare.timing import Call, seconds
from benchmarks.suite.axes import three_classes
from fastelm._tools.report.tables import TextTable


def longest_wait(job: Call) -> float:
    """The longest time for which the job let no signal handler run: Ctrl-C at the worst moment."""
    moments = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: moments.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*moments, time.perf_counter()]).max()


def time_to_stop(job: Call, after: float) -> float:
    """For a job on worker threads, whose main thread always hears a signal at once."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    signal.setitimer(signal.ITIMER_REAL, after)
    with suppress(KeyboardInterrupt):
        job()
        raise RuntimeError("the job ended before the interruption; lengthen it")
    return time.perf_counter() - start - after


def interruptions(out: Path) -> Iterator[TextTable]:
    X, y = three_classes(2_000_000)
    H = fastelm.hidden(X[:14_000, :16], *fastelm.random_layer(16, 5000, 0), "relu")
    path = partial(fastelm.cv_path, H, y[:14_000], range(500, 5001, 500))
    crowded = fastelm.hidden(X[:6000, :6], *fastelm.random_layer(6, 5000, 0), "sigmoid")
    jobs = {
        "pinv, 14,000 x 5,000": partial(fastelm.pinv, H),
        "pinv, 6,000 x 5,000, crowded at the cutoff": partial(fastelm.pinv, crowded),
        "solve, the same, 20 penalties": partial(
            fastelm.solve, crowded, y[:6000], [0, *np.logspace(-4, 5, 19)]
        ),
        "fit, 2,000,000 rows, L = 500": partial(fastelm.ELMClassifier().fit, X, y),
        "fit, 6,000 rows, L = 20,000": partial(
            fastelm.ELMClassifier(20_000).fit, X[:6000], y[:6000]
        ),
        "cv_path, 14,000 x 5,000, two folds": partial(path, np.arange(14_000) % 2),
    }
    waits = {label: longest_wait(job) for label, job in jobs.items()}
    study = partial(fastelm.sweep, X[:14_000], y[:14_000], "all", random_state=0)
    waits["sweep, 14,000 rows, at five moments"] = max(
        time_to_stop(study, after) for after in (0.5, 2, 5, 11, 17)
    )
    yield TextTable(["job", "longest wait"], [[label, f"{t:.2f} s"] for label, t in waits.items()])


def refusals(out: Path) -> Iterator[TextTable]:
    X, y = three_classes(1000)
    jobs = {
        "fit with a billion neurons": partial(fastelm.ELMClassifier(10**9).fit, X, y),
        "sweep with a billion neurons": partial(fastelm.sweep, X, y, n_hidden=10**9),
        "sweep of a billion widths": partial(fastelm.sweep, X, y, n_hidden=range(1, 10**9)),
        "pinv of 30,000 x 30,000": partial(fastelm.pinv, np.broadcast_to(1.0, (30_000, 30_000))),
    }

    def refuse(job: Call) -> None:
        with suppress(MemoryError):
            job()
            raise RuntimeError("the job was not refused")

    rows = [[label, f"{1e3 * seconds(partial(refuse, job)):.0f} ms"] for label, job in jobs.items()]
    yield TextTable(["job", "refused in"], rows)
