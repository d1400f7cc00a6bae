"""`cv_path` against a refit of every width and fold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm import cv_path
from naive import EPS, Refit, contract_ratios, matrix_with
from naive import hidden_problem as problem

# 150 rows in five folds: under the 120 training rows, between those and all rows, and past both.
N_ROWS, SIZES = 150, [7, 60, 110, 119, 120, 121, 135, 150, 153, 260]


def assert_contract(H, T, sizes, fold_ids, alpha=0.0, folds=None):
    outputs = cv_path(H, T, sizes, fold_ids, alpha)
    assert contract_ratios(outputs, H, T, sizes, fold_ids, alpha, folds).max() <= 1


@pytest.mark.parametrize("alpha", [0, 0.01])
@pytest.mark.parametrize("activation", fastelm.activations())
def test_every_activation(activation, alpha):
    assert_contract(*problem(activation), SIZES, np.arange(N_ROWS) % 5, alpha, folds=[0, 3])


@pytest.mark.parametrize("alpha", [0, 1e-8, 1])
@pytest.mark.parametrize("activation", ["mish", "relu", "binary_step", "identity", "hard_tanh"])
def test_repeated_rows_that_disagree_and_constant_columns(activation, alpha):
    H, T = problem(activation, n_features=3 if activation == "binary_step" else 6)
    H[100:130] = H[np.random.default_rng(1).integers(0, 20, 30)]
    H[:, [3, 50]], H[:, 9], H[:, 70], H[140] = 1, 0, H[:, 2], 0
    assert_contract(H, T, [*SIZES[:3], 115, 125, *SIZES[-3:]], np.arange(N_ROWS) % 5, alpha)


@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_well_conditioned_data_keeps_nine_digits(alpha):
    (H, T), fold_ids = problem("tanh", 400, 30, 900), np.arange(400) % 4
    sizes = [50, 200, 600, 900]
    for size, outputs in zip(sizes, cv_path(H, T, sizes, fold_ids, alpha), strict=True):
        test = fold_ids == 1
        expected = H[test, :size] @ Refit(H[~test, :size], T[~test], alpha).beta()
        assert_allclose(outputs[test], expected, rtol=0, atol=1e-9 * np.abs(expected).max())


@pytest.mark.parametrize("condition", [10, 1e4, 1e6, 1e10])
@pytest.mark.parametrize(
    ("shape", "rank"),
    [((140, 300), 140), ((140, 300), 130), ((140, 300), 9), ((400, 120), 120), ((400, 120), 50)],
    ids=str,
)
def test_chosen_rank_and_condition(shape, rank, condition):
    rng = np.random.default_rng(rank)
    H, T = matrix_with(shape, rank, condition, rng), rng.normal(size=(shape[0], 2))
    sizes = np.linspace(1, shape[1], 7, dtype=int)
    assert_contract(H, T, sizes, np.arange(shape[0]) % 4, folds=[0, 3])


@pytest.mark.parametrize("n_rows", [2, 3, 10, 101])
def test_the_smallest_problems_and_leave_one_out(n_rows):
    H, T = problem("tanh", n_rows, width=130)
    assert_contract(H, T, [1, 2, 9, 100, 130], np.arange(n_rows), folds=[0, n_rows - 1])


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("activation", ["mish", "identity"])
def test_folds_far_taller_than_the_layer_is_wide(activation, alpha):
    H, T = problem(activation, 1500, width=400 if activation == "identity" else 60)
    fold_ids = np.random.default_rng(0).choice(3, 1500, p=[0.6, 0.39, 0.01])
    assert_contract(H, T, [5, 30, H.shape[1]], fold_ids, alpha)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "spread", "sizes"),
    [
        (260, 3, 0.3, range(100, 801, 50)),
        (260, 5, 0.025, range(280, 801, 40)),
        (1200, 4, 0.2, range(200, 701, 25)),
    ],
    ids=["around the rows", "past the rows", "tall"],
)
def test_singular_values_that_crowd_the_cutoff(n_rows, n_features, spread, sizes):
    H, T = problem("sigmoid", n_rows, n_features, max(sizes), spread)
    fit, fold_ids = Refit(H, T), np.arange(n_rows) % 10
    assert np.sum((fit.s > fit.cutoff / 10) & (fit.s < 10 * fit.cutoff)) > 20
    outputs = cv_path(H, T, sizes, fold_ids)
    assert contract_ratios(outputs[::4], H, T, sizes[::4], fold_ids, folds=[0, 5]).max() <= 1


@pytest.mark.parametrize("n_rows", [260, 1200])
def test_a_wrong_answer_fails_where_singular_values_crowd_the_cutoff(n_rows):
    H, T = problem("sigmoid", n_rows, 3, 400, 0.2)
    fold_ids, sizes = np.arange(n_rows) % 10, [400]
    right, fit = cv_path(H, T, sizes, fold_ids), Refit(H[fold_ids > 0], T[fold_ids > 0])
    assert np.sum((fit.s > fit.cutoff / 10) & (fit.s < 10 * fit.cutoff)) > 20
    assert contract_ratios(right, H, T, sizes, fold_ids, folds=[0]) <= 1
    wrong = {
        "zeros": 0 * right,
        "the targets": T[None],
        "another row's outputs": np.roll(right, 10, axis=1),
        "a much narrower model": cv_path(H, T, [10], fold_ids),
        "a cutoff a million times too high": fit.outputs(H, 1e6)[None],
    }
    ratios = {
        name: contract_ratios(o, H, T, sizes, fold_ids, folds=[0]) for name, o in wrong.items()
    }
    assert [(name, ratio) for name, ratio in ratios.items() if not ratio > 1] == []


def assert_contract_beside_an_outlier(H, T, sizes, alpha=0.0):
    """Row 0, of fold 0, is large. Past 1e15 times the rest, it is all that the other folds fit.

    Their outputs are then under the rounding of the targets, and are right only to that rounding.
    """
    fold_ids = np.arange(N_ROWS) % 5
    outputs = cv_path(H, T, sizes, fold_ids, alpha)
    swamped = np.abs(H[0]).max() > 1e15 * np.abs(H[1:]).max()
    assert (
        contract_ratios(outputs, H, T, sizes, fold_ids, alpha, [0] if swamped else [0, 1]).max()
        <= 1
    )
    test, rounding = fold_ids == 1, 100 * EPS * np.abs(T).max()
    for size, actual in zip(sizes, outputs, strict=True):
        if swamped:
            expected = H[test, :size] @ Refit(H[~test, :size], T[~test], alpha).beta()
            assert np.abs(expected).max() < rounding
            assert np.abs(actual[test] - expected).max() < rounding


@pytest.mark.parametrize("factor", [1e3, 1e8, 1e30])
def test_a_row_that_dwarfs_the_rest(factor):
    H, T = problem("tanh", n_features=20)
    H[0] *= factor
    assert_contract_beside_an_outlier(H, T, SIZES)


def test_neurons_that_grow_without_bound():
    H, T = problem("tanh", n_features=20)
    H *= np.geomspace(1, 1e60, H.shape[1])
    assert_contract(H, T, SIZES, np.arange(N_ROWS) % 5, folds=[0, 1])


@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize("outlier", [1, 1e4, 1e20])
def test_jumps_in_scale_far_past_the_rows(outlier, alpha):
    H, T = problem("tanh", n_features=20, width=1200)
    H[:, 400:] *= 30
    H[:, 900:] *= 30
    H[0] *= outlier
    H[100:110], H[140] = H[1:11], 0
    assert_contract_beside_an_outlier(H, T, [100, 300, 500, 700, 1000, 1200], alpha)


@pytest.mark.parametrize("kernels", ["its own", "Haswell"])
def test_rank_one_and_two_on_each_family_of_openblas_kernels(run_python, kernels):
    if kernels == "Haswell" and not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("these kernels need AVX2")
    # Equal terms round with a bias, which takes the noise of such an H close to the cutoff.
    script = f"""
        import os
        os.environ.pop("OPENBLAS_CORETYPE", None)
        os.environ.update({ {"OPENBLAS_CORETYPE": kernels} if kernels == "Haswell" else {} })
        import numpy as np, fastelm

        rng, errors = np.random.default_rng(0), []
        for N, L, tenths in (200, 30, 5), (130, 150, 2), (700, 150, 5), (2000, 150, 5), (200, 9, 9):
            T, fold_ids = rng.random(N), 1 * (np.arange(N) * 7 % 10 < tenths)
            for rows in np.ones((1, L)), np.full((1, L), 0.1), *map(rng.random, [(1, L), (2, L)]):
                groups = rng.integers(len(rows), size=N)
                outputs = fastelm.cv_path(rows[groups], T, [L // 3, L], fold_ids)[..., 0]
                cells = 2 * groups + fold_ids
                training_means = (np.bincount(cells, T) / np.bincount(cells))[cells ^ 1]
                errors.append(np.abs(outputs - training_means).max())
        print(np.max(errors))
    """
    assert float(run_python(script)) < 1e-10


@pytest.mark.parametrize("alpha", [1e-14, 1e-10, 1e-6])
@pytest.mark.parametrize("activation", ["mish", "binary_step", "identity"])
def test_a_small_ridge_on_dependent_rows_and_columns(activation, alpha):
    H, T = problem(activation)
    H[100:130], H[:, 70] = H[1:31], H[:, 2]
    assert_contract(H, T, SIZES, np.arange(N_ROWS) % 5, alpha, folds=[0, 1])


@pytest.mark.parametrize(("h_scale", "t_scale"), [(2.0**990, 2.0**-990), (2.0**-990, 2.0**900)])
def test_near_overflow_and_underflow(h_scale, t_scale):
    (H, T), fold_ids = problem("tanh"), np.arange(N_ROWS) % 5
    outputs = cv_path(H * h_scale, T * t_scale, SIZES, fold_ids) / t_scale
    assert contract_ratios(outputs, H, T, SIZES, fold_ids).max() <= 1


@pytest.mark.parametrize("alpha", [1e-40, 1e-18, 1e5, 1e12, 1e100])
def test_any_size_of_ridge(alpha):
    assert_contract(*problem("mish"), SIZES, np.arange(N_ROWS) % 5, alpha, folds=[0, 1])


def test_rows_that_no_neuron_answers_get_exact_zeros():
    H, T = problem("relu")
    H[:10, :110] = 0
    outputs = cv_path(H, T, SIZES, np.arange(N_ROWS) % 5)
    assert not outputs[:3, :10].any()
    assert not cv_path(0 * H, T, SIZES, np.arange(N_ROWS) % 5).any()


def test_sizes_in_any_order_named_folds_and_float32():
    (H, T), fold_ids = problem("tanh"), np.arange(N_ROWS) % 3
    expected = cv_path(H, T[:, 0], [20, 200], fold_ids)
    assert expected.shape == (2, N_ROWS, 1)
    names = np.array(["a", "b", "c"])[fold_ids]
    assert_array_equal(cv_path(H, T[:, 0], [200, 20, 200], names), expected[[1, 0, 1]])
    single = cv_path(H.astype(np.float32), T[:, 0], [20, 200], fold_ids)
    assert single.dtype == np.float32
    assert_allclose(single, expected, atol=1e-3)


@pytest.mark.parametrize("activation", ["mish", "binary_step"])
def test_threads_do_not_change_a_bit(activation):
    H, T = problem(activation, 600, width=900)
    call = H, T, range(100, 901, 100), np.arange(600) % 10
    assert_array_equal(cv_path(*call, n_threads=1), cv_path(*call, n_threads=3))


def random_ratio(seed):
    rng = np.random.default_rng(seed)
    n_rows, sizes = rng.integers(4, 220), rng.integers(1, 320, rng.integers(1, 6))
    H, T = problem(rng.choice(fastelm.activations()), n_rows, rng.integers(1, 13), 320, seed=seed)
    copies = rng.random(n_rows) < rng.choice([0, 0.1, 0.6])
    H[copies] = H[rng.integers(0, n_rows, copies.sum())]
    fold_ids = np.r_[0, 1, rng.integers(0, rng.integers(2, 13), n_rows - 2)]
    alpha = rng.choice([0, 0, 1e-5, 1])
    outputs = cv_path(H, T, sizes, fold_ids, alpha)
    return contract_ratios(outputs, H, T, sizes, fold_ids, alpha, folds=[0, 1]).max()


def test_random_problems():
    ratios = {seed: random_ratio(seed) for seed in range(200)}
    assert not {seed: ratio for seed, ratio in ratios.items() if not ratio <= 1}


def drawn_problem(activation, n_rows, n_features, width, n_folds, repeated, seed):
    H, T = problem(activation, n_rows, n_features, width, seed=seed)
    rng = np.random.default_rng(seed)
    copies = rng.random(n_rows) < repeated
    H[copies] = H[rng.integers(0, n_rows, copies.sum())]
    return H, T, np.r_[0, 1, rng.integers(0, n_folds, n_rows - 2)]


@settings(max_examples=120)
@given(
    activation=st.sampled_from(fastelm.activations()),
    n_rows=st.integers(4, 220),
    n_features=st.integers(1, 12),
    sizes=st.lists(st.integers(1, 320), min_size=1, max_size=5),
    n_folds=st.integers(2, 12),
    repeated=st.sampled_from([0, 0.1, 0.6]),
    alpha=st.sampled_from([0, 0, 1e-10, 1e-6, 1]),
    seed=st.integers(0, 1000),
)
def test_any_problem(activation, n_rows, n_features, sizes, n_folds, repeated, alpha, seed):
    H, T, fold_ids = drawn_problem(
        activation, n_rows, n_features, max(sizes), n_folds, repeated, seed
    )
    outputs = cv_path(H, T, sizes, fold_ids, alpha)
    # The caps ask for more than the contract does, and one draw in a thousand or so passes them.
    ratios = contract_ratios(outputs, H, T, sizes, fold_ids, alpha, folds=[0, 1], capped=False)
    # The draws change with Hypothesis's version, and one in a thousand or so is the exception that
    # the next test pins. A miss must meet that exception's condition and keep its bound.
    for place, fold in np.argwhere(~(ratios <= 1)):
        test, size = fold_ids == fold, sizes[place]
        fit, H_test = Refit(H[~test, :size], T[~test], alpha), H[test, :size]
        assert fit.swing(H_test) > fit.movement(H_test, [0.01, 100]) > 0
        assert np.abs(outputs[place, test] - fit.outputs(H_test)).max() < fit.swing(H_test)


def test_exception_a_refit_that_moves_most_before_its_cutoff_has_moved_100_fold():
    H, T, fold_ids = drawn_problem("gelu", 117, 1, 298, 8, 0, seed=999)
    test = fold_ids == 1
    fit, H_test = Refit(H[~test, :21], T[~test]), H[test, :21]
    assert fit.swing(H_test) > 3 * fit.movement(H_test, [0.01, 100])
    outputs = cv_path(H, T, [2, 21, 204, 235, 298], fold_ids)[1, test]
    assert np.abs(outputs - H_test @ fit.beta()).max() < fit.swing(H_test)


def test_exception_a_held_out_row_that_all_but_equals_a_training_row():
    (H, T), test = problem("tanh", n_features=20), np.arange(N_ROWS) % 5 == 0
    H[1] = H[0] + 1e-11 * np.random.default_rng(0).normal(size=H.shape[1])
    fit, shared_condition = Refit(H[~test], T[~test]), Refit(H, T).condition()
    assert shared_condition > 1e9 * fit.condition()
    outputs, expected = cv_path(H, T, [260], np.arange(N_ROWS) % 5)[0, test], H[test] @ fit.beta()
    assert np.abs(outputs - expected).max() < 10 * EPS * shared_condition * np.abs(expected).max()
