"""AutoELM and kernel ELM give one model for one table, however its numbers are written."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import fastelm

MODELS = {
    "auto": fastelm.AutoELMRegressor(effort=0.1, random_state=0, n_threads=1),
    "kernel": fastelm.KernelELMRegressor(n_threads=1),
    "centres": fastelm.KernelELMRegressor(n_centers=30, random_state=0, n_threads=1),
}
RANDOM = np.random.default_rng(0)
# The last column has 0.1 + 0.2 beside 0.3.
X = np.c_[RANDOM.normal(size=(120, 2)), (RANDOM.integers(5, size=(2, 120)) / 10).sum(axis=0)]
Y = np.sin(2 * X[:, 0]) + np.sin(6 * X[:, 2]) + 0.2 * RANDOM.normal(size=120)
WEIGHTS, NOISE = RANDOM.uniform(0.5, 2, 120), RANDOM.normal(size=120)

# Each takes a function that fits and predicts, and gives predictions in the original units.
CHANGES = {
    "units": lambda run: run(X * [1e-300, 1e300, 0.37], Y),
    "offset": lambda run: run(np.add(X, [1.7e9, -40, 0]), Y),
    "rounding": lambda run: run(X.round(12), Y),
    "float32": lambda run: run(X.astype(np.float32), Y),
    "sparse": lambda run: run(sparse.csr_array(X), Y),
    "small target": lambda run: run(X, 1e-300 * Y) / 1e-300,
    "large target": lambda run: run(X, 1e300 * Y) / 1e300,
    "target's offset": lambda run: run(X, Y + 1.7e9) - 1.7e9,
    "noisy target": lambda run: run(X, np.c_[1e4 * NOISE, Y])[:, 1],
    "heavy weights": lambda run: run(X, Y, 1e300 * WEIGHTS),
    "light weights": lambda run: run(X, Y, 1e-300 * WEIGHTS),
    "absent row": lambda run: run(np.r_[X, [[1e20, 0, 7]]], np.r_[Y, -1e9], np.r_[WEIGHTS, 0])[:-1],
}


@cache
def expected(name):
    return clone(MODELS[name]).fit(X, Y, WEIGHTS).predict(X)


@pytest.mark.filterwarnings("ignore:.*(is a constant|far outside)")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("change", CHANGES)
def test_the_model_is_the_same(change, name):
    def run(features, targets, weights=WEIGHTS):
        return clone(MODELS[name]).fit(features, targets, weights).predict(features)

    assert_allclose(CHANGES[change](run), expected(name), atol=1e-4)


def test_rounding_in_a_new_row_does_not_move_autoelm():
    model = clone(MODELS["auto"]).fit(X, Y)
    assert_allclose(model.predict(X.round(10)), model.predict(X), atol=1e-6)


def test_a_code_far_from_the_values_does_not_make_them_look_like_rounding():
    coded = np.where(np.arange(120)[:, None] % 3 == 0, [1e20, 1e20, 1e20], X)
    real = coded[:, 0] < 1e20
    assert clone(MODELS["auto"]).fit(coded, X[:, 0] * real).score(X[real], X[real, 0]) > 0.95


@pytest.mark.filterwarnings("ignore:the model is a constant")
def test_many_noisy_targets_do_not_hurt_a_clean_one():
    clean = np.sin(2 * X[:, 0])
    targets = np.insert(np.random.default_rng(1).normal(size=(120, 9)), 4, clean, axis=1)
    predicted = clone(MODELS["auto"]).fit(X, targets).predict(X)
    assert_allclose(predicted[:, 4], clone(MODELS["auto"]).fit(X, clean).predict(X), atol=1e-9)


@pytest.mark.parametrize("name", ["auto", "kernel"])
@pytest.mark.parametrize("weight", [1, 1 / 1000])
def test_rows_that_repeat_by_chance_are_separate_observations(name, weight):
    bits = np.random.default_rng(0).integers(2, size=(1000, 3))
    parity = bits.sum(axis=1) % 2
    model = clone(MODELS[name]).fit(bits, parity, np.full(1000, weight))
    assert model.score(bits, parity) > 0.99


def test_whole_weights_on_few_values_do_not_make_noise_look_learnable():
    random = np.random.default_rng(0)
    people = random.integers([30, 4, 3], size=(1400, 3))
    y = people[:, 0] / 9 + random.normal(size=1400)
    model = clone(MODELS["auto"]).fit(people[:400], y[:400], random.integers(1, 30, 400))
    assert model.score(people[400:], y[400:]) > 0.4  # the truth has 0.48


def test_survey_weights_are_not_taken_for_repeats():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"age": random.integers(18, 80, 400), "region": [*"abcd"] * 100})
    y, weights = people.age / 20 + random.normal(size=400), random.uniform(0.5, 1.5, 400)
    small, large = (clone(MODELS["auto"]).fit(people, y, k * weights) for k in (1, 20))
    assert_allclose(large.predict(people), small.predict(people), atol=1e-9)
