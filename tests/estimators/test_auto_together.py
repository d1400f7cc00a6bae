"""AutoELM's promises where its parts meet: lookups, responses, intervals and explanations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._model import guided
from fastelm._model.storage import read_file, write_file


def fitted(X, y, **rows):
    return fastelm.AutoELMRegressor(effort=0.03, random_state=0, n_threads=1).fit(X, y, **rows)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rng = np.random.default_rng(0)
    shops = rng.integers(40, size=400)
    X = pd.DataFrame({"shop": [f"shop {k}x" for k in shops], "size": rng.random(400)})
    model = fitted(X, np.exp(rng.normal(size=40)[shops] + X["size"]))
    fastelm.save(model, path := tmp_path_factory.mktemp("stored") / "model.elm")
    return path


@pytest.mark.parametrize(
    "damage",
    [
        *({"n_outputs": count} for count in (2**70, 2**40, 0.5, -1, 0)),
        *({"codebooks": [book]} for book in ([0, -0.25], [0, np.nan], [99, 0.25])),
        *({"tables": [table]} for table in ([[1], [0, 1, 2]], [[0], [0, 1, 3]], [[0], [0]])),
    ],
    ids=str,
)
def test_damaged_lookups_are_refused(damage, stored, tmp_path):
    record = read_file(stored, lambda record: record)
    del record.tensors["description"]
    write_file(record, path := tmp_path / "model.elm")
    assert fastelm.load(path).n_features_in_ == 2
    record.fields["lookups"] |= damage
    write_file(record, path)
    with pytest.raises(ValueError, match="damaged or inconsistent"):
        fastelm.load(path)


@pytest.mark.parametrize("n_groups", [100, 300])
def test_groups_that_differ_only_in_weights_come_in_any_order(n_groups):
    rng = np.random.default_rng(n_groups)
    X = rng.integers(3, size=(400, 1)).astype(float)
    y = X[:, 0] + rng.integers(2, size=400)
    rows = {"sample_weight": rng.integers(1, 4, 400), "groups": rng.integers(n_groups, size=400)}
    order = rng.permutation(400)
    first = fitted(X, y, **rows)
    second = fitted(X[order], y[order], **{name: each[order] for name, each in rows.items()})
    assert_allclose(second.predict(X), first.predict(X), 1e-9)
    assert_allclose(second.predict_interval(X), first.predict_interval(X), 1e-9)


def test_pairs_of_large_categories_reserve_memory_by_the_groups_that_are_kept(monkeypatch):
    claims = []
    monkeypatch.setattr(guided, "require_memory", lambda n_bytes, **_: claims.append(n_bytes))
    rng = np.random.default_rng(0)
    codes = rng.integers(500, size=(5000, 7))
    X = pd.DataFrame(codes).map("shop {}x".format)
    fitted(X, rng.normal(size=500)[codes].sum(axis=1))
    assert 200 < claims[1] / len(X) < 1000  # bytes for each row, while the fields are studied
    assert claims[2] / len(X) < 100  # for pairs, of which none tells anything


def test_counts_times_means_do_not_give_the_target_of_a_lone_category():
    misses = []
    for rng in map(np.random.default_rng, range(4)):
        shops = np.r_[50, rng.integers(50, size=599)]
        y = 3 * rng.normal(size=51)[shops] + rng.normal(size=600)
        model = fitted(pd.DataFrame({"shop": [f"shop {k}x" for k in shops]}), y)
        _, means, log_counts = model._model.features.lookups.tables[0].levels.reshape(50, 3).T
        guesses = -(np.expm1(log_counts) + 2.0 ** np.arange(-5, 0)[:, None]) @ means
        misses.append(np.abs(guesses - (y[0] - y.mean()) / y.std()).min())
    assert np.median(misses) > 0.5  # of the target's spread


@pytest.mark.parametrize(("seed", "before"), [(0, 0), (1, 0.02), (2, 0), (5, 0.02)])
def test_sales_that_start_late_are_not_forecast_many_times_too_high(seed, before):
    rng = np.random.default_rng(seed)
    X, time = rng.normal(size=(1100, 4)), np.arange(1100)
    sales = rng.poisson(np.where(time > 900, 5 * np.exp(0.3 * X[:, 0]), before))
    model = fitted(X[:1000], sales[:1000], time=time[:1000])
    ratio = model.predict(X[1000:]).mean() / sales[1000:].mean()
    assert ratio < 2
    assert ratio > 0.5 or not before  # if no guiding row has a sale, it may be far too low


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_a_class_that_surges_late_is_not_taken_for_certain(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(1100, 3)), time := np.arange(1100)]
    y = rng.random(1100) < np.where(time > 900, 0.3 + 0.2 * np.sign(X[:, 0]), 0.01)
    model = fastelm.AutoELMClassifier(effort=0.1, random_state=0, n_threads=1)
    model.fit(X[:1000], y[:1000], time=time[:1000])
    assert 0.1 < model.predict_proba(X[1000:])[:, 1].mean() < 0.6
