"""Figures that set our results beside the papers'."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from fastelm._sweep.figures.style import COLOURS, GREY, INK, new_figure


def _panels(titles: list[str], x_label: str, y_label: str) -> tuple[Figure, list[Axes]]:
    rows = -(-len(titles) // 5)
    columns = -(-len(titles) // rows)
    figure = new_figure(2.0 * rows + 0.6, max(2.1 * columns, 4.2))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, size=10)
        ax.tick_params(labelsize=8)
        ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(x_label, size=10)
    figure.supylabel(y_label, size=10)
    return figure, axes


def agreement_panels(paper: pd.DataFrame, ours: pd.DataFrame) -> Figure:
    """Our accuracy against the paper's, both activations by datasets: a panel per dataset."""
    figure, axes = _panels(list(ours), "the paper's accuracy, %", "our accuracy, %")
    for ax, name in zip(axes, ours, strict=True):
        limits = (np.nanmin([*paper[name], *ours[name], 90]) - 4, 102)
        ax.plot(limits, limits, color=GREY, lw=0.8, zorder=1)
        ax.scatter(paper[name], ours[name], s=12, color=COLOURS[0], alpha=0.6, linewidths=0)
        ax.set(xlim=limits, ylim=limits)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return figure


def rate_panels(by_rate: pd.DataFrame, ridge: pd.Series, same_scale: bool = False) -> Figure:
    """Test accuracy against dropout rate. `by_rate` is (panel's title, rate) by method."""
    figure, axes = _panels(list(ridge.index), "dropout rate", "test accuracy, %")
    for ax, name in zip(axes, ridge.index, strict=True):
        curves = by_rate.loc[name]
        for method, colour in (("expected", COLOURS[0]), ("sampled", COLOURS[1])):
            ax.plot(curves[method], color=colour, marker="o", markersize=2.5, label=method)
        ax.axhline(curves.loc[0.0, "expected"], color=INK, lw=0.8, ls=":", label="plain")
        ax.axhline(ridge[name], color=COLOURS[2], lw=1, ls="--", label="tuned ridge")
        ax.set_xscale("symlog", linthresh=curves.index[1], linscale=0.7)
        ax.set_xticks([0, 0.001, 0.02, 0.5], ["0", "0.001", "0.02", "0.5"])
        ax.set_xlim(-curves.index[1] / 3, 1.5 * curves.index[-1])
        ax.xaxis.set_minor_locator(NullLocator())
        if same_scale:
            ax.set_ylim(by_rate.min(axis=None) - 1, max(by_rate.max(axis=None), ridge.max()) + 1)
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    return figure
