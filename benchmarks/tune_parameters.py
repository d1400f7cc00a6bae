"""Does tuning an activation's a and b help? The table of docs/paper-activations.md.

    python benchmarks/tune_parameters.py [--protocol published] [--repeats 2]

Nested cross-validation: within the training rows of each outer fold, one choice is made over the
widths at the default parameters, and another over widths and parameters together. Both are then
scored on the outer fold, with the same hidden weights.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

import fastelm
from fastelm import Activation
from fastelm._selection.statistics import half_width
from fastelm._tools.report.tables import Cell, TextTable
from fastelm._tools.reproduce.protocols import PROTOCOLS
from fastelm._tools.study import run_study

DATASETS = ("australian", "breast_cancer", "sonar", "ionosphere", "vehicle")
SIZES = (25, 50, 100, 200, 1000, 2000)
FOLDS = 5
VALUES = (1, 0.25, 0.5, 2, 4)

# The default comes first, and so wins a tie. scaled_elu is elu times a constant, and is left out.
FAMILIES = {
    **{
        name: [Activation(name, a=a) for a in VALUES]
        for name in ("elu", "isru", "max_elu", "telu", "scelu")
    },
    "leaky_relu": [Activation("leaky_relu", a=a) for a in (0.01, 0.1, 0.25, 0.5, 0.75)],
    "swish": [Activation("swish", b=b) for b in VALUES],
    "seslu": [Activation("seslu", a=a, b=b) for a in (1, 0.25, 4) for b in (1, 0.25, 4)],
}


def outer_fold(X, y, train, test, protocol, seed):
    """Yield each family's test accuracy in percent, at the default and when tuned."""
    hook, scale = PROTOCOLS[protocol]

    def scores(X, y, activations, sizes, cv):
        settings = {"protocol": hook, "scale": scale, "random_state": seed, "n_threads": 1}
        return run_study({"data": (X, y)}, activations, sizes, cv=cv, **settings)["data"]

    def tested(means):
        activation, size = means.idxmax()
        return 100 * scores(X, y, activation, size, [(train, test)]).scores.item()

    for family, candidates in FAMILIES.items():
        inner = scores(X[train], y[train], candidates, SIZES, FOLDS).summary()
        means = inner.set_index(["activation", "n_hidden"])["mean"].round(12)
        yield {"family": family, "default": tested(means[: len(SIZES)]), "tuned": tested(means)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--protocol", choices=PROTOCOLS, default="textbook")
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*rows are repeated")

    records = []
    outer = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=arguments.repeats, random_state=0)
    for name in DATASETS:
        X, y = fastelm.load_dataset(name)
        for fold, (train, test) in enumerate(outer.split(X, y)):
            families = outer_fold(X, y, train, test, arguments.protocol, seed=fold)
            records += [{"dataset": name, "fold": fold, **record} for record in families]
    results = pd.DataFrame(records).set_index(["family", "dataset", "fold"]).sort_index()
    gains = results["tuned"] - results["default"]

    def cell(differences):
        mean, half = differences.mean(), half_width(np.asarray(differences), 1 / (FOLDS - 1))
        return Cell(f"{mean:+.1f} ± {half:.1f}", best=abs(mean) > half)

    rows = [
        [
            family,
            *(cell(gains[family, name]) for name in DATASETS),
            *(f"{mean:.1f}" for mean in results.loc[family].mean()),
        ]
        for family in FAMILIES
    ]
    print(TextTable(["activation", *DATASETS, "mean, default", "mean, tuned"], rows).markdown())
    print(f"Mean gain: {gains.mean():+.2f} points")


if __name__ == "__main__":
    main()
