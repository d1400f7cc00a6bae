"""How much scaling once, on all rows, changes a sweep's accuracy against scaling in each fold."""

import numpy as np

import fastelm

DATASETS = ["australian", "breast_cancer", "ionosphere", "sonar", "vehicle"]
SETTINGS = {"activation": "mish", "n_hidden": [50, 1000], "n_repeats": 10, "random_state": 0}


def main():
    print("| Dataset | L = 50 | L = 1000 |\n|---|---|---|")
    for name in DATASETS:
        X, y = fastelm.load_dataset(name)
        once = fastelm.sweep(X, y, **SETTINGS).scores[0]
        strict = fastelm.sweep(X, y, scale_per_fold=True, **SETTINGS).scores[0]
        gains = 100 * (once - strict).mean(axis=2)
        cells = (f"{g.mean():+.2f} ± {g.std(ddof=1) / np.sqrt(len(g)):.2f}" for g in gains)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
