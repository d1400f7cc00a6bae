"""The path with several penalties, an intercept and row weights, against refits."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._backend.path import held_out_outputs
from naive import contract_ratios, hidden_problem

SIZES, FOLD_IDS = np.array([7, 110, 135, 260]), np.arange(150) % 5
rng = np.random.default_rng(0)
WEIGHTS = {
    "equal": None,
    "spread": np.exp(2 * rng.normal(size=150)),
    "some zero": 1.0 * rng.integers(0, 3, 150),
    "one tiny": np.where(np.arange(150) == 5, 1e-30, 2.0),
    "one heavy": np.where(np.arange(150) == 5, 1e7, 1.0),
}


def path(H, T, alpha, intercept=False, weights=None, sizes=SIZES, fold_ids=FOLD_IDS):
    options = {"fit_intercept": intercept, "weights": weights}
    outputs = held_out_outputs(H, T, list(sizes), fold_ids, np.ravel(alpha).tolist(), **options)
    return outputs if np.ndim(alpha) else outputs[0]


def assert_contract(H, T, alphas, intercept, weights=None, sizes=SIZES, fold_ids=FOLD_IDS):
    surface = path(H, T, alphas, intercept, weights, sizes, fold_ids)
    for alpha, outputs in zip(alphas, surface, strict=True):
        ratios = contract_ratios(outputs, H, T, sizes, fold_ids, alpha, [0, 1], intercept, weights)
        assert ratios.max() <= 1, alpha


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("activation", "intercept"), [("mish", False), ("sigmoid", True), ("identity", True)]
)
def test_penalties_intercept_and_weights_together(activation, intercept, weights):
    assert_contract(*hidden_problem(activation), [1e-3, 0, 1e20], intercept, WEIGHTS[weights])


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weights", ["equal", "spread", "some zero"])
def test_the_outputs_are_the_estimators(alpha, intercept, weights):
    rng, w = np.random.default_rng(1), WEIGHTS[weights]
    X, T, test = rng.normal(size=(150, 20)), 5 + rng.normal(size=(150, 2)), FOLD_IDS == 0
    for width in 30, 260:
        model = fastelm.ELMRegressor(
            n_hidden=width,
            activation="tanh",
            alpha=alpha,
            fit_intercept=intercept,
            scale=None,
            random_state=0,
        )
        model.fit(X[~test], T[~test], sample_weight=None if w is None else w[~test])
        H = fastelm.hidden(X, model.input_weights_, model.biases_, "tanh")
        assert_allclose(
            path(H, T, alpha, intercept, w, [width])[0, test], model.predict(X[test]), atol=1e-7
        )


@pytest.mark.parametrize(
    ("route", "problem", "sizes", "alphas"),
    [
        ("refit", ("tanh", 90, 6, 95), [1, 72, 95], [0, 1]),
        ("first_order", ("tanh", 150, 6, 200), [5, 200], [1e12]),
        ("woodbury", ("tanh", 150, 20, 300), [160, 300], [0, 1]),
        ("whitened_woodbury", ("sigmoid", 150, 3, 300), [200, 300], [0, 1e-10]),
        ("ridge_woodbury", ("sigmoid", 260, 5, 400, 0.025), [400], [0]),
        ("cholesky_leave_out", ("tanh", 150, 20, 100), [10, 100], [0, 1]),
        ("householder_leave_out", ("identity", 150, 6, 100), [3, 100], [0, 1e-8]),
        ("ridge_leave_out", ("sigmoid", 800, 4, 260, 0.03), range(220, 261, 4), [0]),
        ("short_folds", ("tanh", 600, 6, 20), [5, 20], [0, 1]),
    ],
)
def test_every_route_takes_an_intercept_and_weights(caplog, route, problem, sizes, alphas):
    H, T = hidden_problem(*problem)
    rows = np.arange(len(H))
    with caplog.at_level(logging.DEBUG, "fastelm.trace"):
        assert_contract(H, T + 3, alphas, True, 1.0 + rows % 3, sizes, rows % 5)
    steps = [
        step
        for step in caplog.records[-1].steps
        if step.route == route and step.verdict != "refused"
    ]
    assert len({step.alpha for step in steps}) == (1 if route == "short_folds" else len(alphas))


def test_penalties_share_their_preparation_and_give_what_each_does_alone(caplog):
    (H, T), alphas = hidden_problem("tanh", 600, width=20), [1.0, 0.0, 1e-3, 1.0]
    shape = {"sizes": [5, 20], "fold_ids": np.arange(600) % 6 - 1}
    with caplog.at_level(logging.DEBUG, "fastelm.trace"):
        together = path(H, T, alphas, **shape)
    routes = [step.route for step in caplog.records[-1].steps]
    assert routes == ["short_folds", "shared_gram"] + 4 * ["cholesky_leave_out"]
    assert_allclose(together, [path(H, T, alpha, **shape) for alpha in alphas], atol=1e-10)
    assert (np.isnan(together) == (shape["fold_ids"] < 0)[:, None]).all()


@pytest.mark.parametrize("n_rows", [20, 150, 1000])
@pytest.mark.parametrize("value", [0, 0.1, 1e200])
def test_constant_neurons_leave_the_weighted_training_mean(n_rows, value):
    rng, fold_ids = np.random.default_rng(0), np.arange(n_rows) % 2
    T, weights = rng.random((n_rows, 1)), 1 + rng.random(n_rows)
    means = np.bincount(fold_ids, weights * T[:, 0]) / np.bincount(fold_ids, weights)
    outputs = path(
        np.full((n_rows, 260), float(value)), T, [0, 1], True, weights, fold_ids=fold_ids
    )
    assert np.abs(outputs[..., 0] - means[1 - fold_ids]).max() < 1e-10


@pytest.mark.parametrize("weights", ["equal", "spread"])
def test_repeated_rows_an_outlier_and_a_jump_in_scale(weights):
    H, T = hidden_problem("tanh", n_features=20, width=600)
    H[:, 400:] *= 100
    H[0] *= 1e4
    H[100:110], H[140] = H[1:11], 0
    assert_contract(H, T, [0, 1], True, WEIGHTS[weights], [100, 300, 600])


@pytest.mark.parametrize(("h_scale", "w_scale"), [(2.0**500, 2.0**-1000), (2.0**-500, 2.0**1000)])
def test_the_units_of_h_and_the_weights_cancel(h_scale, w_scale):
    (H, T), weights = hidden_problem("tanh", n_features=20), WEIGHTS["some zero"]
    scaled = path(H * h_scale, T, [0, 1], True, weights * w_scale)
    assert_allclose(scaled, path(H, T, [0, 1], True, weights), atol=1e-7)
