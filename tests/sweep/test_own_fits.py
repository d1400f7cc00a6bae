"""Dropout and the training rows' outputs, where each fold has its own factor, against refits."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import test_streamed
from fastelm import _core
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.validation import user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.neurons import DirectLinks
from fastelm._model.scaling import Scaler
from fastelm._runtime.team import team
from naive import EPS, Refit, hidden_problem

one_blas_thread = test_streamed.one_blas_thread
HELD_OUT, TRAINING = _core.Scored.held_out, _core.Scored.training
PENALTIES = [(0.0, 0.0), (0.0, 1e-9), (0.0, 0.02), (0.0, 0.9), (0.1, 0.0), (0.1, 0.3)]
SIDES = pytest.mark.parametrize("side", [HELD_OUT, TRAINING], ids=["held out", "training"])


def outputs_of(H, T, widths, folds, penalties, side, intercept=False, weights=None, **options):
    """(folds, penalties, widths, rows, M), NaN for rows that are not scored; and the routes."""
    n_rows, (alphas, rates) = len(H), zip(*penalties, strict=True)
    found = np.full((folds.max() + 1, len(penalties), len(widths), *T.shape), np.nan)

    def receive(which, places, values, fold):
        values = values.T.reshape(len(which), len(widths), len(places), -1)
        for penalty, own in zip(which, values, strict=True):
            found[folds[places] if fold < 0 else fold, penalty, :, places] = own.swapaxes(0, 1)

    features = FeatureMap(Scaler.fixed(H.shape[1]), (DirectLinks(H.shape[1]),))
    weights = np.ones(n_rows) if weights is None else weights
    source = _core.TrainingRows(
        user_matrix(H), features.core(), np.asfortranarray(T.T), T.shape[1], weights,
        _core.Masking(0, 0, 0),
    )  # fmt: skip
    routes = options.get("routes", _core.Routes.cheapest)
    request = _core.Request(widths, alphas, intercept, False, routes, rates, side)
    with team(options.get("n_threads", 2)) as t:
        rows, advance = np.arange(n_rows), options.get("advance", lambda share: None)
        trace = _core.cross_validate(t, source, rows, folds, request, receive, advance)
    return found, {step.route for step in trace if step.verdict == "solved"}


def worst_ratio(H, T, widths, folds, penalties, side, intercept=False, weights=None, **options):
    """Error over tolerance, up to 1 within the contract; and the routes."""
    found, routes = outputs_of(H, T, widths, folds, penalties, side, intercept, weights, **options)
    weights, ratios = np.ones(len(H)) if weights is None else weights, []
    for fold, p, s in np.ndindex(found.shape[:3]):
        (alpha, rate), train, own = penalties[p], folds != fold, H[:, : widths[s]]
        if rate:  # each neuron over the root of its penalty, which then is 1
            roots = np.sqrt(alpha + rate / (1 - rate) * weights[train] @ own[train] ** 2)
            own, alpha = own / np.where(roots > 0, roots, np.inf), 1.0
        fit = Refit(own[train], T[train], alpha, intercept, weights[train])
        scored = train if side == TRAINING else ~train
        assert np.isnan(found[fold, p, s, ~scored]).all()
        error = np.abs(found[fold, p, s, scored] - fit.outputs(own[scored])).max()
        ratios.append(error and error / fit.tolerance(own[scored]))
    return np.max(ratios), routes


@SIDES
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("activation", "n_features"),
    [("mish", 12), ("sigmoid", 2), ("identity", 3), ("relu", 1), ("binary_step", 2)],
)
@pytest.mark.parametrize(
    ("n_rows", "widths", "route"),
    [(300, [1, 20, 70], "streamed_gram"), (60, [1, 20, 40, 41, 500], "row_triangle")],
)
def test_both_kinds_of_factor_keep_the_contract(
    n_rows, widths, route, activation, n_features, intercept, side
):
    H, T = hidden_problem(activation, n_rows, n_features, widths[-1])
    ratio, routes = worst_ratio(H, T, widths, np.arange(n_rows) % 3, PENALTIES, side, intercept)
    assert ratio <= 1
    assert route in routes


@SIDES
@pytest.mark.parametrize(("n_rows", "width"), [(240, 50), (90, 130), (45, 400)])
def test_weights_copies_and_rows_that_always_train(n_rows, width, side):
    H, T = hidden_problem("tanh", n_rows, 5, width)
    H[1::7] = H[::7][: len(H[1::7])]  # with other targets
    weights = np.random.default_rng(1).choice([0, 1e-9, 0.3, 1, 40], n_rows)
    folds = np.arange(n_rows) % 3 - 1
    assert worst_ratio(H, T, [7, width], folds, PENALTIES, side, True, weights)[0] <= 1


@pytest.mark.parametrize("rest", [0, 1e-12])
@pytest.mark.parametrize(("n_rows", "width"), [(150, 30), (30, 300)])
def test_a_neuron_that_lives_in_one_fold_gets_the_penalty_of_the_others(n_rows, width, rest):
    H, T = hidden_problem("mish", n_rows, 8, width)
    folds = np.arange(n_rows) % 3
    H[folds != 1, 3] *= rest
    ratio, routes = worst_ratio(H, T, [5, width], folds, [(0.0, 0.1)], HELD_OUT, True)
    assert ratio <= 1
    assert "streamed_triangle" not in routes


@SIDES
def test_a_rate_too_small_for_a_gram_matrix_takes_the_triangles(side):
    H, T = hidden_problem("sigmoid", 300, 2, 60)
    options = {"intercept": True, "routes": _core.Routes.streamed}
    penalties = [(0.0, 0.0), (0.0, 1e-17), (0.0, 0.1)]
    ratio, routes = worst_ratio(H, T, [9, 60], np.arange(300) % 3, penalties, side, **options)
    assert ratio <= 1
    assert {"streamed_gram", "streamed_triangle"} <= routes


@SIDES
def test_many_folds_take_turns(side):
    H, T = hidden_problem("mish", 140, 8, 12)
    assert worst_ratio(H, T, [12], np.arange(140), [(0.5, 0.1)], side, True)[0] <= 1


@pytest.mark.parametrize(("size", "alpha"), [(1e-150, 0.0), (1e150, 0.0), (1, 1e30), (1e150, 1.0)])
def test_training_outputs_at_extreme_scales(size, alpha):
    H, T = hidden_problem("tanh", 30, 8, 200)
    ratio, routes = worst_ratio(size * H, T, [9, 200], np.arange(30) % 2, [(alpha, 0)], TRAINING)
    assert ratio <= 1
    assert routes == {"row_triangle"}


def test_a_tiny_ridge_errs_as_if_the_columns_were_dependent():
    H, T = hidden_problem("tanh", 120, 8, 500)
    folds, alpha = np.arange(120) % 2, 1e-22
    found, routes = outputs_of(H, T, [20, 500], folds, [(alpha, 0)], TRAINING)
    assert routes == {"row_triangle"}
    fit = Refit(H[1::2, :20], T[1::2], alpha)
    assert fit.cutoff < np.sqrt(alpha) < 1e-10 * fit.s[-1]
    error = np.abs(found[0, 0, 0, 1::2] - fit.outputs(H[1::2, :20])).max()
    assert error <= 100 * EPS * fit.norm / np.sqrt(alpha) * np.abs(T).max()


def test_a_training_row_without_a_live_neuron_has_outputs_of_exactly_zero():
    H, T = hidden_problem("relu", 30, 8, 200)
    H[5, :9] = 0
    found, _ = outputs_of(H, T, [9, 200], np.arange(30) % 2, [(0, 0), (1, 0.1)], TRAINING)
    assert_array_equal(found[0, :, 0, 5], 0)


@pytest.mark.parametrize(("n_rows", "width"), [(150, 30), (30, 300)])
def test_squares_that_overflow_are_refused_as_the_estimators_refuse_them(n_rows, width):
    H, T = hidden_problem("tanh", n_rows, 8, width)
    with pytest.raises(HiddenOverflowError, match="squares"):
        outputs_of(1e200 * H, T, [width], np.arange(n_rows) % 3, [(0, 0.1)], HELD_OUT)


def test_threads_change_no_bit_and_the_progress_stays_within_the_whole():
    for (n_rows, width), side in product([(400, 90), (120, 700)], [HELD_OUT, TRAINING]):
        H, T = hidden_problem("mish", n_rows, 8, width)
        problem, shares = (H, T, [9, width], np.arange(n_rows) % 5, PENALTIES, side), []
        alone = outputs_of(*problem, n_threads=1, advance=shares.append)[0]
        assert_array_equal(outputs_of(*problem, n_threads=3)[0], alone)
        assert 0.5 < sum(shares) <= 1 + 1e-9


@pytest.mark.parametrize("rate", [-0.1, 1.0, np.nan])
def test_the_core_refuses_a_bad_rate(rate):
    H, T = hidden_problem("tanh", 30, 8, 5)
    with pytest.raises(ValueError, match="rate of dropout"):
        outputs_of(H, T, [5], np.arange(30) % 3, [(0, rate)], HELD_OUT)
