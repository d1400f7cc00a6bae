"""Kernel ELM against its formulas in NumPy, on scikit-learn's kernel matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import fastelm
from fastelm import KernelELMClassifier, KernelELMRegressor
from fastelm._estimators.data import training_rows

rng = np.random.default_rng(0)
X, NEW = rng.uniform(0, 2, size=(150, 5)), rng.uniform(0, 2, size=(40, 5))
X[:5] = X[5:10]  # equal rows, with targets that differ
Y = np.c_[np.sin(2 * X[:, 0]) * X[:, 1], X[:, 2] ** 2] + rng.normal(0, 0.2, (150, 2))
WEIGHTS = rng.uniform(0.5, 2, 150)
KERNELS = ["rbf", "laplacian", "linear", "poly", "sigmoid", "cosine", "chi2", "additive_chi2"]


def gram(kernel, A, B):
    return pairwise_kernels(A, B, kernel, filter_params=True, gamma=0.4, degree=4, coef0=0.7)


def textbook(K, T, weights, alpha, intercept):
    """A and c."""
    system = K + np.diag(alpha / weights)
    if not intercept:
        return np.linalg.solve(system, T), 0
    ones = np.ones((len(K), 1))
    both = np.linalg.solve(np.block([[system, ones], [ones.T, 0]]), np.r_[T, 0 * T[:1]])
    return both[:-1], both[-1]


def merged(points, T, weights):
    """Equal rows as one, which gives the same model. Apart, a tiny penalty makes their A huge."""
    distinct, places = np.unique(points, axis=0, return_inverse=True)
    shares = (places == np.arange(len(distinct))[:, None]) * weights
    return distinct, shares @ T / shares.sum(1, keepdims=True), shares.sum(1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("alpha", [0.01, 30.0, "auto"])
@pytest.mark.parametrize("intercept", [False, True])
def test_the_exact_model(kernel, alpha, intercept):
    model = KernelELMRegressor(kernel, gamma=0.4, degree=4, coef0=0.7, alpha=alpha, scale=None)
    model.set_params(fit_intercept=intercept).fit(X, Y, WEIGHTS)
    assert model.alpha_.shape == (2,) if alpha == "auto" else model.alpha_ == alpha
    points, T, weights = merged(X, Y, WEIGHTS)
    for m, penalty in enumerate(np.broadcast_to(model.alpha_, 2)):
        A, c = textbook(gram(kernel, points, points), T[:, m], weights, penalty, intercept)
        assert_allclose(model.predict(NEW)[:, m], gram(kernel, NEW, points) @ A + c, atol=1e-7)
    own = gram(kernel, NEW, model.centers_) @ model.output_weights_ + model.intercept_
    assert_allclose(model.predict(NEW), own, atol=1e-7)


@pytest.mark.parametrize(
    ("gamma", "value"), [("scale", 1 / (5 * X.var())), ("auto", 0.2), (None, 0.2)]
)
def test_gamma_as_in_scikit_learn(gamma, value):
    model = KernelELMRegressor(gamma=gamma, alpha=1.0, fit_intercept=False, scale=None)
    expected = KernelRidge(kernel="rbf", gamma=value).fit(X, Y[:, 0]).predict(NEW)
    for data in (X, sparse.csr_array(X)):
        assert_allclose(model.fit(data, Y[:, 0]).predict(NEW), expected, atol=1e-10)
        assert model.gamma_ == pytest.approx(value)


def test_auto_takes_the_least_leave_one_out_error():
    points, y = X[10:70], Y[10:70, :1]
    model = KernelELMRegressor(gamma=0.4, scale=None).fit(points, y)
    K = gram("rbf", points, points)

    def error(alpha):
        total = 0
        for i, rest in enumerate(~np.eye(60, dtype=bool)):
            A, c = textbook(K[rest][:, rest], y[rest], np.ones(59), alpha, True)
            total += (K[i, rest] @ A + c - y[i]).item() ** 2
        return total

    assert np.argmin([error(model.alpha_ * 10 ** (k / 2)) for k in range(-3, 4)]) == 3


def test_near_copies_do_not_lower_the_penalty():
    points, y = X[10:], Y[10:, 0]
    twice = np.r_[points, points + np.random.default_rng(2).normal(0, 1e-3, points.shape)]
    exact_copies = KernelELMRegressor().fit(points, y, 2)
    near_copies = KernelELMRegressor().fit(twice, np.r_[y, y])
    assert near_copies.alpha_ == pytest.approx(exact_copies.alpha_, rel=0.05)


def test_centres_give_the_nystrom_model():
    model = KernelELMRegressor(gamma=0.4, alpha=0.1, n_centers=30, fit_intercept=False, scale=None)
    C = model.set_params(random_state=0).fit(X, Y, WEIGHTS).centers_
    assert len({*map(tuple, C)} & {*map(tuple, X)}) == 30
    H = rbf_kernel(X, C, gamma=0.4)
    A = np.linalg.solve(H.T * WEIGHTS @ H + 0.1 * rbf_kernel(C, gamma=0.4), H.T * WEIGHTS @ Y)
    assert_allclose(model.predict(NEW), rbf_kernel(NEW, C, gamma=0.4) @ A, atol=1e-8)
    assert_array_equal(model.fit(X[::-1], Y[::-1]).centers_, C)
    assert {*map(tuple, model.set_params(random_state=1).fit(X, Y).centers_)} != {*map(tuple, C)}


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_learns_from_centres_and_is_saved(kernel, tmp_path):
    model = KernelELMRegressor(kernel, gamma=0.2, n_centers=40, scale="minmax", random_state=0)
    assert model.fit(X, Y[:, 1]).score(NEW, NEW[:, 2] ** 2) > 0.7
    fastelm.save(model, tmp_path / "model", keep_rows=True)
    assert_array_equal(fastelm.load(tmp_path / "model").predict(NEW), model.predict(NEW))


@pytest.mark.parametrize("n_centers", [None, 60])
def test_probabilities_are_near_the_true_ones(n_centers):
    generator = np.random.default_rng(1)
    points = generator.normal(size=(1100, 2))
    truth = 1 / (1 + np.exp(-3 * points[:, 0] * points[:, 1]))
    labels = generator.random(1100) < truth
    models = [KernelELMClassifier(n_centers=n_centers, random_state=0, n_threads=n) for n in (1, 3)]
    found = [each.fit(points[:600], labels[:600]).predict_proba(points[600:]) for each in models]
    assert np.abs(found[0][:, 1] - truth[600:]).mean() < 0.06
    assert_array_equal(*found)


@pytest.mark.parametrize(
    "model", [KernelELMClassifier(), KernelELMRegressor(n_centers=100)], ids=str
)
def test_scikit_learn_checks_of_kernel_elm(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("kernel", KERNELS)
def test_constant_features_give_the_mean(kernel):
    model = KernelELMRegressor(kernel).fit(np.ones((150, 5)), Y)
    assert_allclose(model.predict(np.ones((1, 5)))[0], Y.mean(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "precomputed"}, "kernel must be one of rbf"),
        ({"gamma": "median"}, "gamma must be"),
        ({"gamma": -1}, "gamma"),
        ({"n_centers": 0}, "n_centers"),
        ({"degree": 2.5}, "degree"),
        ({"kernel": "chi2"}, "scale='minmax'"),
        ({"kernel": "poly", "degree": 900, "gamma": 10}, "kernel overflows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        KernelELMRegressor(**options).fit(X, Y)


def test_too_many_rows_for_the_exact_model():
    rows = np.arange(300_000.0)
    with pytest.raises(MemoryError, match="set n_centers"):
        KernelELMRegressor().fit(rows[:, None], rows)


@pytest.mark.parametrize("kernel", ["sigmoid", "rbf"])
def test_each_target_may_be_given_its_own_penalty(kernel):
    both = KernelELMRegressor(kernel, alpha=[0.01, 30.0]).fit(X, Y).predict(NEW)
    for m, alpha in enumerate([0.01, 30.0]):
        alone = KernelELMRegressor(kernel, alpha=alpha).fit(X, Y[:, m])
        assert_allclose(both[:, m], alone.predict(NEW), atol=1e-7)


@pytest.mark.parametrize("n_centers", [None, 60])
@pytest.mark.parametrize("alpha", [0.1, "auto"])
@pytest.mark.parametrize(
    ("kernel", "factor"), [("poly", 30), ("poly", 1e4), ("poly", 1e7), ("linear", 1e9)]
)
def test_the_solver_survives_a_large_row(kernel, factor, alpha, n_centers):
    """The row is put past the encoder, which would take it for wild."""
    points, y = X[10:], X[10:, 2] ** 2 - X[10:, 3]
    model = KernelELMRegressor(kernel, gamma=0.3, alpha=alpha, n_centers=n_centers, scale=None)
    model.set_params(random_state=0)
    rows, meaning = training_rows(model, points, y, None)
    large = rows._replace(X=np.r_[factor * np.eye(5)[:1], points[1:]])
    clean, fitted = (model._fitted(each, meaning) for each in (rows, large))
    scores = [r2_score(NEW[:, 2] ** 2 - NEW[:, 3], each.predict(NEW)) for each in (clean, fitted)]
    assert scores[1] > scores[0] - 0.01
