"""Time fastelm beside its alternatives, and write each part's table as Markdown.

Needs the `peers` extra and the papers' datasets. Run nothing else meanwhile.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

from benchmarks.compare import (
    accuracy,
    auto_growth,
    family,
    floor,
    models,
    paper,
    resources,
    responses,
    sweeps,
    tables,
    tall,
)
from benchmarks.compare.backend import layer, linalg, readouts, streams, sums
from benchmarks.compare.backend.race import results
from benchmarks.compare.timing import machine

PARTS = {
    "sweeps": sweeps.against_loops,
    "floor": floor.against_floor,
    "linalg": partial(results, linalg.races),
    "layer": partial(results, layer.races),
    "readouts": partial(results, readouts.races),
    "streams": partial(results, streams.races),
    "sums": partial(results, sums.races),
    "activations": sweeps.slowest_activations,
    "cores": resources.cores,
    "serial": resources.serial_fractions,
    "interruptions": responses.interruptions,
    "refusals": responses.refusals,
    "memory": resources.memory,
    "models": models.one_model,
    "family": family.against_peers,
    "fits": models.against_references,
    "searches": models.searches,
    "rows": tall.against_rows,
    "million": tall.well_conditioned,
    "ill-conditioned": tall.ill_conditioned,
    "metrics": tall.metrics,
    "paper": paper.whole_table,
    "kernels": models.kernels,
    "accuracy": accuracy.against_svms,
    "auto-small": accuracy.auto_against_search,
    "auto-tables": tables.against_rivals,
    "auto-threads": auto_growth.threads,
    "auto-growth": auto_growth.with_rows,
    "auto-effort": auto_growth.with_effort,
    "auto-classes": auto_growth.with_classes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--out", type=Path, default=Path("build/comparison"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {', '.join(unknown)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # of repeated rows, and the peers' own
    for name in arguments.parts or PARTS:
        tables = [table.markdown() for table in PARTS[name](arguments.out)]
        page = "\n".join([f"## {name}\n", *tables, machine(), ""])
        (arguments.out / f"{name}.md").write_text(page, "utf-8")
        print(page, flush=True)


if __name__ == "__main__":
    main()
