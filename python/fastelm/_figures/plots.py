"""Figures of sweeps and studies. Names are drawn as they are, never read as mathtext."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastelm._runtime.text import terminal_text
from fastelm._selection.statistics import Floats, RankTest, curves, settle

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY, INK = "#b4b8bd", "#30343a"
PAGE_WIDTH = 10.5  # inches


class Swept(Protocol):
    """What a figure reads of a sweep's result."""

    @property
    def activations(self) -> tuple[str, ...]: ...
    @property
    def n_hidden(self) -> np.ndarray: ...
    @property
    def scores(self) -> np.ndarray: ...
    @property
    def scoring(self) -> str: ...
    @property
    def n_train(self) -> float: ...


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    """A figure that pyplot does not track, so it needs no display and no closing."""
    return Figure(figsize=(width, height), layout="constrained")


def short_name(name: Any, limit: int = 24) -> str:
    """One printable line of at most `limit` characters; the middle of a long name goes."""
    text, half = terminal_text(str(name)), (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[-half:]}"


def _ranked_curves(result: Swept) -> tuple[list[str], Floats, Floats]:
    """Names, means and deviations (activation, size) of the activations that ran, best first."""
    mean, std = curves(result.scores)
    peak = np.where(np.isfinite(mean), mean, -np.inf)
    order = np.lexsort((peak.argmax(axis=1), -settle(peak.max(axis=1))))
    order = order[np.isfinite(mean[order]).any(axis=1)]
    return [result.activations[row] for row in order], mean[order], std[order]


def _score_limits(mean: Floats, std: Floats) -> tuple[float, float]:
    """A vertical range that holds every mean, but for a plunge that would flatten the rest.

    R² and negated errors fall by orders of magnitude where the width nears the number of rows.
    """
    finite = np.isfinite(mean)
    low, high = mean[finite].min(), mean[finite].max()
    if low < 0:
        usual_peak = np.median(np.where(finite, mean, -np.inf).max(axis=1))
        low = max(low, min(usual_peak, 0.0) - 2 * max(abs(usual_peak), abs(high)))
    at_peak = np.nan_to_num(std[mean == high].min())
    margin = max(0.05 * (high - low), 1.2 * at_peak) or 0.05 * abs(high) or 0.05
    return low - margin, high + margin


def _width_limits(result: Swept) -> tuple[float, float]:
    """A horizontal range that holds the grid, and the number of training rows if that is near."""
    low, high = float(result.n_hidden[0]), float(result.n_hidden[-1])
    if low / 2 <= result.n_train <= 1.5 * high:
        low, high = min(low, result.n_train), max(high, result.n_train)
    margin = 0.03 * (high - low) or 1.0
    return low - margin, high + margin


def _rows_label(result: Swept) -> str:
    low, high = _width_limits(result)
    return f"{result.n_train:,.0f} training rows" + (
        "" if low <= result.n_train <= high else " (off the axis)"
    )


