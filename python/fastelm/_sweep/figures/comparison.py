"""Figures that compare activations across datasets."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from fastelm._selection.statistics import RankTest
from fastelm._sweep.figures.style import GREY, look_of, new_figure, short_name


def heat_map(
    shades: pd.DataFrame, labels: pd.DataFrame, bold: pd.DataFrame, meaning: str
) -> Figure:
    """Activations by datasets. `shades` are 0 at best and grow worse; `labels` are printed."""
    n_rows, n_columns = shades.shape
    figure = new_figure(0.22 * n_rows + 1.6, 3.6 + 0.69 * n_columns)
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
        text.set(in_layout=False, weight="bold" if bold.iat[row, column] else "normal")
    ax.xaxis.tick_top()
    slanted: dict[str, Any] = {"rotation": 30, "ha": "left", "rotation_mode": "anchor"}
    for axis, names, style in ((ax.xaxis, shades.columns, slanted), (ax.yaxis, shades.index, {})):
        short = [short_name(name, 30) for name in names]
        axis.set_ticks(np.arange(len(names)) + 0.5, short, parse_math=False, size=9, **style)
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    bar = figure.colorbar(
        ScalarMappable(norm, colours), ax=ax, label=meaning, aspect=30, extend="max"
    )
    bar.ax.invert_yaxis()
    bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    return figure


def rank_chart(test: RankTest, leader: str | None, unjudged: Collection[str]) -> Figure:
    """Mean ranks, best first, over the range that is statistically tied with the `leader`."""
    ranks = test.mean_ranks.sort_values(kind="stable")
    figure = new_figure(0.18 * len(ranks) + 0.9, 7.5)
    ax = figure.subplots()
    rows = np.arange(len(ranks))
    if leader is not None:
        end = min(ranks[leader] + test.reach, len(ranks) + 0.5)
        ax.axvspan(ranks[leader], end, color=GREY, alpha=0.25, lw=0)
    ax.hlines(rows, 0.5, ranks, color=GREY, lw=0.5)
    for row, (name, rank) in enumerate(ranks.items()):
        ax.plot(rank, row, "x" if name in unjudged else "o", color=look_of(str(name))["color"])
    ax.set_yticks(rows, [short_name(name) for name in ranks.index], parse_math=False, size=9)
    ax.set(xlabel="mean rank over the datasets (1 is best)", xlim=(0.5, len(ranks) + 0.5))
    ax.set_ylim(len(ranks) - 0.3, -0.7)
    ax.spines[["top", "right"]].set_visible(False)
    return figure
