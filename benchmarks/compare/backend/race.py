"""Times a call of ours beside its peer, on one thread and on two.

To hold both sides to AVX2, set FASTELM_ISA=avx2, OPENBLAS_CORETYPE=Haswell and
NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR".
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.compare.timing import SPINNING, Call, best_of
from fastelm._tools.report.tables import TextTable

THREADS = 1, 2


class Race(NamedTuple):
    name: str
    ours: Callable[..., object]  # takes `n_threads`
    peer: Call

    def seconds(self, threads: int) -> tuple[float, float]:
        """Ours and the peer's."""
        with threadpool_limits(threads):
            calls = {"ours": partial(self.ours, n_threads=threads), "peer": self.peer}
            times = best_of(calls, budget=2, rounds=2, pause=SPINNING if threads > 1 else 0)
        return times["ours"], times["peer"]


def results(races: Callable[[], Iterable[Race]], out: Path) -> Iterator[TextTable]:
    rows = []
    for race in races():
        times = [race.seconds(threads) for threads in THREADS]
        cells = (f"{peer / ours:.2f} ({ours:.3g} s)" for ours, peer in times)
        rows.append([race.name, *cells])
    yield TextTable(["call", *(f"speed (our time), threads: {n}" for n in THREADS)], rows)
