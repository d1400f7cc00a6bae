"""What AutoELM's members find, and that they grow only where that pays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

from fastelm import AutoELMClassifier, AutoELMRegressor


@pytest.fixture
def random():
    return np.random.default_rng(0)


def held_out_score(X, y):
    model = AutoELMRegressor(effort=0.5, random_state=0, n_threads=1)
    return model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])


def test_a_rule_of_ten_conditions_is_found(random):
    X = random.uniform(size=(6000, 14))
    assert held_out_score(X, (X[:, :10] > 0.1).all(axis=1) - 0.5) > 0.9


def test_columns_that_matter_only_together_are_found(random):
    X = random.uniform(-1, 1, (6000, 20))
    assert held_out_score(X, np.sign(X[:, 3] * X[:, 11]) + 0.1 * random.normal(size=6000)) > 0.9


def test_many_classes_near_their_best_loss_on_any_number_of_threads(random):
    centres, y = 1.5 * random.normal(size=(40, 8)), np.arange(3000) % 40
    X = centres[y] + random.normal(size=(3000, 8))
    best = softmax(X[2000:] @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
    one, two = (
        AutoELMClassifier(effort=0.2, random_state=0, n_threads=n)
        .fit(X[:2000], y[:2000])
        .predict_proba(X[2000:])
        for n in (1, 2)
    )
    assert_array_equal(one, two)
    assert log_loss(y[2000:], one) < 1.4 * log_loss(y[2000:], best)
