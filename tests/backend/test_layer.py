import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from exact_activations import LEVELS, run_kernel
from fastelm import Activation, RandomLayer, activations, hidden, random_layer
from fastelm._backend import activation as activation_module
from fastelm._backend.layer import HiddenOverflowError, as_seed, draw_layer, resolve_weight_scale

both_precisions = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@pytest.fixture
def direct(monkeypatch):
    """Has the kernels write even a small H straight to `out`, in its order."""
    monkeypatch.setattr("fastelm._backend.layer._COPIED_BYTES", 0)


@pytest.fixture(params=LEVELS)
def level(request, monkeypatch, direct):
    monkeypatch.setattr(activation_module, "instruction_set", lambda: request.param)
    return request.param


def problem(n_rows, n_features, n_hidden, dtype=np.float64):
    X = np.random.default_rng(0).normal(size=(n_rows, n_features)).astype(dtype)
    return X, *random_layer(n_features, n_hidden, 1, dtype=dtype)


def in_both_orders(X, W, b, activation, slopes=None):
    C, F = (np.full((X.shape[0], W.shape[1]), np.nan, X.dtype, order) for order in "CF")
    for out in (C, F):
        assert hidden(X, W, b, activation, out=out, slopes=slopes) is out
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


LAYOUTS = (
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
)


@both_precisions
@pytest.mark.parametrize("shape", [(1, 21, 67), (9, 3, 1), (530, 803, 75), (21, 130, 2100)])
def test_layouts_and_deep_panels_change_no_bit(shape, dtype, level):
    X, W, b = problem(*shape, dtype)
    H = np.vstack([hidden(X[i : i + 50], W, b, "tanh") for i in range(0, len(X), 50)])
    for layout in LAYOUTS:
        assert_array_equal(in_both_orders(layout(X), W, b, "tanh"), H)
        assert_array_equal(in_both_orders(X, layout(W), b, "tanh"), H)


@both_precisions
def test_long_blocks_change_no_bit(dtype):
    X, W, b = problem(3300, 130, 520, dtype)
    H = np.vstack([hidden(part, W, b, "relu") for part in np.split(X, 33)])
    for n_threads in (1, 3):
        assert_array_equal(hidden(X, W, b, "relu", n_threads=n_threads), H)


@both_precisions
@pytest.mark.parametrize("shape", [(210, 40, 1), (410, 131, 300), (2, 900, 127)])
def test_sparse_rows_give_the_bits_of_dense_ones(shape, dtype, level):
    X, W, b = problem(*shape, dtype)
    X[abs(X) < 1.5] = X[1] = 0
    H = hidden(X, W, b, "mish")
    for layout in LAYOUTS:
        assert_array_equal(in_both_orders(sparse.csr_array(X), layout(W), b, "mish"), H)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_any_sparse_format_and_type(form):
    X, W, b = problem(6, 4, 5)
    X = np.round(X)
    for dtype in (np.float64, np.float32, np.int8):
        rows = sparse.coo_matrix(X.astype(dtype)).asformat(form)
        assert_array_equal(hidden(rows, W, b, "tanh"), hidden(X, W, b, "tanh"), strict=True)
    assert_array_equal(hidden(sparse.coo_array((1, 4)).asformat(form), W, b, "identity"), [b])


def test_repeated_sparse_entries_add_up_and_are_left_alone():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), (1, 2))
    assert_array_equal(hidden(X, np.eye(2), None, "identity"), [[2, 5]])
    assert_array_equal(X.indices, [1, 0, 1])


@both_precisions
def test_without_biases(dtype):
    X, W, b = problem(6, 4, 5, dtype)
    assert_array_equal(hidden(X, W, None, "tanh"), hidden(X, W, 0 * b, "tanh"), strict=True)
    assert hidden(X, W.astype(float), None, "tanh").dtype == np.float64


