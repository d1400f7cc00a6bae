"""Every route of the fit against the definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split

import fastelm
from fastelm import ELMClassifier, ELMRegressor, ELMRegressorCV
from naive_models import (
    class_data,
    hidden_of,
    leave_one_out,
    regression_data,
    ridge,
    sampled_masks,
)

PLAIN = {"scale": None, "random_state": 0}
# Wide, square, tall within the sample, and streamed in several chunks.
SHAPES = [(1, 7), (30, 80), (40, 39), (40, 40), (200, 33), (5100, 130)]


@pytest.mark.parametrize(("n_rows", "n_hidden"), SHAPES)
@pytest.mark.parametrize("activation", ["mish", "identity"])
@pytest.mark.parametrize("alpha", [0, 1e-9, 0.3])
@pytest.mark.parametrize("intercept", [False, True])
def test_fit_is_weighted_least_squares(n_rows, n_hidden, activation, alpha, intercept):
    X, T = regression_data(n_rows)
    weights = np.random.default_rng(1).uniform(0.2, 3, n_rows)
    model = ELMRegressor(n_hidden, activation, alpha=alpha, fit_intercept=intercept, **PLAIN)
    model.fit(X, T, weights)
    B, c = ridge(hidden_of(model, X), T, alpha, intercept, weights)
    fresh = regression_data(50, seed=2)[0]
    expected = hidden_of(model, fresh) @ B + c
    assert_allclose(model.predict(fresh), expected, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("n_hidden", [20, 300])
def test_the_papers_model_is_the_pseudo_inverse_on_the_seeded_layer(n_hidden):
    X, y = class_data(150)
    model = ELMClassifier(n_hidden, "tanh", alpha=0, fit_intercept=False, **PLAIN).fit(X, y)
    W, b = fastelm.random_layer(5, n_hidden, 0)
    assert_array_equal(model.input_weights_, W)
    assert_array_equal(model.biases_, b)
    expected = np.linalg.pinv(np.tanh(X @ W + b)) @ np.eye(3)[y]
    assert_allclose(model.output_weights_, expected, atol=1e-7 * np.abs(expected).max())
    assert not model.intercept_.any()


@pytest.mark.parametrize(("n_rows", "n_hidden"), [(45, 12), (35, 70)])
@pytest.mark.parametrize("activation", ["tanh", "identity"])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("alphas", "rates", "method"),
    [
        ([0, 0.01, 5], [0], "expected"),
        ([0, 0.1], [0.02, 0.3], "expected"),
        ([0.1], [0.2], "sampled"),
        ([0.1, 2], [0.2], "sampled"),
    ],
)
def test_leave_one_out_is_exact(n_rows, n_hidden, activation, intercept, alphas, rates, method):
    X, T = regression_data(n_rows)
    weights = np.random.default_rng(1).uniform(0.2, 3, n_rows)
    settings = {"alpha": alphas, "dropout": rates, "dropout_method": method, "weight_scale": 1}
    search = ELMRegressorCV(n_hidden, activation, fit_intercept=intercept, **settings, **PLAIN)
    results = search.fit(X, T, weights).cv_results_
    H = hidden_of(search, X)
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        penalty, rate, trained = params["alpha"], params["dropout"], H
        if method == "sampled":
            trained = H * sampled_masks(0, n_rows, n_hidden, rate) / (1 - rate)
        else:
            penalty = penalty + rate / (1 - rate) * (weights @ H**2)
        outputs = leave_one_out(H, T, penalty, intercept, weights, trained)
        expected = r2_score(T, outputs, sample_weight=weights)
        limit_taken = activation == "identity" and params["alpha"] == rate == 0
        assert score == pytest.approx(expected, abs=1e-3 if limit_taken else 1e-8)


@pytest.mark.parametrize(("n_rows", "n_hidden"), [(60, 25), (40, 60)])
@pytest.mark.parametrize("rate", [0, 1e-4])
def test_auto_takes_the_penalty_of_least_leave_one_out_error(n_rows, n_hidden, rate):
    X, T = regression_data(n_rows, n_targets=1)
    model = ELMRegressor(n_hidden, dropout=rate, **PLAIN).fit(X, T)
    H = hidden_of(model, X)
    base = rate / (1 - rate) * (H**2).sum(axis=0)
    alphas = model.alpha_ * 10 ** np.arange(-2, 2.1, 0.5)
    errors = [((leave_one_out(H, T, base + alpha) - T) ** 2).sum() for alpha in alphas]
    assert np.argmin(errors) == 4
    assert_allclose(model.output_weights_, ridge(H, T, base + model.alpha_)[0], atol=1e-9)


def test_no_width_collapses():
    X, y = class_data(900)
    for n_hidden in (290, 299, 300, 310):
        auto, plain = (
            ELMClassifier(n_hidden, alpha=alpha, random_state=0)
            .fit(X[:300], y[:300])
            .score(X[300:], y[300:])
            for alpha in ("auto", 0)
        )
        assert auto > plain + 0.15


@pytest.mark.parametrize("n_rows", [40, 6000])
def test_a_weight_is_a_repeated_row_in_any_order(n_rows):
    X, y = class_data(n_rows)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, n_rows)
    copies = rng.permutation(np.repeat(np.arange(n_rows), counts))
    weighted = ELMClassifier(50, random_state=0).fit(X, y, counts)
    repeated = ELMClassifier(50, random_state=0).fit(X[copies], y[copies])
    assert weighted.alpha_ == pytest.approx(repeated.alpha_)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-7)


def test_the_intercept_is_not_penalised():
    X, T = regression_data(3000)
    near, far = (ELMRegressor(20, alpha=1e3, **PLAIN).fit(X, T + shift) for shift in (0, 1e9))
    assert_allclose(far.predict(X) - 1e9, near.predict(X), atol=1e-6)


def test_constant_features_give_the_mean():
    y = np.arange(30.0)
    for alpha in ("auto", 0):
        model = ELMRegressor(10, alpha=alpha, random_state=0).fit(np.full((30, 2), 0.1), y)
        assert_allclose(model.predict([[0.1, 0.1], [5, 5]]), y.mean())


def test_expected_dropout_is_the_fit_to_many_masked_copies():
    X, T = regression_data(40)
    model = ELMRegressor(8, alpha=0, dropout=0.3, **PLAIN).fit(X, T)
    copies = np.tile(hidden_of(model, X), (5000, 1))
    kept = np.random.default_rng(0).random(copies.shape) >= 0.3
    B, c = ridge(copies * kept, np.tile(T, (5000, 1)), 0)
    assert_allclose(model.output_weights_, 0.7 * B, atol=0.02 * np.abs(B).max())
    assert_allclose(model.intercept_, c, atol=0.005)


@pytest.mark.parametrize(("n_rows", "n_hidden"), [(25, 60), (300, 20), (3000, 20)])
def test_sampled_dropout_masks_each_entry_and_scales_the_weights(n_rows, n_hidden):
    X, T = regression_data(n_rows)
    model = ELMRegressor(n_hidden, alpha=0, dropout=0.25, dropout_method="sampled", **PLAIN)
    kept = sampled_masks(0, n_rows, n_hidden, 0.25)
    assert kept.mean() == pytest.approx(0.75, abs=0.03)
    B, _ = ridge(hidden_of(model.fit(X, T), X) * kept, T, 0)
    assert_allclose(model.output_weights_, 0.75 * B, atol=1e-9)


def test_no_dropout_is_exactly_the_plain_model():
    X, T = regression_data(100)
    sampled = ELMRegressor(30, dropout=0, dropout_method="sampled", **PLAIN).fit(X, T)
    assert_array_equal(sampled.predict(X), ELMRegressor(30, **PLAIN).fit(X, T).predict(X))


@pytest.mark.parametrize("scale", ["standard", "minmax", "l2", None])
def test_scaling_dense_and_sparse(scale):
    X, T = regression_data(200)
    X = np.where(X > 0, X * [1, 2, 3, 4, 5], 0)
    # Under "l2", rows with a single nonzero cell would become copies, and be held out together.
    X, T = (each[np.count_nonzero(X, axis=1) > 1] for each in (X, T))
    scaled = {
        "standard": (X - X.mean(axis=0)) / X.std(axis=0),
        "minmax": X / X.max(axis=0),
        "l2": X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300),
        None: X,
    }[scale]
    expected = ELMRegressor(300, "rrelu", **PLAIN).fit(scaled, T).predict(scaled)
    for form in (np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_matrix):
        model = ELMRegressor(300, "rrelu", scale=scale, random_state=0).fit(form(X), T)
        assert_allclose(model.predict(form(X)), expected, atol=1e-8)


def test_float32_with_a_million_rows_keeps_weak_directions():
    X = np.random.default_rng(0).random((1_000_000, 2), dtype=np.float32)
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    model = ELMRegressor(24, "sigmoid", alpha=0, **PLAIN).fit(X, y)
    assert np.linalg.cond(hidden_of(model, X[:2000])) > 1e7
    predicted = model.predict(X[:2000])
    assert predicted.dtype == np.float32
    assert np.abs(predicted - y[:2000]).mean() < 1e-3


@pytest.mark.parametrize(
    ("n_features", "alpha", "unit", "is_safe"),
    [
        (30, 1e-3, 1, True),
        (30, "auto", 1, True),
        (2, 10, 1, True),
        (2, 1e-3, 1, False),
        (30, 0, 1, False),
        (30, 1, 1e-60, False),
        (30, 1, 1e60, False),
    ],
)
def test_float32_products_are_used_only_where_they_are_safe(n_features, alpha, unit, is_safe):
    X = np.random.default_rng(0).standard_normal((26_000, n_features), np.float32)
    y = unit * np.sin(X[:, 0] + X[:, 1], dtype=float)
    wide = X.astype(float)
    single, double = (
        ELMRegressor(200, "sigmoid", alpha=alpha, random_state=0).fit(each, y).predict(wide[:2000])
        for each in (X, wide)
    )
    difference = np.abs(single - double).max() / unit
    assert 1e-9 < difference < 1e-4 if is_safe else difference < 1e-12


@pytest.mark.parametrize(("n_rows", "n_hidden", "rate"), [(1450, 1500, 0), (1500, 1410, 0.2)])
def test_leave_one_out_through_a_band_is_that_of_single_penalties(n_rows, n_hidden, rate):
    X, T = regression_data(n_rows)
    settings = {"dropout": rate, "dropout_method": "sampled", "weight_scale": 1} | PLAIN
    both, one = (ELMRegressorCV(n_hidden, "tanh", alpha=a, **settings) for a in ([0.1, 9], 0.1))
    scores = [each.fit(X, T).cv_results_["mean_test_score"][0] for each in (both, one)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-9)


def test_auto_through_a_band_gives_the_ridge_solution():
    X, T = regression_data(1500)
    model = ELMRegressor(1410, **PLAIN).fit(X, T)
    fixed = ELMRegressor(1410, alpha=model.alpha_, **PLAIN).fit(X, T)
    assert_allclose(model.predict(X), fixed.predict(X), atol=1e-7)


def test_many_outputs_are_solved_as_each_is_alone():
    X, T = regression_data(80, n_targets=1)
    for n_hidden in (30, 100):
        one, many = (ELMRegressor(n_hidden, **PLAIN).fit(X, np.tile(T, n)) for n in (1, 50))
        assert many.alpha_ == pytest.approx(one.alpha_, rel=1e-12)
        assert_allclose(many.predict(X)[:, -1], one.predict(X).ravel(), atol=1e-9)


def test_float32_predictions_are_close_but_their_own():
    X, y = class_data(500, 20)
    X = X.astype(np.float32)
    model = ELMClassifier(300, random_state=0).fit(X, y)
    single, double = model.decision_function(X), model.decision_function(X.astype(float))
    assert 0 < np.abs(single - double).max() < 1e-5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rows_prediction_does_not_depend_on_its_batch(dtype):
    X, y = class_data(250)
    model = ELMClassifier(600, alpha=10, random_state=0).fit(X, y)
    X = X.astype(dtype)
    together = model.decision_function(X)
    for rows in (slice(1), slice(5, 36), slice(100, 133), slice(None, None, -1)):
        assert_array_equal(model.decision_function(X[rows]), together[rows])


@pytest.mark.parametrize("alpha", ["auto", 0])
def test_threads_do_not_change_a_bit(alpha):
    X, y = class_data(12_000, 3)
    one, three = (
        ELMClassifier(150, "sigmoid", alpha=alpha, random_state=0, n_threads=n).fit(X, y)
        for n in (1, 3)
    )
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


def test_probabilities_are_as_good_as_those_of_calibrated_classifier_cv():
    ours, theirs = [], []
    for load in (load_iris, load_wine, load_breast_cancer):
        X, y = load(return_X_y=True)
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
        model = ELMClassifier(200, random_state=0)
        ours.append(log_loss(y_test, model.fit(X, y).predict_proba(X_test)))
        rival = CalibratedClassifierCV(model).fit(X, y)
        theirs.append(log_loss(y_test, rival.predict_proba(X_test)))
    assert np.mean(ours) <= np.mean(theirs)


def test_an_interpolating_model_of_noise_is_not_confident():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(700, 10)), rng.integers(0, 2, 700)
    model = ELMClassifier(400, alpha=0, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[:200], y[:200]) == 1
    assert log_loss(y[200:], model.predict_proba(X[200:])) < np.log(2) + 0.03


@pytest.mark.parametrize("alpha", ["auto", 0, 1e18])
def test_the_likeliest_class_is_the_prediction(alpha):
    X = class_data(90)[0]
    model = ELMClassifier(90, alpha=alpha, random_state=0).fit(X, np.arange(90) % 3)
    X = np.vstack([X, 1e6 * X])
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


@pytest.mark.parametrize("level", fastelm._core.supported_instruction_sets())
def test_every_instruction_set_streams_to_the_ridge_solution(run_python, level):
    script = """
        import numpy as np
        import fastelm

        rng = np.random.default_rng(0)
        X, w = rng.normal(size=(5003, 7)), rng.uniform(0, 2, 5003)
        y = np.sin(X[:, 0])
        for width in (5, 22, 30, 39, 411):  # whole and ragged strips; one tile and several
            model = fastelm.ELMRegressor(width, "tanh", alpha=1.0, scale=None, random_state=0)
            model.fit(X, y, w)
            H = np.tanh(X @ model.input_weights_ + model.biases_)
            H -= np.average(H, 0, w)
            expected = np.linalg.solve(H.T * w @ H + np.eye(width), H.T * w @ y)
            np.testing.assert_allclose(model.output_weights_, expected, atol=1e-8)
        single = X.astype(np.float32)
        model.set_params(n_hidden=470, alpha=1e3)
        fits = [model.fit(each, y, w).output_weights_ for each in (single, single.astype(float))]
        np.testing.assert_allclose(*fits, atol=1e-4 * np.abs(fits[1]).max())
        print(fastelm.build_info()["instruction_set"])
    """
    assert run_python(script, FASTELM_ISA=level) == level
