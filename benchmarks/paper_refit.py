"""One cell of the published protocol by a plain NumPy refit, to see whether a gap is our fault.

    python benchmarks/paper_refit.py ionosphere binary_step 2000 [--reverse-classes]

It shares only the data and the activation function with `fastelm reproduce activations`.
"""

import argparse
from itertools import islice

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import normalize

import fastelm
from fastelm._tools.reproduce.activation_paper import load


def accuracy(X, classes, train, test, activation, n_hidden, rng):
    W = rng.uniform(-1, 1, (X.shape[1], n_hidden))
    H = fastelm.activate(normalize(X) @ W + rng.uniform(-1, 1, (len(X), 1)), activation)
    T = np.eye(classes.max() + 1)[classes]
    beta = np.linalg.lstsq(H[train], T[train], rcond=None)[0]
    return np.mean(fastelm.activate(H[test] @ beta, activation).argmax(axis=1) == classes[test])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("activation")
    parser.add_argument("n_hidden", type=int)
    parser.add_argument("--fits", type=int, default=50, help="how many folds to score")
    parser.add_argument("--reverse-classes", action="store_true", help="ties go to the last class")
    arguments = parser.parse_args()

    X, y = load(arguments.dataset)
    classes = np.unique(y, return_inverse=True)[1]
    if arguments.reverse_classes:
        classes = classes.max() - classes
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=arguments.fits, random_state=0)
    rng = np.random.default_rng(0)
    scores = [
        100 * accuracy(X, classes, train, test, arguments.activation, arguments.n_hidden, rng)
        for train, test in islice(folds.split(X, classes), arguments.fits)
    ]
    print(f"{np.mean(scores):.1f}% over {len(scores)} folds, which deviate by {np.std(scores):.1f}")


if __name__ == "__main__":
    main()
