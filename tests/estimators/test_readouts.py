"""ReadoutClassifier and ReadoutRegressor, against scikit-learn's ridges."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeClassifierCV, RidgeCV
from sklearn.utils import estimator_checks

import fastelm
from fastelm import ReadoutClassifier, ReadoutRegressor
from naive_models import class_data, regression_data

PENALTIES = np.roll(np.logspace(-2, 3, 31), 1).tolist()
TASKS = ["two classes", "classes", "labels", "one target", "targets"]


def problem(task, n_rows=120, n_features=8):
    """Our class and scikit-learn's, features that are neither centred nor alike in scale, and y."""
    X, T = regression_data(n_rows, n_features, 3)
    X = X * np.linspace(0.5, 3, n_features) + 1
    if "target" in task:
        return ReadoutRegressor, Ridge, X, T if task == "targets" else T[:, 0]
    y = {
        "two classes": np.where(T[:, 0] > 3, "yes", "no"),
        "classes": T.argmax(axis=1),
        "labels": (T > [3, 3.3, 3.6]).astype(int),
    }[task]
    return ReadoutClassifier, RidgeClassifier, X, y


def answers(model, X):
    if isinstance(model, ReadoutRegressor):
        return model.predict(X)
    return np.column_stack([model.decision_function(X), model.predict_proba(X)])


@estimator_checks.parametrize_with_checks(
    [ReadoutClassifier(n_threads=1), ReadoutRegressor(n_threads=1)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [ReadoutClassifier, ReadoutRegressor])
def test_feature_names_are_checked(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", [(120, 8), (40, 90)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_fixed_penalty_gives_scikit_learns_ridge(task, shape, fit_intercept):
    kind, peer_kind, X, y = problem(task, *shape)
    X[np.abs(X) < 1] = 0
    weights, new = np.arange(len(X)) % 3, 1e3 * X[:9] - 7
    peer = peer_kind(0.7, fit_intercept=fit_intercept).fit(X, y, weights)
    for form in np.asarray, sparse.csc_array:
        model = kind(0.7, fit_intercept=fit_intercept).fit(form(X), y, weights)
        assert model.alpha_ == 0.7
        assert model.coef_.shape == peer.coef_.shape
        assert_allclose(model.coef_, peer.coef_, atol=1e-9)
        assert_allclose(model.intercept_, peer.intercept_, atol=1e-9)
        assert not fit_intercept or np.shape(model.intercept_) == np.shape(peer.intercept_)
        outputs = getattr(model, "decision_function", model.predict)(form(new))
        assert_allclose(outputs, new @ peer.coef_.T + peer.intercept_, atol=1e-6, strict=True)
        if kind is ReadoutClassifier:
            assert_array_equal(model.classes_, peer.classes_)
            assert_array_equal(model.predict(X), peer.predict(X), strict=True)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3, 1: 1, 2: 0.5}])
def test_class_weights(class_weight):
    X, y = class_data(120)
    model, peer = (
        kind(2.0, class_weight=class_weight).fit(X, y)
        for kind in (ReadoutClassifier, RidgeClassifier)
    )
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-10)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", [(200, 30), (40, 90)])
def test_a_list_is_chosen_from_by_leave_one_out(task, shape):
    kind, _, X, y = problem(task, *shape)
    peer = RidgeClassifierCV(PENALTIES)
    if kind is ReadoutRegressor:
        peer = RidgeCV(PENALTIES, alpha_per_target=True)
    model, peer = kind(np.array(PENALTIES)).fit(X, y), peer.fit(X, y)
    assert_array_equal(model.alpha_, peer.alpha_)
    assert_allclose(model.coef_, peer.coef_, atol=1e-9)


def test_far_cells_and_targets_and_ids_are_used_as_they_are():
    X, T = regression_data(3000)
    X[7, 0], T[9, 1] = 1e4, 1e6
    X = pd.DataFrame(X, columns=["a", "b", "c", "d", "id"]).assign(id=np.arange(3000), d=2.0)
    expected = Ridge(1.0).fit(X, T).predict(X)
    streamed = ReadoutRegressor(1.0)
    for rows in slice(5), slice(5, 2500), slice(2500, None):
        streamed.partial_fit(X[rows], T[rows])
    for model in ReadoutRegressor(1.0).fit(X, T), streamed:
        assert_allclose(model.predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_features_are_read_in_any_layout_and_a_row_gives_the_same_bits_alone(dtype):
    _, _, X, y = problem("classes", 130, 600)
    model, X = ReadoutClassifier(1.0).fit(X, y), X.astype(dtype)
    outputs = model.decision_function(X)
    assert_allclose(outputs, X @ model.coef_.T + model.intercept_, atol=1e-12)
    for same in np.asfortranarray(X), X[:, ::-1].copy()[:, ::-1], X.repeat(2, axis=1)[:, ::2]:
        assert_array_equal(model.decision_function(same), outputs)
    assert_array_equal(model.decision_function(X[100:101]), outputs[100:101])


def test_a_few_rows_of_very_many_features_need_no_square_matrix():
    X = sparse.csr_array((np.ones(6), (np.arange(6), 10_000 * np.arange(6))), (6, 80_000))
    model = ReadoutRegressor(1.0, fit_intercept=False).fit(X, np.arange(6.0))
    assert_allclose(model.predict(X), np.arange(6) / 2, atol=1e-12)


def test_each_label_has_a_calibrated_probability():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    truth = 1 / (1 + np.exp(-2 * X[:, :3] - [0, -3, 2]))
    Y = np.column_stack([rng.random(truth.shape) < truth, np.zeros(4000, bool)])
    model = ReadoutClassifier().fit(X, sparse.csr_array(Y))
    probabilities = model.predict_proba(X)
    assert np.abs(probabilities[:, :3] - truth).mean() < 0.05
    assert probabilities[:, 3].max() < 0.01
    assert_array_equal(probabilities > 0.5, model.predict(X))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sparse_labels_of_any_type_give_the_model_of_dense_ones(method, dtype):
    X = np.random.default_rng(0).normal(size=(60, 4))
    Y = (X[:, :3] > 0).astype(dtype)
    model = getattr(ReadoutClassifier(1.0), method)(X, sparse.csr_array(Y))
    assert_allclose(model.coef_, ReadoutClassifier(1.0).fit(X, Y).coef_, atol=1e-12)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("n_rows", "alpha"), [(300, "auto"), (300, PENALTIES), (5000, 0.5)])
