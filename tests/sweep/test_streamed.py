"""The streamed routes, against one refit for each width and fold."""

import logging
import tracemalloc
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from threadpoolctl import threadpool_limits

from fastelm import _core, cv_path, hidden, random_layer, sweep
from fastelm._backend.path import held_out_outputs
from fastelm._sweep import local
from naive import contract_ratios, hidden_problem


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """Threads slow the oracle's small SVDs down, and by far on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def solved(caplog):
    """Gives the routes that have solved something so far."""
    caplog.set_level(logging.DEBUG, "fastelm.trace")
    steps = lambda: (step for record in caplog.records for step in record.steps)  # noqa: E731
    return lambda: {step.route for step in steps() if step.verdict == "solved"}


@pytest.fixture
def streaming(monkeypatch):
    """Call it to make the sweeps of small problems stream."""
    return lambda: monkeypatch.setattr(_core.Routes, "cheapest", _core.Routes.streamed)


def problem(n_features, n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.column_stack([np.sin(X[:, 0]), X[:, -1] ** 2]) + rng.normal(size=(n_rows, 2)) / 9


def streamed_outputs(H, T, widths, alphas=(0.0,), intercept=False, weights=None):
    """(penalties, widths, rows, M), over three folds."""
    options = {"fit_intercept": intercept, "weights": weights, "routes": _core.Routes.streamed}
    return held_out_outputs(H, T, widths, np.arange(len(H)) % 3, alphas, 2, **options)


def worst_ratio_on(H, T, widths, alphas=(0.0,), intercept=False, weights=None):
    """Error over tolerance: the contract holds up to 1."""
    surface, folds = (
        streamed_outputs(H, T, widths, alphas, intercept, weights),
        np.arange(len(H)) % 3,
    )
    return max(
        contract_ratios(outputs, H, T, widths, folds, alpha, None, intercept, weights).max()
        for alpha, outputs in zip(alphas, surface, strict=True)
    )


def layer_outputs(X, activation, width):
    return hidden(X, *random_layer(X.shape[1], width, 1), activation)


def worst_ratio(X, T, activation, widths, *options, **named):
    return worst_ratio_on(layer_outputs(X, activation, widths[-1]), T, widths, *options, **named)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("activation", "n_features", "route"),
    [
        ("mish", 12, "gram"),
        ("sigmoid", 3, "whitened"),  # ill-conditioned
        ("sigmoid", 2, "whitened"),  # singular values crowd the cutoff
        ("identity", 5, "whitened"),  # of rank 6
        ("relu", 1, "triangle"),  # some neurons see only the rows of one fold
        ("binary_step", 1, "triangle"),
    ],
)
def test_every_form_keeps_the_contract(activation, n_features, route, intercept, solved):
    X, T = problem(n_features)
    assert worst_ratio(X, T, activation, [1, 60, 61, 120], intercept=intercept) <= 1
    assert f"streamed_{route}" in solved()


def test_widths_across_several_slabs_keep_the_contract(solved):
    X, T = problem(5, 1500)
    assert worst_ratio(X / 2, T, "sigmoid", [380, 410]) <= 1
    assert solved() == {"streamed_whitened"}


@pytest.mark.parametrize(("activation", "n_features"), [("tanh", 12), ("sigmoid", 2), ("relu", 1)])
def test_penalties_and_weights_keep_the_contract(activation, n_features):
    X, T = problem(n_features, 900)
    weights = np.random.default_rng(2).choice([0, 0.3, 1, 40], len(X))
    assert worst_ratio(X, T, activation, [9, 70], [0.0, 1e-9, 10.0], True, weights) <= 1


@pytest.mark.parametrize("size", [1e4, 1e9])
def test_an_outlier_that_the_pilot_misses_keeps_the_contract(size):
    X, T = problem(12)
    X[1] *= size
    assert worst_ratio(X, T, "mish", [20, 90]) <= 1


def test_a_gram_matrix_that_rounding_spoils_is_refused(solved, caplog):
    """The pilot sees only the first neurons, and the last all but repeat those."""
    X, T = problem(12)
    H = layer_outputs(X, "mish", 160)
    H[:, 140:] = H[:, :20] + 1e-6 * H[:, 140:]
    assert worst_ratio_on(H, T, [10, 160]) <= 1
    steps = [(step.route, step.verdict) for step in caplog.records[0].steps]
    assert ("streamed_gram", "refused") in steps
    assert solved() == {"streamed_whitened"}


@pytest.mark.parametrize(("first", "last"), [(0, "the first neurons"), (100, "all the neurons")])
def test_the_whitener_takes_all_the_neurons_only_if_the_first_do_not_serve(
    first, last, solved, caplog
):
    X, T = problem(12)
    H = layer_outputs(X, "mish", 160)
    H[:, 110:120] = H[:, first : first + 10] + 1e-8 * H[:, 110:120]
    assert worst_ratio_on(H, T, [10, 115, 160]) <= 1
    sketches = [step.reason for step in caplog.records[0].steps if step.route == "sketch"]
    assert sketches[-1].endswith(last)
    assert solved() == {"streamed_whitened"}


@pytest.mark.parametrize("factor", [1e-170, 1e170])
def test_squares_may_be_out_of_range(factor):
    X, T = problem(3, 600)
    H = layer_outputs(X, "tanh", 5)
    plain = streamed_outputs(H, T, [5])
    for rows, weights in (H, None), (H * factor, None), (H, np.full(600, factor**1.5)):
        scaled = streamed_outputs(rows, T * factor, [5], weights=weights)
        assert_allclose(scaled / factor, plain, atol=1e-9)


@pytest.mark.parametrize(
    "activation", ["mish", "sigmoid", "relu", "hard_tanh", "max_elu", "cosine"]
)
@pytest.mark.parametrize("seed", range(4))
def test_random_problems_keep_the_contract(activation, seed):
    rng = np.random.default_rng([seed, len(activation)])
    H, T = hidden_problem(activation, rng.integers(150, 500), rng.integers(1, 9), 140, seed=seed)
    widths = np.unique(rng.integers(1, 141, 4)).tolist()
    assert worst_ratio_on(H, T, widths, [0.0, 1e-4], intercept=seed % 2) <= 1


@pytest.mark.parametrize("activation", ["tanh", "identity"])
def test_the_sums_of_several_blocks_merge(activation):
    X, T = problem(2, 300_000)
    X += np.linspace(0, 3, len(X))[:, None]  # the blocks' means differ
    H, test = layer_outputs(X, activation, 6), np.arange(len(X)) % 3 == 0
    A = np.column_stack([H, np.ones(len(H))])
    expected = A[test] @ np.linalg.lstsq(A[~test], T[~test])[0]
    assert_allclose(streamed_outputs(H, T, [6], intercept=True)[0, 0, test], expected, atol=1e-7)


def test_progress_moves_within_a_unit(streaming, monkeypatch):
    streaming()
    shares, run_unit = [], local.run_unit
    monkeypatch.setattr(local, "run_unit", lambda *given: run_unit(*given[:-1], shares.append))
    sweep(*problem(12), "mish", [30], cv=3, n_threads=1)
    assert 0.9 < sum(shares) <= 1
    assert max(shares) < 0.3


X, T = problem(6, 1500, seed=3)
LABELS = np.where(T[:, 0] > 0.2, "a", "b")
BOOTSTRAP = [(np.random.default_rng(0).integers(0, 1100, 1400), np.arange(1499, 1100, -1))]


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (LABELS, {"scoring": ["f1", "roc_auc", "accuracy", "average_precision"]}),
        (T * [1e6, 1], {"scoring": ["r2", "neg_mean_absolute_error"], "alpha": [0, 0.5]}),
        (LABELS, {"cv": TimeSeriesSplit(2), "scoring": "roc_auc"}),
        (T[:, 0], {"cv": ShuffleSplit(2, random_state=0), "scoring": "neg_max_error"}),
        (T[:, 0], {"cv": BOOTSTRAP}),
        (LABELS, {"scale_per_fold": True, "scale": "minmax"}),
    ],
)
def test_scores_are_those_of_the_routes_that_hold_h(y, options, streaming, solved):
    options = {"activation": "tanh", "n_hidden": [3, 40], "cv": 3, "random_state": 0} | options
    held = sweep(X, y, **options).to_frame().select_dtypes("number")
    assert "streamed_gram" not in solved()
    streaming()
    assert_allclose(sweep(X, y, **options).to_frame().select_dtypes("number"), held, rtol=1e-7)
    assert "streamed_gram" in solved()


@pytest.mark.parametrize(("activation", "d"), [("mish", 6), ("sigmoid", 2), ("relu", 1)])
def test_threads_change_no_bit(activation, d, streaming):
    streaming()
    one, three = (
        sweep(X[:, :d], T, activation, [50, 150], cv=3, random_state=0, n_threads=n).scores
        for n in (1, 3)
    )
    assert_array_equal(one, three)


def test_sparse_and_float32_rows_give_the_dense_scores(streaming):
    streaming()
    single = np.where(X > 0, X, 0).astype(np.float32)
    dense, *others = (
        sweep(each, T, "tanh", [4, 30], cv=3, random_state=0).scores
        for each in (single.astype(float), single, sparse.csc_array(single))
    )
    assert_allclose(others, [dense, dense], rtol=1e-9)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("activation", "n_features", "n_folds", "route"),
    [
        ("mish", 20, 3, "streamed_gram"),
        ("sigmoid", 3, 3, "streamed_whitened"),
        ("mish", 20, 500, "cholesky_leave_out"),  # a factor for each fold would not pay
        ("identity", 5, 3, "householder_leave_out"),  # its work falls with the rank
        ("relu", 1, 3, "householder_leave_out"),  # quicker than triangles
    ],
)
def test_cv_path_takes_the_cheapest_route(activation, n_features, n_folds, route, order, solved):
    X, T = problem(n_features, 2000)
    H, folds = layer_outputs(X, activation, 200).copy(order), np.arange(2000) % n_folds
    outputs = cv_path(H, T, [20, 200], folds)
    assert contract_ratios(outputs, H, T, [20, 200], folds, folds=[0]).max() <= 1
    assert solved() == {route}


@pytest.mark.parametrize(("n_rows", "route"), [(6000, "streamed_triangle"), (5999, "leave_out")])
def test_a_tall_h_is_never_held(n_rows, route, solved):
    sweep(*problem(1, n_rows), "relu", [10, 150], cv=3, random_state=0)
    assert [name.endswith(route) for name in solved()] == [True]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("n_folds", [200, 6000])
def test_many_small_folds_of_a_tall_h_share_one_factor(n_folds, intercept, solved):
    X, T = problem(12, 6000)
    H, folds = layer_outputs(X, "mish", 40), np.arange(6000) % n_folds
    weights, widths, alphas = np.random.default_rng(2).choice([0, 0.3, 40], 6000), [3, 40], [0, 9.0]
    folds[-10:] = -1 if n_folds < 6000 else folds[-10:]
    options = {"fit_intercept": intercept, "weights": weights, "routes": _core.Routes.cheapest}
    for alpha, outputs in zip(
        alphas, held_out_outputs(H, T, widths, folds, alphas, **options), strict=True
    ):
        for fold, (place, width) in product(range(4), enumerate(widths)):
            test, A = folds == fold, np.column_stack([H[:, :width], np.full(6000, intercept)])
            weighted, ridge = (
                A[~test].T * weights[~test],
                np.diag([alpha] * width + [not intercept]),
            )
            beta = np.linalg.solve(weighted @ A[~test] + ridge, weighted @ T[~test])
            assert_allclose(outputs[place, test], A[test] @ beta, atol=1e-9)
    assert solved() == {"streamed_leave_out"}


@pytest.mark.parametrize("fault", ["one fold sees a neuron", "a neuron is tiny", "a near copy"])
def test_small_folds_pass_on_what_one_factor_cannot_solve(fault, solved):
    X, T = problem(12, 6000)
    H, folds = layer_outputs(X, "mish", 140), np.arange(6000) % 200
    H[:, -1] = {
        "one fold sees a neuron": folds == 0,
        "a neuron is tiny": 1e-16 * H[:, -1],
        "a near copy": H[:, 0] + 1e-6 * H[:, -1],
    }[fault]
    [outputs] = held_out_outputs(H, T, [140], folds, [0.0], routes=_core.Routes.cheapest)
    assert contract_ratios(outputs, H, T, [140], folds, folds=[0]).max() <= 1
    assert solved() == {"householder_leave_out"}


def test_a_tall_memory_map_streams_and_is_not_copied(tmp_path, solved):
    rows = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (20_000, 400))
    rows[:] = np.random.default_rng(0).random(rows.shape, np.float32)
    tracemalloc.start()
    try:
        sweep(rows, rows[:, 0] > 0.5, "tanh", [5, 10], cv=2, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < rows.nbytes / 2
    assert solved() == {"streamed_gram"}