def plot_sweep(result: Swept, ax: Axes | None = None) -> Axes:
    """Mean score against width: the six best in colour, ± one deviation, and the rest in grey."""
    names, mean, std = _ranked_curves(result)
    if not names:
        raise ValueError("There is nothing to plot: no activation has a score. See `failures`.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]

    sizes, n_coloured = result.n_hidden, len(COLOURS)
    marker = "o" if len(sizes) <= 12 else ""
    lines = []
    for rank, (name, centre, spread) in enumerate(zip(names, mean, std, strict=True)):
        style: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "zorder": 1}
        if rank < n_coloured:
            style = {"color": COLOURS[rank], "linewidth": 1.5, "zorder": 3 - rank / 10}
            ax.fill_between(
                sizes, centre - spread, centre + spread, color=COLOURS[rank], alpha=0.09, lw=0
            )
            if len(sizes) == 1:
                ax.vlines(sizes, centre - spread, centre + spread, color=COLOURS[rank], lw=0.6)
        lines += ax.plot(sizes, centre, label=name, marker=marker, markersize=3, **style)

    handles, labels = lines[: n_coloured + 1], names[: n_coloured + 1]
    if len(names) > n_coloured + 1:
        labels[-1] = f"{len(names) - n_coloured} others"
    rows = ax.axvline(result.n_train, color=INK, ls="--", lw=0.9, label=_rows_label(result))
    legend = ax.legend(
        [*handles, rows],
        [*labels, _rows_label(result)],
        loc="best",
        ncols=2 if len(handles) > 3 else 1,
        fontsize="small",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set(xlabel="hidden neurons, L", xlim=_width_limits(result), ylim=_score_limits(mean, std))
    ax.set_ylabel(short_name(result.scoring, 40), parse_math=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _ticks(low: float, high: float, integer: bool = False) -> list[float]:
    values = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=integer).tick_values(low, high)
    return [value for value in values if low <= value <= high]


def sweep_panels(result: Swept) -> Figure:
    """A small panel per activation, best first and on common scales, the leader behind each.

    The panels are cells of one Axes measured in inches: 36 Axes take ten times as long to draw.
    """
    names, mean, std = _ranked_curves(result)
    columns = min(6, len(names))
    left, bottom, gap, title, height = 0.65, 0.45, 0.1, 0.24, 1.0
    width = (PAGE_WIDTH - left) / columns - gap
    depth = -(-len(names) // columns) * (height + title)
    figure = Figure(figsize=(PAGE_WIDTH, depth + bottom))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(-left, PAGE_WIDTH - left), ylim=(-depth - bottom, 0))
    ax.set_axis_off()
    x_limits, y_limits = _width_limits(result), _score_limits(mean, std)
    x_ticks, y_ticks = _ticks(*x_limits, integer=True), _ticks(*y_limits)

    def place(panel: int, sizes: Any, scores: Any) -> Floats:
        row, column = divmod(panel, columns)
        x = np.interp(sizes, x_limits, (0, width)) + column * (width + gap)
        y = np.interp(scores, y_limits, (0, height)) - (row + 1) * (height + title)
        return np.column_stack(np.broadcast_arrays(x, y))

    def write(point: Any, text: str, **style: Any) -> None:
        ax.text(point[0], point[1], text, **{"size": 7.5, "parse_math": False, **style})

    sizes, panels = result.n_hidden, range(len(names))
    around = np.concatenate([sizes, sizes[::-1]])
    frames = [place(p, np.repeat(x_limits, 2), [*y_limits, *y_limits[::-1]]) for p in panels]
    bands = [place(p, around, [*(mean[p] - std[p]), *(mean[p] + std[p])[::-1]]) for p in panels]
    bands = [band[np.isfinite(band[:, 1])] for band in bands]
    ax.add_collection(PolyCollection(frames, facecolors="#f3f4f6"))
    ax.add_collection(PolyCollection(bands, color=COLOURS[0], alpha=0.22, lw=0.5))
    layers: list[tuple[list[Floats], dict[str, Any]]] = [
        ([place(p, x_limits, y) for p in panels for y in y_ticks], {"color": "w", "zorder": 1}),
        ([place(p, sizes, mean[0]) for p in panels[1:]], {"color": COLOURS[1]}),
        ([place(p, sizes, mean[p]) for p in panels], {"color": COLOURS[0], "lw": 1.2}),
    ]
    if x_limits[0] <= result.n_train <= x_limits[1]:
        rows = [place(p, result.n_train, y_limits) for p in panels]
        layers.append((rows, {"color": INK, "linestyle": "--"}))
    for segments, style in layers:
        ax.add_collection(LineCollection(segments, **{"lw": 0.6, **style}))
    peaks = np.vstack([place(p, sizes[np.nanargmax(mean[p])], np.nanmax(mean[p])) for p in panels])
    ax.scatter(peaks[:, 0], peaks[:, 1], s=10, color=INK, linewidths=0, zorder=3)

    for panel, name in enumerate(names):
        write(frames[panel][1] + (0, 0.04), short_name(name), size=9)
        for y in y_ticks if panel % columns == 0 else ():
            point = place(panel, x_limits[0], y)[0] - (0.04, 0)
            write(point, f"{y:.4g}", ha="right", va="center")
        for x in x_ticks if panel + columns >= len(names) else ():
            write(place(panel, x, y_limits[0])[0] - (0, 0.04), f"{x:.0f}", ha="center", va="top")
    across = f"hidden neurons, L; dashed: {_rows_label(result)}"
    write(((PAGE_WIDTH - left) / 2, 0.08 - depth - bottom), across, ha="center", size=9)
    upward = short_name(result.scoring, 40)
    write(
        (0.14 - left, -depth / 2), upward, rotation=90, rotation_mode="anchor", ha="center", size=9
    )
    return figure


def heat_map(shades: pd.DataFrame, labels: pd.DataFrame, meaning: str) -> Figure:
    """Activations by datasets. `shades` are 0 at best and grow worse; `labels` are printed."""
    n_rows, n_columns = shades.shape
    figure = new_figure(0.22 * n_rows + 1.6, 3.2 + 0.73 * n_columns)
    ax = figure.subplots()
    values = np.ma.masked_invalid(shades.to_numpy(dtype=float))
    # A square root and a cap spread out the contenders, which hopeless cells would crowd together.
    norm = PowerNorm(0.5, vmin=0, vmax=np.quantile(values.filled(0), 0.95, method="higher") or 1)
    colours = colormaps["viridis_r"].with_extremes(bad="w")
    ax.pcolormesh(values, cmap=colours, norm=norm, edgecolors="w", linewidth=0.4)
    dark = norm(values.filled(0)) > 0.45
    for (row, column), label in np.ndenumerate(labels.to_numpy()):
        colour = "w" if dark[row, column] else "k"
        text = ax.text(column + 0.5, row + 0.54, label, ha="center", va="center", size=8, c=colour)
        text.set_in_layout(False)
    ax.xaxis.tick_top()
    slanted: dict[str, Any] = {"rotation": 30, "ha": "left", "rotation_mode": "anchor"}
    for axis, names, style in ((ax.xaxis, shades.columns, slanted), (ax.yaxis, shades.index, {})):
        short = [short_name(name) for name in names]
        axis.set_ticks(np.arange(len(names)) + 0.5, short, parse_math=False, size=9, **style)
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    figure.colorbar(
        ScalarMappable(norm, colours), ax=ax, label=meaning, aspect=30, extend="max"
    ).ax.invert_yaxis()
    return figure


def rank_chart(test: RankTest) -> Figure:
    """Mean ranks, best first, over the range in which none can be told from the best."""
    ranks = test.mean_ranks.sort_values(kind="stable")
    figure = new_figure(0.18 * len(ranks) + 0.9, 7.5)
    ax = figure.subplots()
    rows, best = np.arange(len(ranks)), ranks.iloc[0]
    ax.axvspan(best, best + test.critical_difference, color=COLOURS[0], alpha=0.12, lw=0)
    ax.hlines(rows, 0.5, ranks, color=GREY, lw=0.5)
    ax.scatter(ranks, rows, c=np.where(test.tied[ranks.index], COLOURS[0], COLOURS[1]), zorder=3)
    ax.set_yticks(rows, [short_name(name) for name in ranks.index], parse_math=False, size=9)
    ax.set(xlabel="mean rank over the datasets (1 is best)", xlim=(0.5, len(ranks) + 0.5))
    ax.set_ylim(len(ranks) - 0.3, -0.7)
    ax.spines[["top", "right"]].set_visible(False)
    return figure