def test_a_stream_ends_where_fit_does(task, n_rows, alpha):
    kind, _, X, y = problem(task, n_rows)
    whole, streamed = kind(alpha).fit(X, y), kind(alpha)
    for rows in np.split(np.arange(n_rows), [1, 2, 40, n_rows // 2]):
        streamed.partial_fit(X[rows], y[rows])
    continued = kind(alpha).fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    for model in streamed, continued:
        assert_allclose(model.alpha_, whole.alpha_)
        assert_allclose(model.coef_, whole.coef_, atol=1e-9)
        assert_allclose(answers(model, X), answers(whole, X), atol=1e-6 if n_rows < 1000 else 0.1)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_saved_readout_predicts_and_goes_on(task, keep_rows, tmp_path):
    kind, _, X, y = problem(task, 400)
    model = kind([0.5, 1e4]).partial_fit(X[:300], y[:300])
    fastelm.save(model, tmp_path / "a.elm", keep_rows=keep_rows)
    assert (X[5].tobytes() in (tmp_path / "a.elm").read_bytes()) == keep_rows
    for copy in fastelm.load(tmp_path / "a.elm"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert_array_equal(answers(copy, X), answers(model, X))
        copy.partial_fit(X[300:], y[300:])
        assert_allclose(copy.coef_, clone(model).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("n_rows", [200, 3000])
@pytest.mark.parametrize(("usual", "n_others"), [(0, 0), (0, 1), (1, 0), (1, 2), (0, 40)])
def test_a_label_of_a_very_few_rows_is_not_saved_in_exact_sums(n_rows, usual, n_others, tmp_path):
    _, _, X, Y = problem("labels", n_rows)
    Y[:, 2] = usual ^ (np.arange(n_rows) < n_others)
    fastelm.save(ReadoutClassifier(1.0).fit(X, Y), tmp_path / "a.elm")
    assert (b"evidence.factor" in (tmp_path / "a.elm").read_bytes()) == (0 < n_others < 5)


def test_what_a_readout_refuses_leaves_it_as_it_was():
    _, _, X, Y = problem("labels")
    model = ReadoutClassifier().partial_fit(X, Y, classes=range(3))
    before = pickle.dumps(model)
    for arguments, message in [
        ((X, Y[:, 0]), "matrix of labels in every batch"),
        ((X, Y[:, :2]), "2 targets, but the model has 3"),
        ((X, Y, [0, 1]), "names 2 labels"),
        ((X, 2 * Y), "only 0 and 1"),
        ((X * np.nan, Y), "NaN"),
        ((X + np.inf, Y), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
        assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="sample_weight instead"):
        ReadoutClassifier(class_weight="balanced").fit(X, Y)
    with pytest.raises(ValueError, match="could not convert"):
        ReadoutClassifier().fit(pd.DataFrame(X).assign(soil="clay").rename(columns=str), Y)
    for alpha in "best", -1, [], [1, np.nan], [[1, 2]], None:
        with pytest.raises(ValueError, match="alpha"):
            ReadoutClassifier(alpha).fit(X, Y)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_a_loaded_readout_keeps_to_its_list_of_penalties(kind, tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = np.c_[X[:, 0], np.sin(50 * X[:, 1])]
    fastelm.save(fastelm.ReadoutRegressor(kind([1e-3, 1e4])).fit(X, y), tmp_path / "a.elm")
    model = fastelm.load(tmp_path / "a.elm").partial_fit(X[:1], y[:1])
    assert model.alpha_.tolist() == [1e-3, 1e4]
    model.set_params(alpha=[0, 0.1, 5, 100]).partial_fit(X[1:2], y[1:2])
    assert model.alpha_.tolist() == [0.1, 100]


@pytest.mark.parametrize("alpha", [10.0, "auto", [1, 1e4]])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_wide_stream_holds_its_few_rows_and_no_square(alpha, start):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(100, 3000)), np.arange(100) // 25, rng.uniform(1, 2, 100)
    X[70] = X[60]
    model = fastelm.ReadoutClassifier(alpha)
    getattr(model, start)(X[:40], y[:40], sample_weight=w[:40])
    for rows in slice(40, 41), slice(41, 65), slice(65, 100):
        model.partial_fit(X[rows], y[rows], sample_weight=w[rows]).predict(X[:1])
    whole = fastelm.ReadoutClassifier(alpha).fit(X, y, w)
    assert_allclose(model.coef_, whole.coef_, atol=1e-10)
    assert_allclose(model.predict_proba(X + 1), whole.predict_proba(X + 1), atol=1e-6)
    assert len(pickle.dumps(model)) < 8 * 3000**2 / 4
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(X[:1] * 1e200, y[:1])
