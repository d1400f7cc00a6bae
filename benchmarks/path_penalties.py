"""What more penalties, dropout and training scores cost: the tables in docs/sweep.md."""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import fastelm
from fastelm._backend.path import held_out_outputs

SHAPES = [(800, 3000), (3000, 1000), (10_000, 500), (50_000, 300)]


def problem(n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, three classes, and 20 widths."""
    X = np.random.default_rng(0).normal(size=(n_rows, 50))
    return X, np.digitize(X[:, 0], [-0.5, 0.5]), np.arange(1, 21) * width // 20


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=2))


def penalties() -> None:
    print("| rows | largest width | one penalty | eight | ratio |\n|--:|--:|--:|--:|--:|")
    for n_rows, width in SHAPES:
        X, y, sizes = problem(n_rows, width)
        H = fastelm.hidden(X, *fastelm.random_layer(50, width, 0), "mish")
        T, fold_ids = np.eye(3)[y], np.arange(n_rows) % 10
        path = partial(held_out_outputs, H, T, sizes.tolist(), fold_ids, n_threads=2)
        one, eight = (seconds(partial(path, a)) for a in ([1.0], np.logspace(-4, 3, 8).tolist()))
        print(f"| {n_rows:,} | {width:,} | {one:.2f} s | {eight:.2f} s | {eight / one:.1f} |")


def refit_one_fold(X: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> None:
    train, test = slice(len(X) // 10, None), slice(len(X) // 10)
    for size in sizes.tolist():
        model = fastelm.ELMClassifier(size, alpha=0, dropout=0.1, fit_intercept=False, n_threads=2)
        model.fit(X[train], y[train]).score(X[test], y[test])


def own_fits() -> None:
    print(
        "| rows | largest width | plain | one rate | four rates | with training scores | refits |"
    )
    print("|--:" * 7 + "|")
    asks = [{}, {"dropout": 0.1}, {"dropout": [0.01, 0.03, 0.1, 0.3]}, {"return_train_score": True}]
    for n_rows, width in SHAPES:
        X, y, sizes = problem(n_rows, width)
        sweep = partial(fastelm.sweep, X, y, "mish", sizes, random_state=0, n_threads=2)
        plain, *others = (seconds(partial(sweep, **ask)) for ask in asks)
        others.append(10 * seconds(partial(refit_one_fold, X, y, sizes)))
        ratios = " | ".join(f"{each / plain:.1f}" for each in others)
        print(f"| {n_rows:,} | {width:,} | {plain:.2f} s | {ratios} |")


if __name__ == "__main__":
    penalties()
    print()
    own_fits()
