"""A seed gives the same layer in every release. No value here may ever change.

Those of the uniform layers come from the first release. If a new NumPy draws other numbers, its
old algorithm has to be written out in `_backend/layer.py`.
"""

import hashlib

import numpy as np
import pytest

import fastelm
from fastelm._tools.study import run_study


def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(a, "<f8").tobytes() for a in arrays)).hexdigest()[:16]


@pytest.mark.parametrize(
    ("n_features", "n_hidden", "seed", "expected"),
    [
        (1, 1, 0, "f44f9bac8994d1c0"),
        (7, 300, 42, "74127c4cceec7924"),
        (3, 5, 2**32 - 1, "dde66f09783fa3ef"),
        (2, 4, 2**70, "181e837bcf1ce8f0"),
        (1100, 1000, 7, "eed44dd82be53ad6"),  # large enough to be drawn in two steps
    ],
)
def test_every_bit_of_a_uniform_layer(n_features, n_hidden, seed, expected):
    assert digest(*fastelm.random_layer(n_features, n_hidden, seed)) == expected


def test_a_seeded_generator():
    assert digest(*fastelm.random_layer(3, 5, np.random.RandomState(1))) == "ac5f480c14e9c4de"
    assert digest(*fastelm.random_layer(3, 5, np.random.default_rng(1))) == "b4ed91ee1e125f83"


def test_the_slopes_of_rrelu():
    layer = fastelm.RandomLayer(3, "rrelu", random_state=5).fit([[0.0]])
    expected = [
        [-14.03095894604182, 41.94758538713499, 17.39590930380516],
        [61.61646632854903, -8.959281824501838, -2.5970323318360204],
    ]
    np.testing.assert_allclose(layer.transform([[-100.0], [100.0]]), expected, rtol=1e-14)


X = np.arange(60.0).reshape(20, 3) % 7


def test_the_layer_of_an_estimator():
    model = fastelm.ELMClassifier(6, weight_scale=1, random_state=5).fit(X, np.arange(20) % 2)
    assert digest(model.input_weights_, model.biases_) == "7ed69e7c531e4db8"


def test_the_layers_and_folds_of_a_sweeps_repeats():
    y = np.sin(np.arange(20.0))
    settings = {"cv": 2, "n_repeats": 2, "random_state": 5}
    distinct = np.sin(np.arange(60.0) ** 2).reshape(20, 3)
    scores = fastelm.sweep(distinct, y, "tanh", [3], **settings).scores
    expected = [
        -0.6613502854945101,
        0.010920955774045171,
        -0.3443893236393136,
        -0.31134725627143256,
    ]
    np.testing.assert_allclose(scores.ravel(), expected, rtol=1e-9)

    # The rows of X repeat, so only the papers' plain folds part them.
    settings |= {"as_in_papers": True, "fit_intercept": False}
    scores = run_study({"X": (X, y)}, "tanh", [3], **settings)["X"].scores
    expected = [-0.21968093528502686, -0.31014819084178, -0.13877964938992005, -0.02230390365041912]
    np.testing.assert_allclose(scores.ravel(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        ("normal", [1.3040000451301372, 0.9470809631292422, -0.7037352358069926]),
        ("orthogonal", [-0.8288355951220818, 0.5594922307401815, -0.6212860996591805]),
    ],
)
def test_the_other_inits(init, expected):
    W, b = fastelm.random_layer(2, 3, 0, init=init)
    np.testing.assert_allclose([*W[:, -1], b[-1]], expected, rtol=1e-13)
