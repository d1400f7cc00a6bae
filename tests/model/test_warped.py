"""Box, radial and warped neurons against their formulas, and their place in a file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fastelm._model.features import FeatureMap
from fastelm._model.record import Record
from fastelm._model.scaling import Scaler
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.team import ONE_THREAD

RANDOM = np.random.default_rng(0)
X = 2 * RANDOM.normal(size=(27, 5))
BOXES = BoxNeurons(3, RANDOM.integers(3, size=(4, 70)), *RANDOM.normal(size=(2, 4, 70)))
KNOTS = np.array([[-2, -1, 0.5, 1, 3], [0, 1, 1, 1, 1], [-1, 0, 2, 2.5, 2.5]])
WARPED = WarpedNeurons(5, np.array([4, 0, 2]), KNOTS, np.sin(KNOTS), BOXES)


def hidden(neurons, rows):
    return FeatureMap(Scaler.fixed(rows.shape[1]), (neurons,)).matrix(rows, ONE_THREAD)


def test_a_box_is_the_product_of_its_warped_walls():
    warp = zip(WARPED.columns, WARPED.knots, WARPED.levels, strict=True)
    warped = np.column_stack([np.interp(X[:, j], knots, levels) for j, knots, levels in warp])
    walls = np.clip((warped[:, BOXES.inputs] - BOXES.thresholds) * BOXES.slopes, 0, 1)
    assert_allclose(hidden(WARPED, X), walls.cumprod(axis=1).reshape(len(X), -1), atol=1e-14)


@pytest.mark.parametrize(("norm", "metric"), [(1, "cityblock"), (2, "euclidean")])
@pytest.mark.parametrize("projection", [None, RANDOM.normal(size=(5, 3))])
def test_radial_neurons_fade_with_distance(norm, metric, projection):
    points = X if projection is None else X @ projection
    neurons = RadialNeurons(projection, points[:19].T.copy(), norm)
    assert_allclose(hidden(neurons, X), np.exp(-cdist(points, points[:19], metric)), atol=1e-13)


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("columns", 5, "out of range"),
        ("inner.wall_inputs", -1, "out of range"),
        ("knots", 9, "ascend"),
    ],
)
def test_an_inconsistent_record_is_refused(name, value, fault):
    record = Record()
    WARPED.write(record)
    assert_allclose(hidden(WarpedNeurons.read(record, 5), X), hidden(WARPED, X))
    record.tensors[name] = record.tensors[name].copy()
    record.tensors[name].flat[0] = value
    with pytest.raises(ValueError, match=fault):
        WarpedNeurons.read(record, 5)
