"""Draw activations.png, beside this file."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastelm

COLUMNS = 6
names = fastelm.activations()
rows = math.ceil(len(names) / COLUMNS)
x = np.linspace(-7, 7, 1401)

figure = Figure(figsize=(10, 1.45 * rows), layout="constrained")
for number, name in enumerate(names, start=1):
    ax = figure.add_subplot(rows, COLUMNS, number)
    y = fastelm.activate(x, name)
    ax.axhline(0, color="0.85", linewidth=0.8)
    ax.axvline(0, color="0.85", linewidth=0.8)
    ax.plot(x, y)
    ax.set(xticks=[-5, 0, 5], ylim=(max(y.min(), -7) - 0.4, min(y.max(), 7) + 0.4))
    ax.set_title(name, fontsize=10, family="monospace")
    ax.tick_params(labelsize=7)
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
