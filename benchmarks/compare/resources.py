"""How the work uses cores and memory."""

import multiprocessing
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import fastelm
from benchmarks.compare.timing import best_of, seconds
from benchmarks.suite.axes import three_classes
from fastelm import _core
from fastelm._tools.report.tables import TextTable

SPAWN = multiprocessing.get_context("spawn")


def spin() -> None:
    while True:
        pass


def cores(out: Path) -> Iterator[TextTable]:
    jobs = {
        "breast_cancer, 36 activations": ("breast_cancer", "all"),
        "dna, mish": ("dna", "mish"),
        "musk, mish": ("musk", "mish"),
    }
    rows = []
    for label, (name, activation) in jobs.items():
        run = partial(fastelm.sweep, *fastelm.load_dataset(name), activation, random_state=0)
        one, two = best_of({str(n): partial(run, n_threads=n) for n in (1, 2)}, rounds=2).values()
        rival = SPAWN.Process(target=spin, daemon=True)
        rival.start()
        try:
            crowded = seconds(partial(run, n_threads=2))
        finally:
            rival.kill()
        rows.append([label, f"{one:.1f} s", f"{one / two:.2f}x", f"{one / crowded:.2f}x"])
    yield TextTable(["sweep", "one thread", "two", "two, beside a busy process"], rows)


def serial_fractions(out: Path) -> Iterator[TextTable]:
    """The critical path's share of the work, which Amdahl's law turns into a least speed-up.

    While it is profiled, a job that has been planned for 64 threads runs on one.
    """
    jobs = {}
    for name, activation in (("dna", "mish"), ("musk", "mish"), ("dry_bean", "sigmoid")):
        data = fastelm.load_dataset(name)
        run = partial(fastelm.sweep, *data, activation, random_state=0, n_threads=64)
        jobs[f"sweep of {name}, {activation}"] = run
    model = fastelm.ELMClassifier(1000, "sigmoid", alpha=1e-3, n_threads=64)
    X, y = three_classes(1_000_000)
    jobs["fit, 1,000,000 x 50, L = 1000"] = partial(model.fit, X, y)
    jobs["predict, the same"] = partial(model.predict, X)
    rows = []
    for label, job in jobs.items():
        _core.start_profile()
        work = seconds(job)
        serial = 1 - _core.stop_profile() / work
        gains = (f"{1 / (serial + (1 - serial) / n):.0f}x" for n in (16, 64))
        rows.append([label, f"{work:.1f} s", f"{serial:.1%}", *gains])
    yield TextTable(["job", "one thread", "serial fraction", "implies at 16 cores", "at 64"], rows)


def peak_bytes() -> int:
    """This process's own peak, on Linux. `getrusage` would also count that of its parent."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def reset_peak() -> int:
    """Lower the peak to the memory that is in use now, and return that."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()


def sweep_peak() -> list[str]:
    warnings.simplefilter("ignore")  # of repeated rows
    X, y = fastelm.load_dataset("dry_bean")
    elapsed = seconds(partial(fastelm.sweep, X, y, "sigmoid", random_state=0))
    return [f"{elapsed:.1f} s", f"{peak_bytes() / (8 * len(X) * 5000):.2f} H, the whole process"]


def model_peak(n_rows: int) -> list[str]:
    X, y = three_classes(n_rows)
    model = fastelm.ELMClassifier(1000, "sigmoid", alpha=1e-3)
    before = reset_peak()
    elapsed = seconds(lambda: model.fit(X, y).predict(X))
    return [f"{elapsed:.1f} s", f"{(peak_bytes() - before) / 1e6:.0f} MB beyond X"]


def in_new_process(job: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(job, *arguments).result()


def memory(out: Path) -> Iterator[TextTable]:
    rows = [["sweep of dry_bean, sigmoid", *in_new_process(sweep_peak)]]
    for n_rows in (100_000, 1_000_000):
        rows.append(
            [f"fit and predict, {n_rows:,} x 50, L = 1000", *in_new_process(model_peak, n_rows)]
        )
    yield TextTable(["job", "time", "peak memory"], rows)
