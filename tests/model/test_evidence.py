import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastelm import Activation, _core
from fastelm._model.features import Recipe
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Targets
from fastelm._runtime.team import team
from fastelm._tables import Encoding
from naive_models import regression_data

PENALTY, TASK = _core.Penalty(0.1, 0), _core.Task(False, True, False)
WAYS = {
    "fit": lambda t, rows: _core.fit(t, rows, PENALTY, TASK)[1],
    "stream": lambda t, rows: _core.add_batch(t, None, rows, 0.0)[0],
}


@pytest.mark.parametrize("cut", [10, 1500])
@pytest.mark.parametrize("second", WAYS)
@pytest.mark.parametrize("first", WAYS)
def test_merged_evidence_is_that_of_all_the_rows(first, second, cut):
    X, T = regression_data(3000)
    X[:cut] += 1  # so that the two means differ
    weights = np.linspace(0.5, 2, 3000)
    features = Recipe(20, Activation("mish"), 1, 0).draw(Scaler.fixed(X.shape[1]))

    def rows(part):
        return Rows(X[part], Targets(T[part]), weights[part], Encoding.of_numbers(5)).core(features)

    with team(None) as t:
        parts = WAYS[first](t, rows(slice(cut))), WAYS[second](t, rows(slice(cut, None)))
        merged = _core.merge(t, *parts, _core.kept_rows)
        expected, whole, _ = _core.fit(t, rows(slice(None)), PENALTY, TASK)
        readout, _ = _core.solve_evidence(t, merged, PENALTY, TASK)
    assert merged.n_rows == 3000
    assert_array_equal(merged.keys, whole.keys)
    assert_allclose(readout.weights, expected.weights, atol=1e-8)
    assert_allclose(readout.intercept, expected.intercept, atol=1e-8)


@pytest.mark.parametrize("n_rows", [15, 1500])
@pytest.mark.parametrize("way", WAYS)
def test_discounted_evidence_is_that_of_lighter_rows(way, n_rows):
    X, T = regression_data(n_rows)
    features = Recipe(20, Activation("mish"), 1, 0).draw(Scaler.fixed(X.shape[1]))
    with team(None) as t:
        heavy, light = (
            WAYS[way](
                t,
                Rows(X, Targets(T), np.full(n_rows, weight), Encoding.of_numbers(5)).core(features),
            )
            for weight in (1.0, 0.01)
        )
        found, expected = (
            _core.solve_evidence(t, evidence, _core.Penalty(None, 0), TASK)[0]
            for evidence in (_core.discounted(t, heavy, 0.01, 0), light)
        )
    assert found.alphas == pytest.approx(expected.alphas)
    assert_allclose(found.weights, expected.weights, atol=1e-6)
