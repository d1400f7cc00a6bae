"""Draw the figures of docs/performance.md and print its tables, from performance.json beside it."""

from pathlib import Path

from matplotlib.figure import Figure

from fastelm._sweep.figures.style import COLOURS, GREY, INK, new_figure
from fastelm._tools.bench import text
from fastelm._tools.bench.record import Run, read_run

HERE = Path(__file__).parent


def against_floor(run: Run) -> Figure:
    sweeps = [timing for timing in run.timings if timing.floors]
    shapes = list(dict.fromkeys(timing.shape for timing in sweeps))
    kinds = list(dict.fromkeys(timing.job for timing in sweeps))
    figure = new_figure(3.2, 8)
    ax, step = figure.subplots(), 0.8 / len(kinds)
    for place, (kind, colour) in enumerate(zip(kinds, COLOURS, strict=False)):
        own = [timing for timing in sweeps if timing.job == kind]
        at = [shapes.index(each.shape) + step * (place + 0.5) - 0.4 for each in own]
        label = kind.removeprefix("sweep, ")
        ax.bar(at, [each.floors for each in own], 0.9 * step, color=colour, label=label)
    ax.axhline(1, color=INK, linestyle="--", linewidth=1, label="the floor")
    ax.set_xticks(range(len(shapes)), ["{:,} rows, {:,} neurons".format(*each) for each in shapes])
    ax.set_ylabel("time over the floor's")
    figure.legend(loc="outside upper center", ncols=len(kinds) + 1, frameon=False)
    return figure


def against_threads(run: Run) -> Figure:
    curves = {"BLAS's dgemm": run.peak_speed_ups()} | {
        timing.job.partition(",")[0]: run.speed_ups(timing)
        for timing in run.timings
        if timing.threads == run.most_threads
    }
    figure, counts = new_figure(3.4, 8), sorted(run.peak)
    axes = figure.subplots(2, -(-len(curves) // 2), sharex=True, sharey=True).ravel()
    for ax, (name, gains) in zip(axes, curves.items(), strict=False):
        ax.plot(counts, counts, color=GREY, linestyle="--")
        ax.plot(list(gains), list(gains.values()), "o-", color=COLOURS[0])
        ax.set_title(f"{name}, {gains[run.most_threads]:.2f}x", fontsize=10)
        ax.set_xticks(counts)
        ax.tick_params(labelbottom=True)
    for ax in axes[len(curves) :]:
        ax.remove()
    figure.supxlabel("threads; the dashed line is perfect scaling", fontsize=10)
    figure.supylabel("speed against one thread", fontsize=10)
    return figure


if __name__ == "__main__":
    run = read_run(HERE / "performance.json")
    against_floor(run).savefig(HERE / "floor.png", dpi=110)
    against_threads(run).savefig(HERE / "threads.png", dpi=110)
    tables = text.against_peers(run), text.against_threads(run)
    print(*(table.markdown() for table in tables), text.summary(run), sep="\n")
