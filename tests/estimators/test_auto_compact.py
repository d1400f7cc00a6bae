"""What AutoELM drops from a finished model, and what it must keep."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from fastelm import AutoELMClassifier, AutoELMRegressor

SETTINGS = {"random_state": 0, "n_threads": 1}


def n_costly(model):
    """The hinges and radial neurons."""
    groups = model.__fastelm_model__().features.groups
    return sum(group.count for group in groups if group.inner.kind != "boxes")


def examples(noise, n_rows=600):
    random = np.random.default_rng(0)
    X = random.normal(size=(2 * n_rows, 4))
    truth = np.sin(X[:, 0] + X[:, 1]) + np.tanh(X[:, 2] * X[:, 3])
    y = truth + noise * random.normal(size=len(X))
    return X[:n_rows], y[:n_rows], X[n_rows:], truth[n_rows:]


def test_noise_leaves_few_neurons_which_still_rank_the_rows():
    X, y, X_new, truth = examples(noise=3)
    noisy = AutoELMRegressor(**SETTINGS).fit(X, y)
    assert np.corrcoef(noisy.predict(X_new), truth)[0, 1] > 0.4
    exact = AutoELMRegressor(**SETTINGS).fit(*examples(noise=0)[:2])
    assert exact.score(X_new, truth) > 0.97
    assert n_costly(noisy) < n_costly(exact) / 2


def test_the_base_rate_is_kept_where_terms_are_dropped():
    X, y, X_new, truth = examples(noise=1)
    model = AutoELMClassifier(**SETTINGS).fit(X, y > 1)
    assert n_costly(model) < 2000
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(np.mean(y > 1), abs=0.015)
    assert roc_auc_score(truth > 0, model.predict_proba(X_new)[:, 1]) > 0.85


def test_the_same_terms_are_dropped_in_any_unit():
    X, y, X_new, _ = examples(noise=1, n_rows=300)
    plain = AutoELMRegressor(**SETTINGS).fit(X, y)
    other = AutoELMRegressor(**SETTINGS).fit(3.7 * X + 11, 1e-9 * (y - 50))
    assert n_costly(other) == n_costly(plain)
    assert_allclose(1e9 * other.predict(3.7 * X_new + 11) + 50, plain.predict(X_new), atol=1e-8)
