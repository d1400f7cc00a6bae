"""How long the activation paper's whole table would take, scaled up from a few of its sweeps."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastelm
from benchmarks.compare.timing import seconds
from fastelm._backend.activation import as_activation, canonical
from fastelm._tools.report.tables import TextTable
from fastelm._tools.reproduce.activation_paper import load
from fastelm._tools.reproduce.protocols import PROTOCOLS
from fastelm._tools.reproduce.published import activation_table
from fastelm._tools.study import run_study

REPEATS, SAMPLED = 50, 4


def whole_table(out: Path) -> Iterator[TextTable]:
    """Each dataset runs one repeat of some of the distinct functions, drawn at random."""
    names = list({canonical(as_activation(name)): name for name in fastelm.activations()}.values())
    (protocol, scale), rng = PROTOCOLS["published"], np.random.default_rng(0)
    run = partial(run_study, protocol=protocol, scale=scale, task="classification", random_state=0)
    hours, drawn = {}, {}
    for dataset in activation_table():
        drawn[dataset] = rng.choice(names, SAMPLED, replace=False).tolist()
        elapsed = seconds(partial(run, {dataset: load(dataset)}, activation=drawn[dataset]))
        hours[dataset] = elapsed * len(names) / SAMPLED * REPEATS / 3600
    total = sum(hours.values())
    rows = [[d, ", ".join(drawn[d]), f"{h:.2f}", f"{h / total:.0%}"] for d, h in hours.items()]
    yield TextTable(
        ["dataset", "sampled", "hours", "share"], [*rows, ["all", "", f"{total:.1f}", ""]]
    )
