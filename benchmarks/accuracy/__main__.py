"""Rerun the experiments behind the manual's tables of accuracy, and write those as Markdown.

They need the `peers` extra and the datasets. Some also take times, so run nothing else meanwhile.
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.accuracy import (
    auto_growth,
    boosting,
    paper_controls,
    paper_tables,
    paper_tuning,
    scaling_effect,
    selection_bias,
    svm,
)

# Each takes the folder for its files, and yields tables and sentences.
PARTS = {
    "svm": svm.against_svms,
    "svm-large": svm.on_larger_sets,
    "auto-small": svm.auto_against_search,
    "auto-tables": boosting.against_rivals,
    "auto-growth": auto_growth.with_rows,
    "auto-effort": auto_growth.with_effort,
    "auto-classes": auto_growth.with_classes,
    "scaling": scaling_effect.shared_against_per_fold,
    "selection-bias": selection_bias.on_noise,
    "paper-tables": paper_tables.of_the_runs,
    "paper-scales": paper_controls.weight_scales,
    "paper-time": paper_controls.folds_in_time,
    "paper-tuning": paper_tuning.gains_from_tuning,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default=Path("build/accuracy"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # of repeated rows, and the rivals' own
    for name in arguments.parts:
        pieces = PARTS[name](arguments.out)
        texts = [f"{each}\n" if isinstance(each, str) else each.markdown() for each in pieces]
        page = "\n".join([f"## {name}\n", *texts])
        (arguments.out / f"{name}.md").write_text(page, "utf-8")
        print(page, flush=True)


if __name__ == "__main__":
    main()
