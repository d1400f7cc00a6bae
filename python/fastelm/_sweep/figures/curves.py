"""Score against width. Names are drawn as they are, never read as mathtext."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastelm._backend.types import Floats
from fastelm._sweep.figures.style import GREY, INK, PAGE_WIDTH, look_of, short_name

N_COLOURED = 6  # more curves than this hide one another
_MOST_BANDS = 3  # of more curves, only the best has its band

_Values = float | Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Curves:
    """`mean` and `std` are (names, widths), and the names come best first."""

    names: Sequence[str]
    n_hidden: np.ndarray
    mean: Floats
    std: Floats
    metric: str
    n_train: float  # NaN if it is not known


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


def _deviations_shown(curves: Curves) -> Floats:
    """Below the plot a curve has no band, whose upper half would else wash over everything."""
    return np.where(curves.mean < _score_limits(curves.mean, curves.std)[0], 0, curves.std)


def _width_limits(curves: Curves) -> tuple[float, float]:
    """A horizontal range that holds the grid, and the number of training rows if that is near."""
    low, high = float(curves.n_hidden[0]), float(curves.n_hidden[-1])
    if low / 2 <= curves.n_train <= 1.5 * high:
        low, high = min(low, curves.n_train), max(high, curves.n_train)
    margin = 0.03 * (high - low) or 1.0
    return low - margin, high + margin


def _rows_label(curves: Curves) -> str:
    low, high = _width_limits(curves)
    return f"{curves.n_train:,.0f} training rows" + (
        "" if low <= curves.n_train <= high else " (off the axis)"
    )


def plot_curves(curves: Curves, ax: Axes, n_coloured: int = N_COLOURED) -> Axes:
    """Mean score against width: the best in colour, ± one deviation, and the rest in grey."""
    names, mean, std, sizes = curves.names, curves.mean, _deviations_shown(curves), curves.n_hidden
    if len(names) == n_coloured + 1:
        n_coloured += 1
    marker = "o" if len(sizes) <= 12 else ""
    lines = []
    for rank, (name, centre, deviation) in enumerate(zip(names, mean, std, strict=True)):
        style: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "zorder": 1}
        if rank < n_coloured:
            style = {**look_of(name), "linewidth": 1.5, "zorder": 3 - rank / len(names)}
        if rank == 0 or len(names) <= _MOST_BANDS:
            band = sizes, centre - deviation, centre + deviation
            ax.fill_between(*band, color=look_of(name)["color"], alpha=0.1, lw=0)
            if len(sizes) == 1:
                ax.vlines(*band, color=look_of(name)["color"], lw=0.6)
        lines += ax.plot(sizes, centre, label=name, marker=marker, markersize=3, **style)

    handles, labels = lines[: n_coloured + 1], [short_name(n, 40) for n in names[: n_coloured + 1]]
    if len(names) > n_coloured:
        labels[-1] = f"{len(names) - n_coloured} others"
    if np.isfinite(curves.n_train):
        labels.append(_rows_label(curves))
        handles.append(ax.axvline(curves.n_train, color=INK, ls="--", lw=0.9, label=labels[-1]))
    legend = ax.legend(
        handles, labels, loc="best", ncols=2 if len(handles) > 4 else 1, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.set(xlabel="hidden neurons, L", xlim=_width_limits(curves), ylim=_score_limits(mean, std))
    ax.set_ylabel(short_name(curves.metric, 40), parse_math=False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _ticks(low: float, high: float, integer: bool = False) -> list[float]:
    values = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10], integer=integer).tick_values(low, high)
    return [value for value in values if low <= value <= high]


def curve_panels(curves: Curves) -> Figure:
    """A small panel per activation, best first and on common scales, the leader behind each.

    The panels are cells of one Axes measured in inches: 36 Axes take ten times as long to draw.
    """
    names, mean, std = curves.names, curves.mean, _deviations_shown(curves)
    columns = min(6, len(names))
    left, bottom, gap, title, height = 0.65, 0.45, 0.1, 0.24, 1.0
    width = (PAGE_WIDTH - left) / columns - gap
    depth = -(-len(names) // columns) * (height + title)
    figure = Figure(figsize=(PAGE_WIDTH, depth + bottom))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(-left, PAGE_WIDTH - left), ylim=(-depth - bottom, 0))
    ax.set_axis_off()
    x_limits, y_limits = _width_limits(curves), _score_limits(mean, std)
    x_ticks, y_ticks = _ticks(*x_limits, integer=True), _ticks(*y_limits)

    def place(panel: int, sizes: _Values, scores: _Values) -> Floats:
        row, column = divmod(panel, columns)
        x = np.interp(sizes, x_limits, (0, width)) + column * (width + gap)
        y = np.interp(scores, y_limits, (0, height)) - (row + 1) * (height + title)
        return np.column_stack(np.broadcast_arrays(x, y))

    def write(point: Floats | tuple[float, float], text: str, **style: Any) -> None:
        ax.text(point[0], point[1], text, **{"size": 7.5, "parse_math": False, **style})

    sizes, panels = curves.n_hidden, range(len(names))
    around = np.concatenate([sizes, sizes[::-1]])
    frames = [place(p, np.repeat(x_limits, 2), [*y_limits, *y_limits[::-1]]) for p in panels]
    bands = [place(p, around, [*(mean[p] - std[p]), *(mean[p] + std[p])[::-1]]) for p in panels]
    bands = [band[np.isfinite(band[:, 1])] for band in bands]
    ax.add_collection(PolyCollection(frames, facecolors="#f3f4f6"))
    colours = [look_of(name)["color"] for name in names]
    ax.add_collection(PolyCollection(bands, color=colours, alpha=0.22, lw=0.5))
    layers: list[tuple[list[Floats], dict[str, Any]]] = [
        ([place(p, x_limits, y) for p in panels for y in y_ticks], {"color": "w", "zorder": 1}),
        ([place(p, sizes, mean[0]) for p in panels[1:]], {"color": "#7c838b"}),
        ([place(p, sizes, mean[p]) for p in panels], {"color": colours, "lw": 1.3}),
    ]
    if x_limits[0] <= curves.n_train <= x_limits[1]:
        rows = [place(p, curves.n_train, y_limits) for p in panels]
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
    across = "hidden neurons, L"
    if np.isfinite(curves.n_train):
        across += f"; dashed: {_rows_label(curves)}"
    write(((PAGE_WIDTH - left) / 2, 0.08 - depth - bottom), across, ha="center", size=9)
    upward = short_name(curves.metric, 40)
    write(
        (0.14 - left, -depth / 2), upward, rotation=90, rotation_mode="anchor", ha="center", size=9
    )
    return figure
