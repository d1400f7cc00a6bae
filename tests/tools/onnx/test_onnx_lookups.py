"""The inputs that a model looks up by a row's values are the same in ONNX Runtime."""

import math

import numpy as np
import pytest

from fastelm._backend.activation import as_activation
from fastelm._model.features import FeatureMap
from fastelm._model.lookups import Codebook, Lookup, Lookups
from fastelm._model.neurons import LayerNeurons
from fastelm._model.scaling import Scaler
from fastelm._model.warped import WarpedNeurons
from fastelm._runtime.team import ONE_THREAD
from serving import served_neurons

CODEBOOKS = (
    Codebook(0, np.arange(3000.0), 0.25),
    Codebook(2, np.array([-7.5, 0.1, 0.3, 1e6]), 1e-9),
    Codebook(1, np.array([4.0]), 0.0),
    Codebook(0, np.arange(0.0, 40, 3), 0.25),
)


def copying(n):
    return LayerNeurons(np.eye(n), np.zeros(n), np.zeros(n), as_activation("identity"))


def shown(lookups):
    """A feature map whose neurons are the three columns, and then the looked-up inputs."""
    n = lookups.n_outputs
    ends = np.tile([-64.0, 64.0], (n, 1))
    warped = WarpedNeurons(3 + n, 3 + np.arange(n), ends, ends, copying(n))
    return FeatureMap(Scaler.fixed(3), (copying(3), warped), lookups)


@pytest.mark.parametrize("n_rows", [0, 1, 3000])
def test_tables_of_one_to_three_codebooks_add_to_their_outputs(n_rows):
    random, tables = np.random.default_rng(0), []
    for books, outputs in [([0], [1]), ([1, 0], [0, 2]), ([3, 2, 1], [2, 1]), ([2], [2, 3])]:
        n_possible = math.prod(len(CODEBOOKS[book].values) + 1 for book in books)
        keys = np.sort(random.permutation(n_possible)[: n_possible * 2 // 3])
        tables.append(Lookup(books, keys, outputs, random.normal(size=len(keys) * len(outputs))))
    features = shown(Lookups(4, CODEBOOKS, tuple(tables)))
    cells = [
        [*range(-1, 40), 2999, 3000, 2.25, 2.75, 2.5, 1e300],
        [4, 4, 4 + 1e-15, 0],
        [-7.5, 0.1, 0.1 + 0.2, 1e6, 0.1 - 2e-9, -1e300],
    ]
    X = np.column_stack([random.choice(each, n_rows) for each in cells])
    expected = features.matrix(X, ONE_THREAD) if n_rows else np.empty((0, 7))
    assert n_rows < 2 or expected[:, 3:].any(axis=0).all()
    np.testing.assert_allclose(
        served_neurons(features, X), expected, rtol=0, atol=1e-13, strict=True
    )
