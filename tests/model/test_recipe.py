"""The feature maps that a recipe draws, against their formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from fastelm import Activation, random_layer
from fastelm._backend.layer import INITS
from fastelm._model.features import Recipe
from fastelm._model.scaling import Scaler
from fastelm._runtime.team import ONE_THREAD

X = np.random.default_rng(0).normal(3, 2, size=(230, 6))
Z = (X - X.mean(0)) / X.std(0)
TANH = Activation("tanh")


def draw(*arguments, **options):
    return Recipe(*arguments, **options).draw(Scaler.fit(X, "standard", ONE_THREAD))


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("d", [1, 7, 150])
def test_a_narrower_layer_is_a_prefix(init, d):
    W, b = random_layer(d, 400, 5, init=init)
    for width in (1, 6, 64, 65, 151):
        narrow_W, narrow_b = random_layer(d, width, 5, init=init)
        assert_array_equal(narrow_W, W[:, :width])
        assert_array_equal(narrow_b, b[:width])


def test_normal_weights():
    for values in random_layer(4, 3000, 0, init="normal"):
        assert stats.kstest(values.ravel(), "norm").pvalue > 0.01


@pytest.mark.parametrize(("d", "width"), [(150, 100), (150, 400), (3, 3000)])
def test_orthogonal_weights(d, width):
    W, _ = random_layer(d, width, 0, init="orthogonal")
    for first in range(0, width, d):
        run = W[:, first : first + d]
        assert np.abs(run.T @ run - np.eye(run.shape[1])).max() < 1e-14
    assert stats.binomtest(int((W[0, ::d] > 0).sum()), len(W[0, ::d])).pvalue > 0.01


@pytest.mark.parametrize("init", INITS)
def test_auto_gives_sums_of_unit_variance(init):
    weights = draw(2000, TANH, "auto", 0, init).layer.weights
    assert (weights**2).sum(0).mean() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("depth", [1, 2, 4])
@pytest.mark.parametrize("direct_links", [False, True])
@pytest.mark.parametrize("activation", [TANH, Activation.custom("mine", np.tanh)], ids=str)
def test_links_and_stacks(activation, direct_links, depth):
    recipe = Recipe(40, activation, 0.5, 3, "normal", direct_links, depth)
    features, outputs = draw(*recipe), [Z]
    assert_array_equal(features.layer.weights, 0.5 * random_layer(6, 40, 3, init="normal")[0])
    assert len({layer.biases[0] for layer in features.layers}) == depth
    for layer in features.layers:
        outputs.append(np.tanh(outputs[-1] @ layer.weights + layer.biases))
    expected = np.hstack(outputs) if direct_links else outputs[-1]
    assert features.n_neurons == recipe.n_columns(6)
    for data, order in ((X, "C"), (X, "F"), (sparse.csr_array(X), "C")):
        assert_allclose(features.matrix(data, ONE_THREAD, order=order), expected, atol=1e-13)


def test_every_prefix_keeps_the_direct_links():
    wide, narrow = (draw(width, TANH, 1, 0, direct_links=True) for width in (50, 8))
    [end] = wide.prefixes(np.array([8]))
    assert_array_equal(wide.matrix(X, ONE_THREAD)[:, :end], narrow.matrix(X, ONE_THREAD))


def test_refusals():
    with pytest.raises(ValueError, match="init must be"):
        random_layer(3, 3, init="xavier")
    with pytest.raises(MemoryError, match="lower depth"):
        draw(500, TANH, 1, 0, depth=10**9)
