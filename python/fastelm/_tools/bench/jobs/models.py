"""The estimators."""

import copy
from typing import Any

import numpy as np
from scipy.linalg import blas
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifierCV
from sklearn.utils import gen_batches

import fastelm
from fastelm._tools.bench.jobs import plain
from fastelm._tools.bench.jobs.arrays import normal_equations_flops
from fastelm._tools.bench.jobs.job import (
    SEED,
    Job,
    Peer,
    features,
    least_squares,
    numbers,
    relative_difference,
)

_N_FEATURES, _ACTIVATION, _ALPHA = 50, "sigmoid", 1.0
_TOLERANCE = 1e-7
_CHECKED_ROWS = 100
_FITTING_ROWS, _PREDICTING_ROWS = 2000, 256  # the blocks of H on which NumPy is about quickest


def _elm(width: int, threads: int | None = None) -> Any:
    """The settings under which an ELM is just `plain.hidden` and a ridge."""
    settings: dict[str, Any] = {"fit_intercept": False, "scale": None, "random_state": SEED}
    return fastelm.ELMRegressor(width, _ACTIVATION, alpha=_ALPHA, n_threads=threads, **settings)


def _plain_elm(X: np.ndarray, y: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """W, b and the output weights."""
    W, b = fastelm.random_layer(X.shape[1], width, SEED)
    gram, cross = np.zeros((width, width)), np.zeros(width)
    for rows in gen_batches(len(X), _FITTING_ROWS):
        H = plain.hidden(X[rows], W, b, _ACTIVATION)
        gram += H.T @ H
        cross += H.T @ y[rows]
    return W, b, plain.penalised(gram, cross, _ALPHA)


def _plain_predict(X: np.ndarray, W: np.ndarray, b: np.ndarray, beta: np.ndarray) -> np.ndarray:
    if len(X) <= _PREDICTING_ROWS:
        return plain.hidden(X, W, b, _ACTIVATION) @ beta
    blocks = gen_batches(len(X), _PREDICTING_ROWS)
    return np.concatenate([_plain_predict(X[rows], W, b, beta) for rows in blocks])


def fit(n_rows: int, width: int) -> Job:
    X = features(n_rows, _N_FEATURES)
    y, rows = numbers(X), X[:_CHECKED_ROWS]

    def difference(model: Any, weights: tuple[np.ndarray, ...]) -> float:
        return relative_difference(model.predict(rows), _plain_predict(rows, *weights))

    return Job(
        "fit",
        (*X.shape, width),
        lambda threads: _elm(width, threads).fit(X, y),
        Peer("NumPy and Cholesky", lambda: _plain_elm(X, y, width), _TOLERANCE, difference),
        flops=2 * X.size * width + normal_equations_flops(n_rows, width),
    )


def predict(n_rows: int, width: int) -> Job:
    X, X_train = features(n_rows, _N_FEATURES), features(2 * width, _N_FEATURES)
    y_train = numbers(X_train)
    model, weights = _elm(width).fit(X_train, y_train), _plain_elm(X_train, y_train, width)

    def ours(threads: int) -> np.ndarray:
        model.n_threads = threads
        return model.predict(X)

    return Job(
        "predict" + ", one row" * (n_rows == 1),
        (*X.shape, width),
        ours,
        Peer("NumPy", lambda: _plain_predict(X, *weights), _TOLERANCE),
        flops=2 * X.size * width * (n_rows > 1),
    )


def row_by_row(n_rows: int, width: int) -> Job:
    """After a first block, each row is learnt and then predicted."""
    X = features(2 * width + n_rows, _N_FEATURES)
    y, first, later = numbers(X), slice(2 * width), range(2 * width, len(X))
    started = _elm(width).fit(X[first], y[first])
    W, b, first_beta = _plain_elm(X[first], y[first], width)
    H = plain.hidden(X[first], W, b, _ACTIVATION)
    first_inverse = plain.penalised(H.T @ H, np.eye(width), _ALPHA)

    def ours(threads: int) -> np.ndarray:
        model = copy.copy(started).set_params(n_threads=threads)
        return np.concatenate([model.partial_fit(X[[i]], y[[i]]).predict(X[[i]]) for i in later])

    def recursive_least_squares() -> np.ndarray:
        inverse, beta, outputs = first_inverse.copy("F"), first_beta.copy(), []
        for i in later:
            h = plain.hidden(X[i], W, b, _ACTIVATION)
            direction = inverse @ h
            gain = direction / (1 + h @ direction)
            blas.dger(-1.0, gain, direction, a=inverse, overwrite_a=True)
            beta += gain * (y[i] - h @ beta)
            outputs.append(_plain_predict(X[i], W, b, beta))
        return np.array(outputs)

    return Job(
        "partial_fit, row by row",
        (n_rows, _N_FEATURES, width),
        ours,
        Peer("SciPy's rank-one updates", recursive_least_squares, _TOLERANCE),
    )


def readout(n_rows: int, width: int) -> Job:
    H, T = least_squares(n_rows, width, "well conditioned")
    y, alphas, kind = T.argmax(axis=1), np.logspace(-3, 6, 10).tolist(), fastelm.ReadoutClassifier
    return Job(
        "ReadoutClassifier",
        H.shape,
        lambda threads: kind(alphas, n_threads=threads).fit(H, y),
        Peer(
            "RidgeClassifierCV",
            lambda: RidgeClassifierCV(alphas).fit(H, y),
            _TOLERANCE,
            lambda ours, theirs: relative_difference(ours.coef_, theirs.coef_),
        ),
    )


def kernel_elm(n_rows: int) -> Job:
    X = features(n_rows, 10)
    y, rows = numbers(X), X[:_CHECKED_ROWS]
    settings: dict[str, Any] = {"kernel": "rbf", "gamma": 0.05, "alpha": _ALPHA}
    return Job(
        "kernel ELM",
        X.shape,
        lambda threads: fastelm.KernelELMRegressor(
            fit_intercept=False, scale=None, n_threads=threads, **settings
        ).fit(X, y),
        Peer(
            "KernelRidge",
            lambda: KernelRidge(**settings).fit(X, y),
            _TOLERANCE,
            lambda ours, theirs: relative_difference(ours.predict(rows), theirs.predict(rows)),
        ),
    )


def auto_elm(n_rows: int, n_features: int) -> Job:
    """No lines of NumPy tune a model of a table, so the peer is boosting, which it must match."""
    X, y = make_friedman1(n_rows, n_features, noise=1, random_state=SEED)
    X_test, y_test = make_friedman1(2000, n_features, noise=1, random_state=SEED + 1)

    def excess_error(ours: Any, theirs: Any) -> float:
        own, peers = (np.linalg.norm(model.predict(X_test) - y_test) for model in (ours, theirs))
        return float(own / peers - 1)

    return Job(
        "AutoELM",
        X.shape,
        lambda threads: fastelm.AutoELMRegressor(random_state=SEED, n_threads=threads).fit(X, y),
        Peer(
            "HistGradientBoosting",
            lambda: HistGradientBoostingRegressor(random_state=SEED).fit(X, y),
            0.05,
            excess_error,
        ),
    )
