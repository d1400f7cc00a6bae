"""Wild cells, in features and in targets."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastelm
from fastelm._model.targets import Targets
from fastelm._model.wild import wild_targets
from fastelm._tables import Encoding
from fastelm._tables.wild import wild_among

LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ages": lambda rng, n: rng.integers(18, 80, n) * 1.0,
    "ratings": lambda rng, n: rng.integers(1, 6, n) * 1.0,
    "ticks": lambda rng, n: rng.integers(2, size=n) * 1.0,
    "incomes": lambda rng, n: rng.lognormal(size=n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.15),
}
HEAVY = {
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: rng.pareto(1, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "claims": lambda rng, n: rng.lognormal(0, 1.5, n) * (rng.random(n) < 0.1),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("cells", [[1e6], [-9999], [1e300, -1e5], [1e5, 1e7, 1e9], [-9999] * 15])
def test_wild_cells_are_found_in_any_unit(law, cells):
    tame = LAWS[law](np.random.default_rng(0), 300)
    for unit, origin in (1, 0), (-1e-200, 0), (0.1, 1.7e9):
        found = wild_among(np.r_[cells, tame] * unit + origin)
        assert [found.low, found.high] == sorted(
            [tame.min() * unit + origin, tame.max() * unit + origin]
        )
        assert found.n_below + found.n_above == len(cells)


@pytest.mark.parametrize("law", [*LAWS, *HEAVY])
@pytest.mark.parametrize("n_rows", [30, 300, 3000])
def test_clean_columns_are_tame_even_with_heavy_tails(law, n_rows):
    rng = np.random.default_rng(0)
    flagged = sum(wild_among((LAWS | HEAVY)[law](rng, n_rows)) is not None for _ in range(200))
    assert flagged <= (6 if law in HEAVY else 1)


def test_rounding_does_not_make_a_rare_value_wild():
    assert wild_among(np.r_[[0.3, 0.1 + 0.2] * 95, [1.0] * 10]) is None


def test_a_second_cluster_is_not_wild():
    rng = np.random.default_rng(0)
    assert wild_among(np.r_[rng.normal(size=950), 1000 + rng.normal(size=50)]) is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_code_gets_a_value_of_its_own_in_training_and_afterwards(form):
    X = np.random.default_rng(0).uniform(1000, 1010, (200, 2))
    X[:10, 0] = 0
    with pytest.warns(UserWarning, match="just outside"):
        encoding, encoded = Encoding.learn_and_apply(form(X))
    low, high = X[10:, 0].min(), X[10:, 0].max()
    X[:10, 0] = low - (high - low) / 2
    assert_allclose(sparse.csr_array(encoded).toarray(), X)
    with pytest.warns(UserWarning, match="far outside"):
        new = encoding.apply(form(np.array([[0.0, 1e9]])))
    assert_allclose(sparse.csr_array(new).toarray(), [[X[0, 0], X[:, 1].max()]])


def test_a_mistyped_year_does_not_flatten_the_trend():
    days = pd.Series(pd.date_range("2023-01-01", periods=100))
    days[5] = pd.Timestamp("1923-01-06")
    with pytest.warns(UserWarning, match="1923"):
        encoded = fastelm.TableEncoder().fit_transform(days.to_frame("day"))
    assert np.ptp(encoded[:, 0]) == 99


@pytest.mark.parametrize("where", ["feature", "target"])
@pytest.mark.parametrize("value", [150, -9999, 1e200])
@pytest.mark.parametrize(
    "model",
    [
        fastelm.ELMRegressor(60, random_state=0),
        fastelm.ELMRegressorCV(60, "mish", random_state=0),
        fastelm.KernelELMRegressor(),
    ],
    ids=["plain", "search", "kernel"],
)
def test_one_wild_cell_spoils_no_model(model, value, where):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X[:, 0] + np.sin(X[:, 1]) + 0.1 * rng.normal(size=500)
    clean = model.fit(X[:250], y[:250]).score(X[250:], y[250:])
    (X[:, 0] if where == "feature" else y)[7] = value
    with pytest.warns(UserWarning, match="row 7 .*wildly"):
        assert model.fit(X[:250], y[:250]).score(X[250:], y[250:]) > clean - 0.015


def test_rare_large_targets_are_kept_and_absent_ones_unseen():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(1000, 1)) + 500 * (np.arange(1000) < 10)[:, None]
    assert not wild_targets(Targets(y), np.ones(1000)).any()
    found = wild_targets(Targets(y), (np.arange(1000) > 8) * 1.0)
    assert_array_equal(np.flatnonzero(found), [9])


def test_a_clean_array_is_neither_copied_nor_warned_of():
    X = np.random.default_rng(0).lognormal(size=(2000, 20))
    with warnings.catch_warnings(action="error"):
        assert Encoding.learn_and_apply(X)[1] is X
