"""The core's ridge on a caller's own features: a list of penalties, and labels side by side."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastelm import _core
from fastelm._backend.validation import user_matrix
from fastelm._runtime.team import team

REGRESSION = _core.Task(False, True, False)
LABELS = _core.Task(True, True, True, multilabel=True)


def rows_of(H, T):
    n, width = H.shape
    links = _core.FeatureMap(
        np.zeros(width), np.ones(width), False, False, [_core.direct_links(width)]
    )
    masking = _core.Masking(0, 0, 0)
    return _core.TrainingRows(user_matrix(H), links, T.T, T.shape[1], np.ones(n), masking)


def with_spectrum(n, width, least, noises, seed=0):
    """H whose singular values fall from 1 to `least`, and a target for each size of noise."""
    rng, rank = np.random.default_rng(seed), min(n, width)
    u, v = (np.linalg.qr(rng.normal(size=(length, rank)))[0] for length in (n, width))
    H = u * np.geomspace(1, least, rank) @ v.T
    T = H @ rng.normal(size=(width, len(noises)))
    return H, T + rng.normal(size=T.shape) * noises


def ridge_by_svd(H, T, alpha):
    """The weights, and each target's sum of squared leave-one-out errors."""
    u, s, vt = np.linalg.svd(H - H.mean(0), full_matrices=False)
    u, s, vt = u[:, : len(H) - 1], s[: len(H) - 1], vt[: len(H) - 1]
    centred = T - T.mean(0)
    along, left = u.T @ centred, alpha / (s**2 + alpha)
    errors, slack = u * left @ along, u**2 @ left
    if len(s) < len(H) - 1:
        errors, slack = errors + centred - u @ along, slack + 1 - 1 / len(H) - (u**2).sum(1)
    return vt.T * (s / (s**2 + alpha)) @ along, ((errors / slack[:, None]) ** 2).sum(0)


