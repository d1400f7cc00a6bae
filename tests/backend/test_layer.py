import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from exact_activations import LEVELS, run_kernel
from fastelm import Activation, activations, hidden, random_layer
from fastelm._backend import activation as activation_module
from fastelm._backend.layer import (
    HiddenOverflowError,
    as_seed,
    draw_layer,
    hidden_matrix,
    resolve_weight_scale,
)
from fastelm._runtime.team import team

both_precisions = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@pytest.fixture(params=LEVELS)
def level(request, monkeypatch):
    monkeypatch.setattr(activation_module, "instruction_set", lambda: request.param)
    return request.param


def problem(n_rows, n_features, n_hidden, dtype=np.float64):
    X = np.random.default_rng(0).normal(size=(n_rows, n_features)).astype(dtype)
    return X, *random_layer(n_features, n_hidden, 1, dtype=dtype)


def in_both_orders(X, W, b, activation, slopes=None):
    with team(1) as t:
        C, F = (hidden_matrix(X, W, b, activation, slopes, t, order) for order in "CF")
    assert C.flags.c_contiguous
    assert F.flags.f_contiguous
    assert_array_equal(C, F)
    return C


def test_a_layer_is_uniform_and_independent():
    W, b, slopes = draw_layer(3, 4000, 0)
    for values in (*W, b):
        assert stats.kstest(values, stats.uniform(-1, 2).cdf).pvalue > 1e-3
    assert stats.kstest(slopes, stats.uniform(1 / 8, 1 / 3 - 1 / 8).cdf).pvalue > 1e-3
    assert_allclose(np.corrcoef([*W, b, slopes]), np.eye(5), atol=4 / np.sqrt(4000))


def test_a_narrower_layer_is_a_prefix():
    wide = draw_layer(1000, 1200, 5)  # more than is drawn in one step
    for width in (1, 1100):
        for part, whole in zip(draw_layer(1000, width, 5), wide, strict=True):
            assert_array_equal(part, whole[..., :width])


def test_a_seed_means_the_same_layer_in_every_release():
    W, b = random_layer(2, 1, 0)
    assert [*W[:, 0], *b] == [0.2739233746429086, -0.4604265724722594, -0.9180529521276106]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_gives_a_seed_and_advances(make):
    generator = make(0)
    assert as_seed(generator) == as_seed(make(0)) != as_seed(generator)
    assert len({as_seed(None) for _ in range(3)}) > 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, 5, 0), ValueError, "n_features must be"),
        ((5, 2.5, 0), ValueError, "n_hidden must be"),
        ((5, 5, -1), ValueError, "random_state must be"),
        ((5, 5, "0"), ValueError, "random_state must be"),
        ((10**4, 10**9, 0), MemoryError, "lower n_hidden"),
    ],
)
def test_a_bad_layer_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        random_layer(*arguments)


def test_weight_scale():
    assert resolve_weight_scale("auto", 12) == resolve_weight_scale(0.5, 7) == 0.5
    for bad in (0, -1, np.nan, np.inf, "big", None):
        with pytest.raises(ValueError, match="weight_scale must be"):
            resolve_weight_scale(bad, 3)


@both_precisions
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 3, 65), (263, 97, 271), (5, 801, 70)])
def test_the_product_is_within_the_bound_for_a_sum(shape, dtype, level):
    X, W, b = problem(*shape, dtype)
    H = in_both_orders(X, W, b, "identity")
    X, W, b = (a.astype(float) for a in (X, W, b))
    assert H.dtype == dtype
    bound = (shape[1] + 1) * np.finfo(dtype).eps * (abs(X) @ abs(W) + abs(b))
    assert (abs(H - (X @ W + b)) <= bound).all()


@both_precisions
def test_every_activation_is_applied_to_the_product(dtype, level):
    X, W, b = problem(19, 4, 37, dtype)
    z = hidden(X, W, b, "identity").ravel()
    for name in activations():
        expected = run_kernel(Activation(name), z, level)
        assert_array_equal(in_both_orders(X, W, b, name).ravel(), expected, err_msg=name)


@both_precisions
def test_an_entry_depends_on_its_row_and_neuron_alone(dtype, level):
    X, W, b = problem(300, 200, 300, dtype)
    H = hidden(X, W, b, "mish", n_threads=1)
    assert_array_equal(hidden(X[::-1], W, b, "mish", n_threads=3), H[::-1])
    for n in range(1, 70):  # every way a patch of registers can be cut short
        assert_array_equal(in_both_orders(X[-n:], W[:, :n], b[:n], "mish"), H[-n:, :n])


def test_rrelu_has_a_slope_per_neuron(level):
    X, W, b = problem(9, 3, 301)
    slopes = draw_layer(3, 301, 1)[2]
    z = hidden(X, W, b, "identity")
    assert_array_equal(hidden(X, W, b, "rrelu", slopes=slopes), np.where(z < 0, slopes * z, z))
    assert_array_equal(in_both_orders(X, W, b, "rrelu", slopes), np.where(z < 0, slopes * z, z))
    assert_allclose(hidden(X, W, b, "rrelu"), np.where(z < 0, z * 11 / 48, z), rtol=1e-15)
    assert_array_equal(in_both_orders(X, W, b, "leaky_relu", slopes), np.where(z < 0, z * 0.01, z))


@pytest.mark.parametrize("order", ["C", "F"])
def test_overflow_is_found_in_any_position_and_nowhere_else(order, level):
    with team(1) as t:
        for i in range(11):
            spike = np.eye(11)[i] * 30
            with pytest.raises(HiddenOverflowError, match="overflows float64 with max_elu"):
                hidden_matrix(spike[:, None], spike[None], np.zeros(11), "max_elu", None, t, order)
        # The bias alone would overflow, as it does in the lanes beyond the last row.
        X, W, b = np.full((3, 1), -800.0), np.ones((1, 3)), np.full(3, 800.0)
        assert not hidden_matrix(X, W, b, "max_elu", None, t, order).any()


def test_an_overflowing_product_is_not_hidden_by_a_bounded_activation():
    with pytest.raises(ValueError, match="scale the features"):
        hidden([[1e308, 1e308]], [[1], [1]], [0], "sigmoid")


def test_any_layout_and_type():
    X, W, b = (np.round(8 * a) for a in problem(6, 4, 5))
    expected = np.maximum(X @ W + b, 0)
    for convert in (
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.int16),
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    ):
        assert_array_equal(hidden(*map(convert, (X, W, b)), "relu"), expected, strict=True)
    assert_array_equal(hidden(X.astype(np.float32), W, b, "relu"), expected, strict=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1, np.nan]]}, "X contains NaN"),
        ({"W": np.full((2, 3), np.inf)}, "W contains infinity"),
        ({"X": np.ones((0, 2))}, "X is empty"),
        ({"X": [1, 2]}, "X must be 2-dimensional"),
        ({"W": np.ones((3, 3))}, "a row per feature of X"),
        ({"b": np.ones(2)}, "b has shape .* one value per neuron"),
        ({"slopes": np.ones(3)}, "slopes are for rrelu"),
        ({"slopes": np.ones(4), "activation": "rrelu"}, "slopes has shape"),
    ],
)
def test_bad_input_is_explained(change, message):
    good = {"X": np.ones((4, 2)), "W": np.ones((2, 3)), "b": np.ones(3), "activation": "relu"}
    with pytest.raises(ValueError, match=message):
        hidden(**(good | change))


def test_a_hidden_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match="fewer neurons"):
        hidden(np.ones((10**6, 1)), np.ones((1, 10**6)), np.ones(10**6), "relu")
