"""Raw frames in the plain estimators."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastelm
from fastelm import ELMClassifier, ELMClassifierCV, ELMRegressor, ELMRegressorCV, RandomLayer
from naive_models import class_data, regression_data


def orders(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "shop": rng.choice(["north", "south", "west"], n_rows),
            "gift": rng.choice(["x", None], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=n_rows), "D"),
        }
    )
    return frame, (frame["gift"].isna() ^ (frame["shop"] == "west")).to_numpy(int)


@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor, ELMClassifierCV, ELMRegressorCV])
def test_a_raw_frame_is_fitted_saved_and_matched_by_name(kind, tmp_path):
    fastelm.save(
        kind(150, "mish", weight_scale=1, random_state=0).fit(*orders(600)), tmp_path / "m"
    )
    model, (new, y) = fastelm.load(tmp_path / "m"), orders(200, seed=1)
    assert model.feature_names_in_.tolist() == ["amount", "shop", "gift", "day"]
    assert np.mean(model.predict(new).round() == y) > 0.95
    assert_array_equal(model.predict(new.iloc[:, ::-1]), model.predict(new))
    assert_array_equal(model.predict(pl.from_pandas(new)), model.predict(new))
    with pytest.raises(ValueError, match="shop"):
        model.predict(new.drop(columns="shop"))


def test_a_stream_and_a_layer_take_raw_frames():
    frame, y = orders(900)
    model = ELMClassifier(150, random_state=0)
    for first in (0, 300):
        model.partial_fit(frame[first : first + 300], y[first : first + 300])
    assert model.score(frame[600:], y[600:]) > 0.95
    encoded = fastelm.TableEncoder().fit_transform(frame)
    layer = RandomLayer(7, random_state=0)
    assert_array_equal(layer.fit_transform(frame), layer.fit_transform(encoded))


def test_a_column_of_many_rare_categories_does_little_harm():
    X, T = regression_data(600)
    frame = pd.DataFrame(X, columns=list("abcde"))
    noisy = frame.assign(code=[f"k{k}" for k in np.random.default_rng(0).integers(60, size=600)])
    model = ELMRegressor(200, weight_scale=0.5, random_state=0)
    clean, harmed = (model.fit(x[:400], T[:400]).score(x[400:], T[400:]) for x in (frame, noisy))
    assert harmed > clean - 0.2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_far_value_is_bounded_and_a_constant_column_has_no_effect(form):
    X, T = regression_data(100)
    X[:, 4] = 0
    model = ELMRegressor(30, random_state=0).fit(form(X), T)
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(model.predict(form(X + np.eye(5)[4])), model.predict(form(X)))
    with pytest.warns(UserWarning, match="x2"):
        far, farther = (model.predict(form(X + size * np.eye(5)[2])) for size in (1e4, 1e9))
    assert_array_equal(far, farther)


def test_a_stream_widens_the_range_that_it_knows():
    X, T = regression_data(600)
    X[300:, 0] += 100
    model = ELMRegressor(30, alpha=1, scale=None, random_state=0)
    with warnings.catch_warnings(action="error"):
        streamed = model.partial_fit(X[:300], T[:300]).partial_fit(X[300:], T[300:]).predict(X)
    assert_allclose(streamed, model.fit(X, T).predict(X), atol=1e-7)


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust", None])
def test_one_wild_cell_is_named_and_spoils_nothing(scale):
    X, _ = class_data(400)
    y, spoilt = X[:, 1] > 0, X.copy()
    spoilt[17, 1] = 99999999
    model = ELMClassifier(50, scale=scale, random_state=0)
    with pytest.warns(UserWarning, match=r"x1.*99999999.*row 17"):
        assert model.fit(spoilt, y).score(X, y) > 0.95
    with pytest.warns(UserWarning, match="x1"):
        dense, thin = (model.decision_function(x) for x in (spoilt, sparse.csr_array(spoilt)))
    assert_allclose(thin, dense, atol=1e-9)
