"""The score over widths and penalties, as a heat map."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from fastelm._backend.types import Floats
from fastelm._sweep.figures.style import short_name

_MOST_TICKS = 12


def plot_surface(
    mean: Floats,
    n_hidden: np.ndarray,
    alphas: np.ndarray,
    best: tuple[int, int],
    labels: tuple[str, str],
    ax: Axes,
) -> Axes:
    """Colour `mean`, (widths, penalties), and frame its `best` cell.

    `labels` are those of the activation and the metric. All cells have one size, so that a penalty
    of zero has its place beside a logarithmic grid.
    """
    # Without a penalty the score plunges where the width nears the number of rows. The colours
    # stop short of such cells, or the plunge would take them all.
    top, median = mean.max(), np.median(mean)
    floor = max(mean.min(), top - 4 * (top - median)) if median < top else mean.min()
    cells = ax.pcolormesh(mean.T, cmap=colormaps["viridis"], vmin=floor, vmax=top)
    cells.set_edgecolor("face")  # or viewers of vector files show seams
    ax.add_patch(Rectangle(best, 1, 1, fill=False, edgecolor="#d50000", lw=1.8, clip_on=False))
    for axis, values in ((ax.xaxis, n_hidden), (ax.yaxis, alphas)):
        shown = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
        axis.set_ticks(shown + 0.5, [f"{value:.5g}" for value in values[shown]])
    ax.set(xlabel="hidden neurons, L", ylabel="penalty, alpha")
    ax.set_title(short_name(labels[0], 40), parse_math=False)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(cells, ax=ax, extend="min" if floor > mean.min() else "neither")
    bar.set_label(short_name(labels[1], 40), parse_math=False)
    bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    return ax