@both_precisions
def test_no_matrix_is_copied(dtype):
    X, W, b = problem(300, 300, 300, dtype)
    for layout in LAYOUTS:
        rows, weights, out = layout(X), layout(W), np.empty_like(X)
        tracemalloc.start()
        hidden(rows, weights, b, "relu", out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 2


def test_out_may_be_part_of_the_array_that_holds_the_inputs():
    X, W, b = problem(6, 4, 5)
    both = np.hstack([X, np.zeros((6, 5))])
    hidden(both[:, :4], W, b, "tanh", out=both[:, 4:])
    assert_array_equal(both, np.hstack([X, hidden(X, W, b, "tanh")]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda out: {"out": out[:2]}, r"out has shape \(2, .* but the result has shape"),
        (lambda out: {"out": out.view(np.int64)}, "dtype int64.* dtype float64"),
        (lambda out: {"out": np.broadcast_to(out, out.shape)}, "read-only"),
        (lambda out: {"out": out.tolist()}, "out must be an array, not list"),
        (lambda out: {"X": out}, "shares memory with X"),
        (lambda out: {"W": out.T}, "shares memory with W"),
        (lambda out: {"b": out[2]}, "shares memory with b"),
        (lambda out: {"X": np.diag(out[0] * np.nan)}, "X contains NaN"),
        (lambda out: {"W": np.diag(out[0] * np.inf)}, "W contains infinity"),
        (lambda out: {"b": out[0] * np.nan}, "b contains NaN"),
        (lambda _: {"n_threads": 0}, "n_threads must be"),
    ],
)
@pytest.mark.parametrize("n", [3, 100])  # copied to `out`, and written there
def test_a_refused_call_leaves_out_as_it_was(change, message, n):
    out = np.full((n, n), 7.0)
    good = {"X": np.eye(n), "W": np.eye(n), "b": np.ones(n), "activation": "relu", "out": out}
    with pytest.raises(ValueError, match=message):
        hidden(**(good | change(out)))
    assert (out == 7).all()


def test_rrelu_has_a_slope_per_neuron(level):
    X, W, b = problem(9, 3, 301)
    slopes = draw_layer(3, 301, 1)[2]
    z = hidden(X, W, b, "identity")
    assert_array_equal(hidden(X, W, b, "rrelu", slopes=slopes), np.where(z < 0, slopes * z, z))
    assert_array_equal(in_both_orders(X, W, b, "rrelu", slopes), np.where(z < 0, slopes * z, z))
    assert_allclose(hidden(X, W, b, "rrelu"), np.where(z < 0, z * 11 / 48, z), rtol=1e-15)
    leaky = RandomLayer(301, activation="leaky_relu", weight_scale=1, random_state=1).fit(X)
    for rows in (X, sparse.csr_array(X)):  # a fitted layer has slopes whatever its activation
        assert_array_equal(leaky.transform(rows), np.where(z < 0, z * 0.01, z))


@pytest.mark.parametrize("order", ["C", "F"])
def test_overflow_is_found_in_any_position_and_nowhere_else(order, level):
    for i in range(11):
        spike, out = np.eye(11)[i] * 30, np.empty((11, 11), order=order)
        with pytest.raises(HiddenOverflowError, match="overflows float64 with max_elu"):
            hidden(spike[:, None], spike[None], np.zeros(11), "max_elu", out=out)
    # The bias alone would overflow, as it does in the lanes beyond the last row.
    X, W, b = np.full((3, 1), -800.0), np.ones((1, 3)), np.full(3, 800.0)
    assert not hidden(X, W, b, "max_elu", out=np.ones((3, 3), order=order)).any()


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
        ({"X": np.zeros((1, 2)), "W": np.full((2, 3), -np.inf)}, "W contains infinity"),
        ({"X": [[1, -np.inf]], "b": None, "activation": np.tanh}, "X contains infinity"),
        ({"b": [0, -np.inf, 0]}, "b contains infinity"),
        ({"slopes": [1, np.nan, 1], "activation": "rrelu"}, "slopes contains NaN"),
        ({"X": sparse.csr_array([[1, np.nan]])}, "X contains NaN"),
        ({"X": sparse.csr_array([[1, 0]]), "W": [[1] * 3, [np.nan] * 3]}, "W contains NaN"),
        ({"X": sparse.csr_array((0, 2))}, "X is empty"),
        ({"X": sparse.coo_array([1, 2])}, "X must be 2-dimensional"),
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
