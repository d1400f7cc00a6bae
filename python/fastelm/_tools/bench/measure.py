"""A run: every job is checked against its peer, and then all are timed in turns."""

import datetime
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from scipy.linalg import blas
from threadpoolctl import ThreadpoolController

from fastelm._runtime.blas_threads import Counts, blas_libraries, hold_to_one_thread, set_counts
from fastelm._runtime.progress import progress_bar
from fastelm._runtime.resources import require_memory
from fastelm._tools.bench import plan
from fastelm._tools.bench.jobs.job import Job, features
from fastelm._tools.bench.machine import machine, software
from fastelm._tools.bench.record import Key, Run, Timing
from fastelm._tools.bench.timing import Budget, Timer, gauge

_ROUNDS = 30
_FIRST_ROUND_WEIGHT = 12  # in rounds: it also makes the data, and no timer sits it out
_MOST_RETIMING = 30.0  # seconds
_OURS, _RIVALS = Budget(0.6, 3), Budget(0.25, 2)
_PEAK = Budget(1.2, 3, least_turn=0.08)  # long turns, since one on several threads ends in a pause


def measure(thread_counts: Sequence[int], in_doubt: Callable[[Run], Collection[Key]]) -> Run:
    """`thread_counts` ascend from 1. The jobs that are `in_doubt` at the end get more turns."""
    most = thread_counts[-1]
    require_memory(plan.peak_bytes(most), f"a benchmark for {most} threads", "lower --threads")
    # BLAS's threads would spin through the turn after a check, so only its own turns have them.
    # Some libraries keep their count for each thread, so each worker of the gauge sets it too.
    before: Counts = {library: library.get_num_threads() for library in blas_libraries()}
    hold = partial(hold_to_one_thread, {}, {})
    try:
        hold()
        with ThreadPoolExecutor(most, initializer=hold) as workers:
            bench = _Bench(thread_counts, workers)
            bench.time_all()
            bench.time_again(in_doubt)
            return bench.run()
    finally:
        set_counts(before)


@dataclass
class _Rival:
    """A peer or a floor. Each of its turns follows one of ours, and the two make a ratio."""

    timer: Timer
    ratios: list[float] = field(default_factory=list)


@dataclass
class _Entry:
    """One job on one number of threads."""

    job: Job
    threads: int
    ours: Timer
    peer: _Rival | None
    floor: _Rival | None
    gauges: list[float] = field(default_factory=list)
    difference: float = 0


class _Bench:
    def __init__(self, thread_counts: Sequence[int], workers: Executor) -> None:
        self._thread_counts, self._workers = thread_counts, workers
        self._pools = ThreadpoolController()
        self._entries: dict[Key, _Entry] = {}
        # The gauge's least times. The most threads come first, so that the pool starts them all.
        self._calmest = {threads: gauge(threads, workers) for threads in reversed(thread_counts)}
        self._about = datetime.date.today().isoformat(), machine(), software()
        self._order = plan.peak_order(thread_counts[-1])
        square = features(self._order, self._order).T
        product = partial(blas.dgemm, 1.0, square, square, c=square.copy("F"), overwrite_c=True)
        self._peak = {threads: Timer(product, _PEAK) for threads in thread_counts}

    def time_all(self) -> None:
        *fewer, most = self._thread_counts
        single = list(plan.on_one_thread())
        scaled = list(plan.on_all_threads(most)) if fewer else []
        recipes = dict.fromkeys([*single, *scaled])
        with progress_bar(_FIRST_ROUND_WEIGHT + _ROUNDS, "BLAS", True) as advance:
            for threads, timer in self._peak.items():
                timer.turn_on_pools(threads, self._pools)
            for recipe in recipes:
                job = recipe[0](*recipe[1])
                beside_peer = [1] * (recipe in single) + [most] * (recipe in scaled)
                self._enter(job, self._thread_counts if recipe in scaled else [1], beside_peer)
                advance(_FIRST_ROUND_WEIGHT / len(recipes), f"Checked {job.name}")
            for number in range(1, _ROUNDS + 1):
                self._round(number / _ROUNDS)
                advance(1, "Timing")

    def time_again(self, in_doubt: Callable[[Run], Collection[Key]]) -> None:
        """Until no job is in doubt, or the time is up."""
        deadline, label = time.perf_counter() + _MOST_RETIMING, "Timing again what seems slower"
        with progress_bar(_MOST_RETIMING, label, True) as advance:
            while (keys := in_doubt(self.run())) and (start := time.perf_counter()) < deadline:
                for key in keys:
                    self._our_turn(self._entries[key])
                advance(time.perf_counter() - start, label)

    def run(self) -> Run:
        peak = {n: 2 * self._order**3 / min(timer.seconds) for n, timer in self._peak.items()}
        timings = list(map(self._timing, self._entries.values()))
        return Run(*self._about, peak, timings)

    def _enter(self, job: Job, thread_counts: Sequence[int], beside_peer: list[int]) -> None:
        """Take the first turns, and check our answer on every number of threads."""
        for threads in sorted(thread_counts, key=lambda count: count not in beside_peer):
            has_peer = threads in beside_peer
            has_floor = has_peer and threads == 1
            entry = self._entries[job.name, job.shape, threads] = _Entry(
                job,
                threads,
                Timer(partial(job.ours, threads), _OURS),
                _Rival(Timer(job.peer.call, _RIVALS)) if has_peer else None,
                _Rival(Timer(job.floor, _RIVALS)) if job.floor and has_floor else None,
            )
            answer = self._our_turn(entry)
            if entry.floor:
                self._rivals_turn(entry, entry.floor)
            if entry.peer:
                expected = self._rivals_turn(entry, entry.peer)
            entry.difference = job.check(answer, expected)

    def _round(self, progress: float) -> None:
        for threads, timer in self._peak.items():
            if timer.is_due(progress):
                timer.turn_on_pools(threads, self._pools)
        for entry in self._entries.values():
            rivals = [r for r in (entry.floor, entry.peer) if r and r.timer.is_due(progress)]
            if entry.ours.is_due(progress) or any(r.timer.is_behind(progress) for r in rivals):
                self._our_turn(entry)
                for rival in rivals:
                    self._rivals_turn(entry, rival)

    def _our_turn(self, entry: _Entry) -> object:
        before = gauge(entry.threads, self._workers)
        answer = entry.ours.turn()
        after = gauge(entry.threads, self._workers)
        entry.gauges.append((before + after) / 2)
        self._calmest[entry.threads] = min(self._calmest[entry.threads], before, after)
        return answer

    def _rivals_turn(self, entry: _Entry, rival: _Rival) -> object:
        answer = rival.timer.turn_on_pools(entry.threads, self._pools)
        rival.ratios.append(rival.timer.seconds[-1] / entry.ours.seconds[-1])
        return answer

    def _timing(self, entry: _Entry) -> Timing:
        job, peer, floor = entry.job, entry.peer, entry.floor
        return Timing(
            job.name,
            job.shape,
            entry.threads,
            list(entry.ours.seconds),
            [each / self._calmest[entry.threads] for each in entry.gauges],
            job.peer.name,
            entry.difference,
            statistics.median(peer.ratios) * job.peer.calls_needed if peer else None,
            1 / statistics.median(floor.ratios) if floor else None,
            job.flops or None,
        )