def assert_best_of(choices, readout, H, T):
    weights, errors = zip(*(ridge_by_svd(H, T, alpha) for alpha in choices), strict=True)
    best = np.argmin(errors, axis=0)
    assert readout.alphas == [choices[k] for k in best]
    for m, k in enumerate(best):
        expected = weights[k][:, m]
        assert_allclose(readout.weights[:, m], expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("shape", [(300, 40), (40, 90)])
@pytest.mark.parametrize("choices", [[1e-3, 1e-15, 10, 1e-9, 1e-12, 1e-6], [1e-14], [1, 0.01]])
def test_each_target_gets_the_best_of_the_choices(choices, shape, streamed):
    H, T = with_spectrum(*shape, 1e-8, [1e-8, 1e-3, 1])
    penalty = _core.Penalty(None, 0.0, choices=choices)
    with team(None) as t:
        if streamed:
            evidence = _core.add_batch(t, None, rows_of(H, T), penalty.least)[0]
            readout = _core.solve_evidence(t, evidence, penalty, REGRESSION)[0]
        else:
            readout = _core.fit(t, rows_of(H, T), penalty, REGRESSION)[0]
    assert_best_of(choices, readout, H, T)


@pytest.mark.parametrize("n_rows", [200, 5200])
def test_no_penalty_may_be_chosen_for_collinear_features(n_rows):
    H, T = with_spectrum(n_rows, 10, 1e-3, [0])
    H = np.hstack([H, H[:, :2]])
    with team(None) as t:
        penalty = _core.Penalty(None, 0.0, choices=[1, 0, 1e-3])
        readout = _core.fit(t, rows_of(H, T), penalty, REGRESSION)[0]
    assert readout.alphas == [0]
    assert_allclose(readout.weights, np.linalg.pinv(H - H.mean(0), 1e-10) @ T, atol=1e-8)


@pytest.mark.parametrize(("noise", "needs_rows"), [(1, False), (1e-7, True)])
def test_a_choice_that_sums_resolve_roughly_is_factored_only_if_it_might_win(noise, needs_rows):
    H, T = with_spectrum(400, 20, 1e-6, [noise])
    H = np.column_stack([H, np.zeros(400)])
    choices = [1, 1e-3, 1e-6, 1e-12]
    with team(None) as t:
        penalty = _core.Penalty(None, 0.0, choices=choices)
        readout, _, trace = _core.fit(t, rows_of(H, T), penalty, REGRESSION)
    assert ("factor" in [step.route for step in trace]) == needs_rows
    assert_best_of(choices, readout, H, T)


@pytest.mark.parametrize("least", np.geomspace(1e-3, 1e-7, 8))
@pytest.mark.parametrize("shape", [(300, 100), (100, 300)])
def test_a_gram_matrix_is_used_just_where_it_resolves_the_weakest_direction(shape, least):
    H, T = with_spectrum(*shape, least, [0.1])
    with team(None) as t:
        task = _core.Task(False, False, False)
        trace = _core.fit(t, rows_of(H, T), _core.Penalty(0.0, 0.0), task)[2]
    assert (trace[-1].route != "factor") == (least**2 > 1e-10 * (H**2).sum())


@pytest.mark.parametrize("n_rows", [1408, 1409, 1439])
def test_a_band_may_end_anywhere_in_its_last_panel(n_rows):
    rng = np.random.default_rng(0)
    H, T = rng.normal(size=(n_rows, 1500)), rng.normal(size=(n_rows, 1))
    with team(None) as t:
        several, one = (
            _core.try_layer(
                t, rows_of(H, T), np.zeros(0, np.int64), np.array([1500]), penalties, REGRESSION
            )
            for penalties in (
                [_core.Penalty(3.0, 0), _core.Penalty(50.0, 0)],
                [_core.Penalty(3.0, 0)],
            )
        )
    assert_allclose(several[0].outputs, one[0].outputs, atol=1e-9)


@pytest.mark.parametrize("alpha", [0.0, 0.1])
@pytest.mark.parametrize("summed", [False, True])
def test_sums_are_solved_without_a_sample(summed, alpha):
    H, T = with_spectrum(300, 30, 1e-2, [0.1])
    with team(None) as t:
        rows = rows_of(H, T)
        evidence = _core.gather(t, rows, 10) if summed else _core.gather_triangle(t, rows)
        bare = _core.discounted(t, evidence, 1, 1)
        readout = _core.solve_evidence(t, bare, _core.Penalty(alpha, 0.0), REGRESSION)[0]
    assert len(bare.keys) == 0
    assert_allclose(readout.weights, ridge_by_svd(H, T, alpha)[0], atol=1e-9)


def test_features_too_small_to_square_need_a_penalty():
    H, T = with_spectrum(20, 30, 0.1, [0.1])
    with team(None) as t, pytest.raises(ValueError, match="underflow; scale the features"):
        _core.fit(t, rows_of(H * 1e-170, T), _core.Penalty(0.0, 0.0), REGRESSION)


@pytest.mark.parametrize(("alpha", "choices"), [(None, [-1]), (None, [1, np.nan]), (1, [1])])
def test_bad_choices_are_refused(alpha, choices):
    with pytest.raises(ValueError, match="choices of alpha"):
        _core.Penalty(alpha, 0.0, choices=choices)


@pytest.mark.parametrize("n_rows", [2000, 8000])
def test_each_label_is_calibrated_apart(n_rows):
    rng = np.random.default_rng(0)
    H = rng.normal(size=(n_rows, 6))
    truth = 1 / (1 + np.exp(-2 * H[:, :3] + [0, 2, 5]))
    T = np.column_stack([rng.random(truth.shape) < truth, np.zeros(n_rows), np.ones(n_rows)])
    with team(None) as t:
        readout = _core.fit(t, rows_of(H, 2 * T - 1), _core.Penalty(None, 0.0), LABELS)[0]
        outputs = H @ readout.weights + readout.intercept
        outputs[:2] = [[0], [1e-300]]
        p = _core.probabilities(t, readout.link, outputs.T).T
    assert readout.link.slopes
    assert readout.link.linear == readout.link.logarithmic == 0
    assert len(readout.alphas) == 1
    assert_array_equal(p > 0.5, outputs > 0)
    assert abs(p[:, :3] - truth).mean(0).max() < 0.03
    assert_allclose(p[2:, 3:], T[2:, 3:], atol=1e-3)


def test_labels_that_happen_to_exclude_each_other_keep_their_shares_in_a_stream():
    rng = np.random.default_rng(1)
    H, T = rng.normal(size=(6000, 3)), np.eye(3)[rng.choice(3, 6000, p=[0.6, 0.395, 0.005])]
    evidence = None
    with team(None) as t:
        for part in np.split(np.arange(6000), 6):
            evidence = _core.add_batch(t, evidence, rows_of(H[part], 2 * T[part] - 1), 1.0)[0]
        readout = _core.solve_evidence(t, evidence, _core.Penalty(1.0, 0.0), LABELS)[0]
        p = _core.probabilities(t, readout.link, (H @ readout.weights + readout.intercept).T).T
    assert_allclose(p.mean(0), T.mean(0), rtol=0.3)
