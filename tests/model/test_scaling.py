import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from fastelm._core import Team
from fastelm._model.scaling import ColumnStatistics, Scaler

PEERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "l2": Normalizer}
TEAM = Team(2, False)


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    X = rng.normal(3, [1, 10, 100, 0, 1], (30_000, 5))
    X[rng.random(X.shape) < [0.5, 0, 0.9, 0, 1]] = 0
    return X


@pytest.mark.parametrize("scale", PEERS)
@pytest.mark.parametrize("magnitude", [1, 1e-300, 1e300])
def test_agrees_with_scikit_learn_at_any_magnitude(X, scale, magnitude):
    scaled = Scaler.fit(X * magnitude, scale, TEAM).transform(X * magnitude)
    assert_allclose(scaled, PEERS[scale]().fit_transform(X), atol=1e-10)


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_weight_is_a_count_of_rows(X, scale, container):
    counts = np.random.default_rng(1).integers(0, 3, len(X))
    X[counts == 0] = 1e9
    weighted = Scaler.fit(container(X), scale, TEAM, counts * 1.0)
    repeated = Scaler.fit(np.repeat(X, counts, axis=0), scale, TEAM)
    assert_allclose(weighted.offset, repeated.offset, rtol=1e-10)
    assert_allclose(weighted.spread, repeated.spread, rtol=1e-10)


def test_robust_scaling_is_scikit_learns_but_for_far_values(X):
    X[0, 1] = 1e12
    scaled = Scaler.fit(X, "robust", TEAM).transform(X)
    assert_allclose(scaled[1:, :2], RobustScaler().fit_transform(X)[1:, :2], atol=1e-12)
    assert 25 < scaled[0, 1] < 35
    # Nine values in ten are zero here, so the interquartile range says nothing of the unit.
    assert np.median(np.abs(scaled[X[:, 2] != 0, 2])) == pytest.approx(1)


def test_a_large_offset_costs_no_accuracy(X):
    X = np.round(X)
    statistics = ColumnStatistics.of(X + 1e14, None, TEAM)
    assert_allclose(statistics.mean, X.mean(axis=0) + 1e14, rtol=2e-16)
    assert_allclose(statistics.std, X.std(axis=0), rtol=1e-10)
    assert_array_equal(statistics.maximum, X.max(axis=0) + 1e14)


def test_rounding_noise_is_not_magnified():
    X = np.array([[0.3], [0.1 + 0.2], [0.3]])
    assert np.abs(Scaler.fit(X, "standard", TEAM).transform(X)).max() < 1e-15


def test_an_unknown_scale_lists_the_choices(X):
    with pytest.raises(ValueError, match="'standard', 'minmax', 'robust', 'l2' or None"):
        Scaler.fit(X, "zscore", TEAM)
