"""Predicting with warped groups, which share their searches and never store H, against H B."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastelm import _core
from fastelm._backend.activation import as_activation
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.validation import user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.neurons import LayerNeurons
from fastelm._model.scaling import Scaler
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.team import ONE_THREAD

RANDOM = np.random.default_rng(0)
X = np.round(2 * RANDOM.normal(size=(96 + 79, 5)), 1)  # on knots, and in every width of strip
X[:3, 1] = -1e308, 1e308, 1e308
KNOTS = np.array([[-2, -1, -1, 1, 3], [0, 1, 1, 1, 1], [2.0] * 5, [-1e307, *[1e307] * 4]])
COLUMNS = np.array([4, 0, 2, 1])


def feature_map():
    sparse = RANDOM.normal(size=(4, 50)) * (RANDOM.random((4, 50)) < 0.4) * np.logspace(0, 3, 50)
    layers = [
        LayerNeurons(sparse, RANDOM.normal(size=50), np.zeros(50), as_activation(name))
        for name in ("softplus", "identity")
    ]
    slopes = 9 * RANDOM.normal(size=(4, 70)) * (RANDOM.random((4, 70)) < 0.8)
    boxes = BoxNeurons(4, RANDOM.integers(4, size=(4, 70)), RANDOM.normal(size=(4, 70)), slopes)
    radial = RadialNeurons(None, RANDOM.normal(size=(4, 30)), 1)
    groups = [
        WarpedNeurons(5, COLUMNS, KNOTS, np.tanh(KNOTS + k), inner)
        for k, inner in enumerate([*layers, boxes, radial])
    ]
    groups += [
        WarpedNeurons(5, COLUMNS, KNOTS + 0.5, np.tanh(KNOTS), boxes),
        WarpedNeurons(
            5, COLUMNS, KNOTS, np.tanh(KNOTS), boxes, np.full(4, 3), np.arange(4.0, 0, -1)
        ),
    ]
    return FeatureMap(Scaler.fixed(5), tuple(groups))


FEATURES = feature_map()


def outputs(rows, weights):
    call = user_matrix(rows), FEATURES.core(), weights.T, np.zeros(weights.shape[1]), False
    return _core.predict(ONE_THREAD, *call).T


@pytest.mark.parametrize("pattern", [[1], [-0.5, 0.5], [0, 1, 0], [1, 2], [1, -1, 3], [0, 0]])
def test_the_outputs_are_those_of_the_hidden_matrix_in_any_batch(pattern):
    weights = np.outer(np.random.default_rng(1).normal(size=FEATURES.n_neurons), pattern)
    whole = outputs(X, weights)
    assert_allclose(whole, FEATURES.matrix(X, ONE_THREAD) @ weights, rtol=1e-12, atol=1e-10)
    for size in (1, 7, 40):
        assert_array_equal(outputs(X[5 : 5 + size], weights), whole[5 : 5 + size])


@pytest.mark.parametrize(("column", "cell"), [(0, np.nan), (4, np.inf), (3, -np.inf)])
def test_a_cell_that_is_not_finite_is_refused(column, cell):
    rows = X.copy()
    rows[100, column] = cell
    with pytest.raises(HiddenOverflowError, match="NaN or an infinity"):
        outputs(rows, np.ones((FEATURES.n_neurons, 1)))
