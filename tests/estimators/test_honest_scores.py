"""Near copies and rare classes, on which a plain leave-one-out sample would mislead."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, r2_score

import fastelm
from fastelm import ELMClassifier, ELMRegressor, ELMRegressorCV
from naive_models import hidden_of, ridge

ONE_LAYER = {"activation": "mish", "weight_scale": 0.5, "dropout": 0, "random_state": 0}


def with_copies(n_originals, n_copies, noise):
    X, y = make_friedman1(n_originals + 1000, noise=1, random_state=0)
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.repeat(np.arange(n_originals), n_copies))
    copies = X[rows] + noise * X.std() * rng.normal(size=X[rows].shape)
    return copies, y[rows], rows, X[n_originals:], y[n_originals:]


# Primal, dual, and more rows than the sample holds.
@pytest.mark.parametrize(("n_copies", "n_hidden"), [(3, 500), (2, 700), (20, 400)])
def test_near_copies_do_not_make_auto_interpolate(n_copies, n_hidden):
    X, y, _, X_test, y_test = with_copies(300, n_copies, 1e-3)
    assert ELMRegressor(n_hidden, random_state=0).fit(X, y).score(X_test, y_test) > 0.7
    search = ELMRegressorCV(n_hidden, **ONE_LAYER).fit(X, y)
    assert search.best_score_ == pytest.approx(search.score(X_test, y_test), abs=0.06)


@pytest.mark.parametrize("n_hidden", [10, 150])
def test_the_score_is_that_of_leaving_each_group_out(n_hidden):
    X, y, groups, *_ = with_copies(40, 3, 1e-7)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    search = ELMRegressorCV(n_hidden, alpha=0.1, scale=None, **ONE_LAYER).fit(X, y, weights)
    H, outputs = hidden_of(search, X), np.empty((len(y), 1))
    for out in groups == np.arange(40)[:, None]:
        B, c = ridge(H[~out], y[~out, None], 0.1, True, weights[~out])
        outputs[out] = H[out] @ B + c
    expected = r2_score(y, outputs, sample_weight=weights)
    assert search.best_score_ == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("n_copies", "n_hidden"), [(3, 500), (5, 500), (12, 400)])
def test_a_stream_keeps_near_copies_together(n_copies, n_hidden):
    X, y, _, X_test, y_test = with_copies(300, n_copies, 1e-3)
    model = ELMRegressor(n_hidden, random_state=0)
    for start in range(0, len(y), 300):
        model.partial_fit(X[start : start + 300], y[start : start + 300])
    assert model.score(X_test, y_test) > 0.7


def rare_class(n_rows, n_common, seed):
    """The last class is one row in a thousand, and overlaps the others."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    y = np.digitize(X[:, 7], np.linspace(-3, 3, n_common + 1)[1:-1])
    y[::1000] = n_common
    X[::1000, :4] += 1.2
    return X, y


@pytest.mark.parametrize("n_common", [1, 2])
@pytest.mark.parametrize("streams", [False, True])
def test_a_rare_class_gets_probabilities_as_good_as_platts(streams, n_common, tmp_path):
    (X, y), (X_test, y_test) = rare_class(50_000, n_common, 0), rare_class(100_000, n_common, 1)
    model = ELMClassifier(40, random_state=0)
    rival = CalibratedClassifierCV(model, cv=3).fit(X, y)
    if streams:
        for rows in np.split(np.arange(len(y)), 10):
            model.partial_fit(X[rows], y[rows])
    else:
        model.fit(X, y)
    ours, theirs = (each.predict_proba(X_test) for each in (model, rival))
    is_rare = y_test == n_common
    assert log_loss(is_rare, ours[:, -1]) < 0.85 * log_loss(is_rare, np.full(len(y_test), 1e-3))
    assert log_loss(is_rare, ours[:, -1]) < 1.05 * log_loss(is_rare, theirs[:, -1])

    far = np.vstack([X_test[:500], 5 * X_test[:500]])
    assert_array_equal(model.predict_proba(far).argmax(axis=1), model.predict(far))
    fastelm.save(model, tmp_path / "rare.elm")
    assert_array_equal(fastelm.load(tmp_path / "rare.elm").predict_proba(X_test[:500]), ours[:500])


def test_an_exported_model_has_the_same_probabilities_for_a_rare_class(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    X, y = rare_class(20_000, 2, 0)
    model = ELMClassifier(20, random_state=0).fit(X, y)
    assert model.__fastelm_model__().readout.link.slopes
    fastelm.to_onnx(model, tmp_path / "rare.onnx")
    rows = np.vstack([X[:300], 3 * X[:300]])
    [found] = runtime.InferenceSession(tmp_path / "rare.onnx").run(["probabilities"], {"X": rows})
    assert_allclose(found, model.predict_proba(rows), rtol=1e-6, atol=1e-12)


def test_the_sample_of_a_rare_class_does_not_depend_on_the_batches():
    X, y = rare_class(40_000, 1, 0)
    whole, parts = (ELMClassifier(10, alpha=1, scale=None, random_state=0) for _ in range(2))
    whole.partial_fit(X, y)
    for rows in np.split(np.argsort(-y, kind="stable"), [10, 500, 20_000]):
        parts.partial_fit(X[rows], y[rows], classes=[0, 1])
    assert_allclose(parts.predict_proba(X[:200]), whole.predict_proba(X[:200]), rtol=1e-6)
