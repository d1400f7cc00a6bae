import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from fastelm._scaling import ColumnStatistics, Scaler, unit_rows

PEERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "l2": Normalizer}


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    X = rng.normal(3, [1, 10, 100, 0, 1], (30_000, 5))
    X[rng.random(X.shape) < [0.5, 0, 0.9, 0, 1]] = 0
    return X


@pytest.mark.parametrize("scale", PEERS)
@pytest.mark.parametrize("magnitude", [1, 1e-300, 1e300])
def test_agrees_with_scikit_learn_at_any_magnitude(X, scale, magnitude):
    scaled = Scaler.fit(X * magnitude, scale).transform(X * magnitude)
    assert_allclose(scaled, PEERS[scale]().fit_transform(X), atol=1e-10)


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_a_weight_is_a_count_of_rows(X, scale, container):
    counts = np.random.default_rng(1).integers(0, 3, len(X))
    X[counts == 0] = 1e9
    weighted = Scaler.fit(container(X), scale, counts)
    repeated = Scaler.fit(np.repeat(X, counts, axis=0), scale)
    assert_allclose(weighted.offset, repeated.offset, rtol=1e-10)
    assert_allclose(weighted.spread, repeated.spread, rtol=1e-10)


def test_row_by_row_ends_where_one_pass_does(X):
    X = X[:200] + 1e6
    statistics = ColumnStatistics.of(X[:1] * 7, np.zeros(1))
    for row in X:
        statistics = statistics.merge(ColumnStatistics.of(row[None]))
    assert_allclose(statistics.mean, X.mean(axis=0), rtol=1e-14)
    assert_allclose(statistics.std, X.std(axis=0), rtol=1e-8)
    assert_array_equal(statistics.maximum, X.max(axis=0))


def test_rounding_noise_is_not_magnified():
    X = np.array([[0.3], [0.1 + 0.2], [0.3]])
    assert np.abs(Scaler.fit(X, "standard").transform(X)).max() < 1e-15


def test_sparse_rows_reach_the_same_layer_input(X):
    X[0] = 0
    W, b = np.arange(10.0).reshape(5, 2), np.ones(2)
    scaler = Scaler.fit(X, "standard")
    folded_W, folded_b = scaler.fold_into(W, b)
    assert_allclose(X @ folded_W + folded_b, scaler.transform(X) @ W + b, atol=1e-11)
    assert_allclose(unit_rows(sparse.csc_array(X)).toarray(), unit_rows(X), atol=1e-15)


def test_an_unknown_scale_lists_the_choices(X):
    with pytest.raises(ValueError, match="'standard', 'minmax', 'l2' or None"):
        Scaler.fit(X, "zscore")
