"""The L-sweep, beside the loop of refits that it replaces and the floor of methods built on H'H."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale

import fastelm
from fastelm._tools.bench.jobs import plain
from fastelm._tools.bench.jobs.job import (
    KINDS,
    SEED,
    Job,
    Peer,
    classes,
    features,
    least_squares,
    one_hot,
    relative_difference,
)

N_FOLDS = 10
PENALTIES = tuple(np.logspace(-3, 4, 8).tolist())
# The whole loop of refits would take minutes. The peer refits one fold, at the middle one of every
# five widths, which costs about the mean of the five.
_SAMPLED = slice(2, None, 5)
_CALLS_NEEDED = 5 * N_FOLDS


def widths_up_to(width: int) -> list[int]:
    """Twenty equal steps, or more if they would be longer than the default grid's 100."""
    n_widths = 5 * max(4, width // 500)
    return [step * width // n_widths for step in range(1, n_widths + 1)]


def sweep(n_rows: int, width: int, kind: str, alphas: Sequence[float] = (0.0,)) -> Job:
    n_features, activation = KINDS[kind]
    X, widths = features(n_rows, n_features), widths_up_to(width)
    y, folds = classes(X), StratifiedKFold(N_FOLDS, shuffle=True, random_state=SEED)
    W, b = fastelm.random_layer(n_features, width, SEED)
    train, test = next(folds.split(X, y))

    def ours(threads: int) -> Any:
        return fastelm.sweep(
            X, y, activation, widths, cv=folds, alpha=alphas, random_state=SEED, n_threads=threads
        )

    def refits() -> np.ndarray:
        scaled, T, accuracies = scale(X), one_hot(y[train]), []
        for size in widths[_SAMPLED]:
            H, H_test = (
                plain.hidden(scaled[rows], W[:, :size], b[:size], activation)
                for rows in (train, test)
            )
            betas = plain.ridges(H, T, alphas) if any(alphas) else (plain.pinv(H) @ T)[None]
            accuracies.append(((H_test @ betas).argmax(axis=2) == y[test]).mean(axis=1))
        return np.array(accuracies)

    def rows_apart(result: Any, accuracies: np.ndarray) -> float:
        first_fold = result.scores.reshape(len(widths), len(alphas), N_FOLDS)[_SAMPLED, :, 0]
        return float(np.rint(np.abs(first_fold - accuracies).max() * len(test)))

    # Rounding may tip a near tie. Where singular values crowd the cutoff, it tips a refit's too.
    most_apart = 1 + len(test) // 50 * (kind == "smooth")
    loop = "loop of Cholesky" if any(alphas) else "loop of pinv"
    return Job(
        f"sweep, {len(alphas)} penalties" if len(alphas) > 1 else f"sweep, {kind}",
        (n_rows, width),
        ours,
        Peer(loop, refits, most_apart, rows_apart, _CALLS_NEEDED),
        # With more neurons than rows, no good method forms H'H.
        floor=_floor(X, W, b, activation, N_FOLDS * len(alphas)) if width < len(train) else None,
    )


def _floor(
    X: np.ndarray, W: np.ndarray, b: np.ndarray, activation: str, n_factors: int
) -> Callable[[], None]:
    """Making H, H'H, and one Cholesky factor for each fold and penalty, on one thread."""

    def steps() -> None:
        gram = blas.dsyrk(1.0, fastelm.hidden(X, W, b, activation, n_threads=1).T)
        gram[np.diag_indices_from(gram)] += len(X)  # so that no factor ends early
        for _ in range(n_factors):
            lapack.dpotrf(gram, clean=False)

    return steps


def cv_path(n_rows: int, width: int, kind: str) -> Job:
    H, T = least_squares(n_rows, width, kind)
    widths, fold_ids = widths_up_to(width), np.arange(n_rows) % N_FOLDS
    train, test = fold_ids != 0, fold_ids == 0

    def refits() -> np.ndarray:
        sizes = widths[_SAMPLED]
        return np.array([H[test, :n] @ np.linalg.lstsq(H[train, :n], T[train])[0] for n in sizes])

    return Job(
        f"cv_path, {kind}",
        H.shape,
        lambda threads: fastelm.cv_path(H, T, widths, fold_ids, n_threads=threads),
        Peer(
            "loop of lstsq",
            refits,
            1e-7,
            lambda ours, theirs: relative_difference(ours[_SAMPLED, test], theirs),
            _CALLS_NEEDED,
        ),
    )
