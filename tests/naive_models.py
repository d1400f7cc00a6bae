"""The estimators' definitions in plain NumPy, and data to try them on."""

import numpy as np

import fastelm


def regression_data(n_rows, n_features=5, n_targets=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    T = np.sin(X @ rng.normal(size=(n_features, n_targets)) / 2) + 3
    return X, T + 0.1 * rng.normal(size=T.shape)


def class_data(n_rows, n_features=5, n_classes=3):
    X, T = regression_data(n_rows, n_features, n_classes)
    return X, T.argmax(axis=1)


def hidden_of(model, X):
    """H for a model with scale=None."""
    return fastelm.hidden(X, model.input_weights_, model.biases_, model.activation)


def ridge(H, T, penalty, intercept=True, weights=None):
    """(B, c) that minimise sum w |H B + c - T|^2 + sum_j penalty_j |B_j|^2, B of least norm."""
    weights = np.ones(len(H)) if weights is None else weights
    h_mean, t_mean = (np.average(A, axis=0, weights=weights) * intercept for A in (H, T))
    roots = np.sqrt(weights)[:, None]
    rows = np.vstack([roots * (H - h_mean), np.sqrt(penalty) * np.eye(H.shape[1])])
    targets = np.vstack([roots * (T - t_mean), np.zeros((H.shape[1], T.shape[1]))])
    B = np.linalg.lstsq(rows, targets, rcond=None)[0]
    return B, t_mean - h_mean @ B


def leave_one_out(H, T, penalty, intercept=True, weights=None, trained=None):
    """Each row's output from a refit without it. `trained` is H under its masks."""
    weights = np.ones(len(H)) if weights is None else weights
    trained = H if trained is None else trained
    outputs = np.empty(T.shape)
    for row in range(len(H)):
        rest = np.arange(len(H)) != row
        B, c = ridge(trained[rest], T[rest], penalty, intercept, weights[rest])
        outputs[row] = H[row] @ B + c
    return outputs


def sampled_masks(seed, n_rows, n_hidden, rate):
    """Which hidden outputs are kept, by the rule in docs/model-format.md."""

    def mix(state, position):
        z = state + (position + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> np.uint64(31))

    stream = mix(np.array([seed], np.uint64), np.zeros(1, np.uint64))
    keys = mix(stream, np.arange(n_rows, dtype=np.uint64))
    return mix(keys[:, None], np.arange(n_hidden, dtype=np.uint64)) >= np.uint64(rate * 2.0**64)
