import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastelm._model.copies import near_copies, unequal_copies
from fastelm._model.targets import Targets
from fastelm._runtime.team import ONE_THREAD


def copied(n_originals, n_features, noise, n_copies=3):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(n_originals), n_copies))
    X = rng.normal(size=(n_originals, n_features))[groups]
    return (X + noise * rng.normal(size=X.shape)) * np.logspace(-3, 3, n_features), groups


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3, 1e-2])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_copies_are_found_in_any_units(form, noise):
    X, groups = copied(300, 10, noise)
    found = near_copies(form(X), ONE_THREAD)
    assert_array_equal(groups[found], groups)
    assert len(np.unique(found)) <= 303


@pytest.mark.parametrize("n_rows", [1, 30, 2000])
@pytest.mark.parametrize("n_features", [1, 2, 3, 20])
@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal", "standard_cauchy"])
def test_rows_that_are_merely_dense_are_not_copies(law, n_features, n_rows):
    X = getattr(np.random.default_rng(0), law)(size=(n_rows, n_features))
    assert_array_equal(near_copies(X, ONE_THREAD), np.arange(n_rows))


def test_curves_and_tight_clusters_are_not_copies():
    steps = np.column_stack([np.repeat(np.eye(20), 100, 0), np.tile(np.arange(100.0), 20)])
    for X in steps, copied(4, 5, 1e-3, n_copies=100)[0]:
        assert_array_equal(near_copies(X, ONE_THREAD), np.arange(len(X)))


def test_copies_agree_in_their_targets_and_have_weight():
    X, groups = copied(100, 10, 1e-4, n_copies=4)
    labels, weights = np.arange(400) % 2, (np.arange(400) >= 5) * 1.0
    for targets in Targets(labels, np.arange(2)), Targets(labels[:, None] * 1.0):
        found = near_copies(X, ONE_THREAD, weights, targets)
        assert_array_equal(labels[found], labels)
        assert_array_equal(found[:5], np.arange(5))
        assert len(np.unique(found[5:])) == len(np.unique((2 * groups + labels)[5:]))


@pytest.mark.parametrize("n_originals", [100, 10_000])
def test_only_unequal_copies_are_reported_to_the_core(n_originals):
    for noise in (0, 1e-4):
        X, groups = copied(n_originals, 10, noise)
        found = unequal_copies(X, ONE_THREAD, np.ones(len(X)), Targets(groups % 2, np.arange(2)))
        assert (found is None) == (noise == 0)
