"""The streamed sweep, against one refit for each width and fold."""

import logging
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from threadpoolctl import threadpool_limits

from fastelm import Activation, _core, sweep
from fastelm._model import blocks
from fastelm._model.blocks import Caller, LocalBlocks
from fastelm._model.features import Recipe
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Targets
from fastelm._runtime.team import team
from fastelm._selection.metrics import Metric
from fastelm._selection.splits import Split
from fastelm._sweep import streamed
from fastelm._sweep.streamed import Job, split_scores
from naive import Refit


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
    """Call it to make small problems stream, in several blocks."""

    def start():
        monkeypatch.setattr(streamed, "LEAST_ROWS", 0)
        monkeypatch.setattr(blocks, "_BLOCK_ROWS", 700)

    return start


def problem(n_features, n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, np.column_stack([np.sin(X[:, 0]), X[:, -1] ** 2]) + rng.normal(size=(n_rows, 2)) / 9


def outputs_of(X, T, activation, widths, alphas, intercept=False, weights=None, caller=None):
    """H, three folds, and the outputs of each (penalty, width, fold)."""
    features = Recipe(widths[-1], Activation(activation), 1.0, 1).draw(Scaler.fixed(X.shape[1]))
    folds, targets, seen = np.arange(len(X)) % 3, Targets(T), {}

    def record(estimator, rows, y):
        seen[len(seen)] = estimator.predict(rows)
        return len(seen) - 1

    job = Job(
        LocalBlocks(X),
        features,
        np.array(widths),
        alphas,
        intercept,
        targets,
        np.ones(len(X)) if weights is None else weights,
        None,
        Split(slice(None), folds),
        [Metric.of(record, targets)],
        lambda outputs: outputs,
        X,
    )
    with team(2) as t:
        places = split_scores(job, caller or Caller(t))[0]
        return features.matrix(X, t), folds, {at: seen[i] for at, i in np.ndenumerate(places)}


def worst_ratio(X, T, activation, widths, alphas=(0.0,), intercept=False, weights=None):
    """Error over tolerance: the contract holds up to 1."""
    H, folds, outputs = outputs_of(X, T, activation, widths, alphas, intercept, weights)
    weights, ratios = np.ones(len(X)) if weights is None else weights, []
    for (alpha, width, fold), found in outputs.items():
        train, A = folds != fold, H[:, : widths[width]]
        fit = Refit(A[train], T[train], alphas[alpha], intercept, weights[train])
        ratios.append(np.abs(found - fit.outputs(A[~train])).max() / fit.tolerance(A[~train]))
    return max(ratios)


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
def test_every_form_keeps_the_contract(activation, n_features, route, intercept, solved, streaming):
    streaming()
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


def test_a_gram_matrix_that_rounding_spoils_is_refused(solved, monkeypatch):
    real = _core.run_pilot
    monkeypatch.setattr(_core, "run_pilot", lambda *arguments: (real(*arguments)[0], [True]))
    X, T = problem(3)
    assert worst_ratio(X, T, "sigmoid", [10, 160]) <= 1
    assert solved() == {"streamed_whitened"}


@pytest.mark.parametrize("factor", [1e-170, 1e170])
def test_squares_may_be_out_of_range(factor):
    X, T = problem(3, 600)
    plain = outputs_of(X, T, "tanh", [5], [0.0])[2]
    scaled = outputs_of(X, T * factor, "tanh", [5], [0.0], weights=np.full(600, factor**1.5))[2]
    for at, outputs in plain.items():
        assert_allclose(scaled[at] / factor, outputs, atol=1e-9)


def test_progress_moves_within_a_unit():
    shares = []
    with team(1) as t:
        outputs_of(*problem(12), "mish", [30], [0.0], caller=Caller(t, advance=shares.append))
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


@pytest.mark.parametrize(("n_rows", "streams"), [(6000, True), (5999, False)])
def test_a_narrow_model_streams_from_fewer_rows(n_rows, streams, solved):
    sweep(*problem(20, n_rows), "mish", [10, 50], cv=3)
    assert ("streamed_gram" in solved()) == streams
    assert not streamed.suits(n_rows, 1000, 3)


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
