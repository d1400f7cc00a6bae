"""The score over the width and one more setting, as a heat map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fastelm._backend.types import Floats
from fastelm._sweep.figures.style import short_name
from fastelm._sweep.grid import AXIS_NOUNS, setting_text

_MOST_TICKS = 12
_TITLES = AXIS_NOUNS | {"n_hidden": "hidden neurons, L", "alpha": "penalty, alpha"}


def plot_surface(
    mean: Floats,
    axes: Mapping[str, Any],
    best: tuple[int, int],
    labels: tuple[str, str],
    ax: Axes,
) -> Axes:
    """Colour `mean`, whose two `axes` have these names and values, and frame its `best` cell.

    `labels` are those of the activation and the metric. All cells have one size, so that a penalty
    of zero has its place beside a logarithmic grid.
    """
    # Without a penalty the score plunges where the width nears the number of rows. The colours
    # stop short of such cells, or the plunge would take them all.
    least, median, top = np.nanquantile(mean, [0, 0.5, 1])  # a weight scale may have failed
    floor = max(least, top - 4 * (top - median)) if median < top else least
    cells = ax.pcolormesh(mean.T, cmap=colormaps["viridis"], vmin=floor, vmax=top)
    cells.set_edgecolor("face")  # or viewers of vector files show seams
    ax.add_patch(Rectangle(best, 1, 1, fill=False, edgecolor="#d50000", lw=1.8, clip_on=False))
    for axis, (name, values) in zip((ax.xaxis, ax.yaxis), axes.items(), strict=True):
        shown = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
        axis.set_ticks(shown + 0.5, [setting_text(values[place], digits=5) for place in shown])
        axis.set_label_text(_TITLES[name])
    ax.set_title(short_name(labels[0], 40), parse_math=False)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(cells, ax=ax, extend="min" if floor > least else "neither")
    bar.set_label(short_name(labels[1], 40), parse_math=False)
    bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    return ax
