"""A run and a comparison, as tables and sentences."""

import statistics

from fastelm._runtime.text import terminal_text
from fastelm._tools.bench.comparison import Comparison
from fastelm._tools.bench.record import LEAST_NOISE, Run, Timing
from fastelm._tools.report.tables import TextTable

_ONE_THREAD = """\
On one thread, with every answer checked against the peer's.
  speed    the peer's time over ours; a loop's is scaled up from a sample, which is also the check
  of peak  our flops a second over those of BLAS's dgemm
  floor    our time over that of making H, H'H and each fold's Cholesky factor; lower is better
"""
_MORE_THREADS = """\
On more threads. Under each count is the efficiency: the speed-up, divided by the count.
The peers are the same, and may use as many threads.
"""


def describe(run: Run, comparison: Comparison | None) -> str:
    parts = [_ONE_THREAD, str(against_peers(run))]
    if run.most_threads > 1:
        parts += [_MORE_THREADS, str(against_threads(run))]
    if comparison:
        parts.append(_compared(comparison))
    return "\n".join([*parts, f"To paste into a report:\n\n{summary(run)}"])


def against_peers(run: Run) -> TextTable:
    rows = []
    for timing in run.timings:
        if timing.threads == 1 and timing.speed:
            floors = f"{timing.floors:.2f}x" if timing.floors else ""
            cells = _speed(timing), _share(timing, run), floors, _duration(timing.best)
            rows.append([timing.job, _shape(timing), timing.peer, *cells])
    header = ["job", "shape", "peer", "speed", "of peak", "floor", "time"]
    return TextTable(header, rows, n_labels=3)


def against_threads(run: Run) -> TextTable:
    counts, most = sorted(run.peak)[1:], run.most_threads

    def scaling(gains: dict[int, float]) -> list[str]:
        return [*(f"{gains[n] / n:.0%}" for n in counts), f"{gains[most]:.2f}x"]

    rows = [["BLAS's dgemm", "", *scaling(run.peak_speed_ups()), "", "", ""]]
    for timing in run.timings:
        if timing.threads == most:
            last = _speed(timing), _share(timing, run), _duration(timing.best)
            rows.append([timing.job, _shape(timing), *scaling(run.speed_ups(timing)), *last])
    header = [
        "job",
        "shape",
        *(f"{n} threads" for n in counts),
        f"on {most}: speed-up",
        "speed",
        "of peak",
        "time",
    ]
    return TextTable(header, rows, n_labels=2)


def summary(run: Run) -> str:
    """What a report of a speed should say, whatever else it says."""
    facts = {"date": run.date} | run.machine | run.software
    facts["dgemm"] = ", ".join(f"{rate / 1e9:,.0f} GFlop/s on {n}" for n, rate in run.peak.items())
    load = statistics.median(load for timing in run.timings for load in timing.loads)
    facts["noise"] = f"fixed work typically took {load - 1:.0%} longer than at best"
    if run.most_threads > 1:
        first = next(timing for timing in run.timings if timing.threads > 1)
        gains = (f"{gain:.2f}x on {n}" for n, gain in run.speed_ups(first).items() if n > 1)
        facts["threads"] = f"{first.job}, {_shape(first)}: {', '.join(gains)}"
    return "\n".join(f"{name:17}{terminal_text(value)}" for name, value in facts.items())


def _compared(comparison: Comparison) -> str:
    rows = [
        [
            *(each.new.job, _shape(each.new), each.new.threads),
            *(_duration(each.old.best), _duration(each.new.best)),
            *(f"{each.ratio - 1:+.0%}", f"{each.noise:.0%}", each.verdict),
        ]
        for each in comparison.changes
    ]
    header = ["job", "shape", "threads", "then", "now", "change", "noise", "verdict"]
    counts = {each: len(comparison.with_verdict(each)) for each in ("slower", "faster", "unclear")}
    lines = [
        "Of {} timings, {slower} are slower and {faster} faster by more than the noise. For "
        "{unclear} the machine was too busy to tell.".format(len(rows), **counts)
    ]
    if unmatched := len(comparison.old.timings) + len(comparison.new.timings) - 2 * len(rows):
        lines.append(f"{unmatched} more are in only one of the runs.")
    if (fall := 1 - comparison.new.peak[1] / comparison.old.peak[1]) > LEAST_NOISE:
        lines.append(f"BLAS's own peak fell by {fall:.0%}, so the machine may be the cause.")
    if differences := [*comparison.differences("machine")]:
        lines.append(
            f"The machines differ, so fastelm may not be the cause: {'; '.join(differences)}."
        )
    if differences := [*comparison.differences("software")]:
        lines.append(f"The software differs: {'; '.join(differences)}.")
    title = terminal_text(f"Against the run of {comparison.old.date}.")
    table = str(TextTable(header, rows, n_labels=2))
    return "\n".join([title, "", table, *map(terminal_text, lines), ""])


def _shape(timing: Timing) -> str:
    return " x ".join(f"{size:,}" for size in timing.shape)


def _duration(seconds: float) -> str:
    for unit, size in ("µs", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{_three_digits(seconds / size)} {unit}"
    return f"{_three_digits(seconds)} s"


def _speed(timing: Timing) -> str:
    return f"{_three_digits(timing.speed)}x" if timing.speed else ""


def _share(timing: Timing, run: Run) -> str:
    return f"{timing.flops / timing.best / run.peak[timing.threads]:.0%}" if timing.flops else ""


def _three_digits(value: float) -> str:
    return f"{value:,.{(value < 99.95) + (value < 9.995)}f}"
