"""The arguments of cv_path. Its routes are tested in tests/sweep."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastelm import cv_path
from naive import Refit

# The core holds the rows of the first, and streams those of the second.
SHAPES = [(60, 70), (1500, 40)]
LAYOUTS = {
    "columns": np.asfortranarray,
    "some rows of columns": lambda a: np.asfortranarray(np.vstack([a, a]))[: len(a)],
    "backwards": lambda a: np.asfortranarray(a[::-1, ::-1])[::-1, ::-1],
    "float32": lambda a: a.astype(np.float32),
    "strided float32": lambda a: np.repeat(a.astype(np.float32), 2, axis=1)[:, ::2],
}


def problem(n_rows, width):
    rng = np.random.default_rng(0)
    H = rng.normal(1, size=(n_rows, width)).astype(np.float32).astype(float)
    return H, 3 + H[:, :2] + rng.normal(size=(n_rows, 2)), np.arange(n_rows) % 4


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weighted", ["no", "some zeros", "a fold of zeros"])
def test_penalties_in_any_order_give_the_refits(shape, intercept, weighted):
    H, T, folds = problem(*shape)
    w = np.arange(len(H)) % 3 * (folds > 0 if weighted == "a fold of zeros" else 0.7)
    w = None if weighted == "no" else w
    alphas, sizes = [3, 0, 100, 3, 0], [shape[1], 5]
    outputs = cv_path(H, T, sizes, folds, alphas, fit_intercept=intercept, sample_weight=w)
    assert outputs.shape == (5, 2, *T.shape)
    for a, s, fold in np.ndindex(3, 2, 2):
        test, own = folds == fold, H[:, : sizes[s]]
        train = np.flatnonzero(~test)
        fit = Refit(own[train], T[train], alphas[a], intercept, None if w is None else w[train])
        assert_allclose(outputs[a, s, test], fit.outputs(own[test]), atol=1e-8)
    assert_allclose(outputs[3:], outputs[:2], atol=1e-10)


def test_only_a_list_adds_an_axis():
    H, T, folds = problem(60, 8)
    alone = cv_path(H, T, [4, 8], folds, np.float64(0.5))
    assert alone.shape == (2, 60, 2)
    assert_allclose(cv_path(H, T, [4, 8], folds, np.array([0.5])), alone[None])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_h_is_read_where_it_lies(shape, convert):
    H, T, folds = problem(*shape)
    outputs = cv_path(given := convert(H), T, [5, 30], folds, [0, 1], fit_intercept=True)
    expected = cv_path(H, T, [5, 30], folds, [0, 1], fit_intercept=True)
    np.testing.assert_array_equal(outputs, expected.astype(given.dtype), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cv_path(np.eye(2), [1, 2], [3], [0, 1]), "only 2 columns"),
        (lambda: cv_path(np.eye(2), [1, 2], [0], [0, 1]), "at least 1"),
        (lambda: cv_path(np.eye(2), [1, 2], [], [0, 1]), "sizes is empty"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 0]), "one fold"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1, 2]), "each of the 2 rows"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 0.5]), "whole numbers"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], []), "alpha is empty"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], [1, -1]), "each alpha"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], fit_intercept="no"), "True or False"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], sample_weight=[1, -1]), "negative"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], sample_weight=[1]), "there are 2 rows"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1], sample_weight=[1, 0]), "no weight"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
