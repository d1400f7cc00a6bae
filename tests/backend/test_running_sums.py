"""Evidence against least squares on the rows themselves."""

import copy
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import LinAlgWarning

from fastelm import Evidence
from naive import Refit, hidden_problem, matrix_with

pytestmark = pytest.mark.filterwarnings("error")
MANY = [10, 0, 1e-12, 1e-3, 10, 1e6]  # enough to share a decomposition


def rows(n_rows=200, width=20, n_outputs=3, seed=0):
    rng = np.random.default_rng(seed)
    H = rng.normal(1, size=(n_rows, width))
    return H, 2 + H @ rng.normal(size=(width, n_outputs)) + rng.normal(size=(n_rows, n_outputs))


def in_batches(H, T, size, weights=None):
    evidence = Evidence()
    for first in range(0, len(H), size):
        some = slice(first, first + size)
        evidence.add(H[some], T[some], None if weights is None else weights[some])
    return evidence


def assert_stands_for(evidence, H, T, weights=None, tolerance=1e-7):
    for intercept in False, True:
        fit = Refit(H, T, 0, intercept, weights)
        for alpha, *listed in zip(MANY, *evidence.solve(MANY, intercept), strict=True):
            fit.alpha = alpha
            beta = fit.beta()
            for found, constant in listed, evidence.solve(alpha, intercept):
                assert norm(found - beta) <= tolerance * (norm(beta) or 1), (alpha, intercept)
                expected = fit.t_mean - fit.h_mean @ beta
                size = norm(fit.t_mean) + norm(fit.h_mean) * norm(beta)
                assert norm(constant - expected) <= tolerance * size


@pytest.mark.parametrize("shape", [(300, 20), (30, 70), (40, 40), (41, 40), (1, 5), (9, 1)])
@pytest.mark.parametrize("batch", [1, 70, 1000])
@pytest.mark.parametrize("weighted", [False, True])
def test_batches_of_any_size_give_the_fit_of_all_rows(shape, batch, weighted):
    H, T = rows(*shape)
    weights = (np.arange(len(H)) + 1) % 4 * 0.3 if weighted else None
    assert_stands_for(in_batches(H, T, batch, weights), H, T, weights)


DEFICIENT = {
    "low rank": lambda H: H[:, :6] @ H[:6],
    "low rank off the origin": lambda H: H[:, :6] @ H[:6] + np.arange(20),
    "copies": lambda H: np.hstack([H, H[:, :3]]),
    "constants": lambda H: np.hstack([H, np.full((len(H), 2), 0.1)]),
    "zeros": lambda H: H * (np.arange(20) % 3 > 0),
    "one-hot": lambda H: np.eye(20)[H.argmax(axis=1)],
    "repeated rows": lambda H: H[np.arange(len(H)) % 7],
    "all constant": lambda H: 0 * H + 3,
    "all zero": lambda H: 0 * H,
}


@pytest.mark.parametrize("change", DEFICIENT.values(), ids=DEFICIENT)
@pytest.mark.parametrize("batch", [1, 200])
def test_a_deficient_h_gets_the_weights_of_least_norm(change, batch):
    H, T = rows()
    assert_stands_for(in_batches(change(H), T, batch), change(H), T)


@pytest.mark.parametrize("alpha", [0, [0] * 5])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_small_column_is_not_taken_for_rounding(alpha, intercept):
    (H, T), units = rows(), np.geomspace(1e-5, 1e5, 20)
    weights, _ = Evidence().add(H * units, T).solve(alpha, intercept)
    expected = np.broadcast_to(Refit(H, T, 0, intercept).beta(), weights.shape)
    assert_allclose(weights * units[:, None], expected, rtol=1e-7)


@pytest.mark.parametrize("units", [1e-17, 1e-80, 1e-200])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_column_under_the_cutoff_of_the_pseudo_inverse_gets_no_weight(units, intercept):
    H, T = rows()
    for others in H[:, 1:], np.ones((len(H), 1)):
        both = np.column_stack([units * H[:, 0], others])
        weights, _ = Evidence().add(both, T).solve(0, intercept)
        assert_allclose(weights, Refit(both, T, 0, intercept).beta(), atol=1e-9)


@pytest.mark.parametrize("batch", [1, 70])
def test_large_means_do_not_cancel(batch):
    H, T = (np.round(a * 1024) / 1024 for a in rows())
    evidence = in_batches(H + 1e9, T + 1e9, batch).remove(H[:190] + 1e9, T[:190] + 1e9)
    weights, _ = evidence.solve(0, True)
    assert_allclose(weights, Refit(H[190:], T[190:], 0, True).beta(), atol=1e-9)
    assert_stands_for(in_batches(H + 1e7, T, batch), H + 1e7, T, tolerance=1e-6)


def test_a_nearly_constant_column_serves_as_an_intercept():
    H, T = rows()
    H[:, 0] = 1 + 1e-12 * H[:, 0]
    assert_allclose(Evidence().add(H, T).solve(0)[0], Refit(H, T).beta(), atol=1e-9)


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_fading_spectrum_is_solved_where_a_penalty_covers_it_and_else_warned_of(n_features):
    H, T = hidden_problem("sigmoid", 600, n_features, 200)
    evidence, alphas = Evidence().add(H, T), [1e-8, 1e-6, 1e-4, 1e-2, 1]
    for alpha, weights in zip(alphas, evidence.solve(alphas)[0], strict=True):
        beta = Refit(H, T, alpha).beta()
        assert norm(weights - beta) < 1e-3 * norm(beta)
    with pytest.warns(LinAlgWarning, match="alpha=1e-20 or below"):
        weights, intercept = evidence.solve([0, 1e-20, 1e-8])
    errors = ((H @ weights - T) ** 2).mean(axis=(1, 2))
    assert errors[0] < 1.01 * errors[2]
    assert_allclose(evidence.error(weights, intercept), errors, rtol=1e-2)


@pytest.mark.parametrize("condition", [1e3, 1e5, 1e7, 1e9, 1e12])
def test_an_answer_without_a_warning_is_right(condition, recwarn):
    rng = np.random.default_rng(0)
    H, T = matrix_with((200, 40), 40, condition, rng), rng.normal(size=(200, 2))
    weights, beta = Evidence().add(H, T).solve(0)[0], Refit(H, T).beta()
    assert bool(recwarn) == (condition > 1e6)
    assert recwarn or norm(weights - beta) < 1e-5 * norm(beta)


def test_new_classes_are_zero_for_earlier_rows():
    H, T = rows(n_outputs=5)
    T[:70, 2:] = T[70:75, 3:] = 0
    parts = [(H[:70], T[:70, :2]), (H[70:75], T[70:75, :3]), (H[75:], T[75:])]
    evidence = Evidence()
    for part in parts:
        evidence.add(*part)
    assert_stands_for(evidence, H, T)
    assert_stands_for(sum(Evidence().add(*parts[k]) for k in (1, 2, 0)), H, T)
    assert_stands_for(evidence.remove(*parts[0]), H[70:], T[70:])
    assert evidence.remove(*parts[2]).remove(*parts[1]).n_rows == 0


def test_a_sum_shares_nothing_with_its_terms():
    H, T = rows()
    a, b = Evidence().add(H[:90], T[:90]), Evidence().add(H[90:], T[90:])
    assert_stands_for(a + Evidence() + b, H, T)
    assert_stands_for(a + a, H[:90], T[:90], np.full(90, 2.0))
    for other in a + Evidence(), Evidence() + a, sum([a]), copy.copy(a):
        other.add(H[:1], T[:1])
    assert_stands_for(a, H[:90], T[:90])
    with pytest.raises(TypeError):
        a + 1


@pytest.mark.parametrize("left", [150, 21, 5, 1])
@pytest.mark.parametrize("batch", [1, 200])
def test_removed_rows_leave_the_fit_of_the_rest(left, batch):
    (H, T), weights = rows(), np.random.default_rng(1).uniform(0.1, 3, 200)
    evidence = Evidence().add(H, T, weights)
    for first in range(left, 200, batch):
        evidence.remove(*(a[first : first + batch] for a in (H, T, weights)))
    assert evidence.total_weight == pytest.approx(weights[:left].sum())
    assert_stands_for(evidence, H[:left], T[:left], weights[:left])
    evidence.remove(H[:left], T[:left], weights[:left])
    assert (evidence.n_rows, evidence.n_features, evidence.total_weight) == (0, 0, 0)
    assert evidence.add([[1.0]], [2.0]).solve(0)[0].tolist() == [2]


def test_a_window_slides_far_along_a_trend():
    H, T = rows(2000, 8)
    H[:, 0] += np.arange(2000)
    evidence = Evidence().add(H[:6], T[:6], 0.1)
    for i in range(6, 2000):
        evidence.add(H[[i]], T[[i]], 0.1).remove(H[[i - 6]], T[[i - 6]], 0.1)
    assert_stands_for(evidence, H[-6:], T[-6:], np.full(6, 0.1), tolerance=1e-6)
    assert evidence.remove(H[-6:], T[-6:], 0.1).n_rows == 0


def test_the_rounding_of_a_removed_outlier_is_remembered():
    H, T = rows(15)
    evidence = Evidence().add(H, T).add(1e3 * H[:1] ** 2, T[:1]).remove(1e3 * H[:1] ** 2, T[:1])
    assert_stands_for(pickle.loads(pickle.dumps(evidence)), H, T, tolerance=1e-6)
    for outlier in (1e10 * H[:1], T[:1]), (H[:1], 1e10 * T[:1]):
        with pytest.warns(LinAlgWarning, match="new Evidence"):
            Evidence().add(H, T).add(*outlier).remove(*outlier).solve(1e30)


H, T = rows(15)
FOREIGN = rows(15, seed=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.remove(*rows(16)), "they are 16, and the evidence has 15"),
        (lambda e: e.remove(H[:2], T[:2], 8), "more weight"),
        (lambda e: e.remove(H[:3], T[:3], 5), "no weight"),
        (lambda e: e.remove(H, T, 0.5), "would leave no rows"),
        (lambda e: e.remove(*FOREIGN), "would leave no rows"),
        (lambda e: e.remove(H, T[::-1]), "would leave no rows"),
        (lambda e: e.remove(H + 0.01, T), "would leave no rows"),
        (lambda e: e.remove(FOREIGN[0][:1], FOREIGN[1][:1]), "no rows could have"),
        (lambda e: e.remove(H[:1], T[:1] + 0.01), "no rows could have"),
        (lambda e: e.remove(H[:1], T[:1], 2), "no rows could have"),
        (lambda e: e.remove(H, H), "T has 20 columns, but the evidence has 3"),
        (lambda e: e.remove(H[:, :4], T), "20 columns, and cannot take one with 4"),
        (lambda e: e.add(H, T[:, :2]), "T has 2 columns, but the evidence has 3"),
        (lambda e: e.add(H[:, :4], H), "20 columns, and cannot take one with 4"),
        (lambda e: e + Evidence().add(T, T), "20 columns, and cannot take one with 3"),
        (lambda e: e.add(H, T[:3]), "H has 15 rows but T has 3"),
        (lambda e: e.add(H[0], T[0]), "2-dimensional"),
        (lambda e: e.add(H * np.nan, T), "H contains NaN"),
        (lambda e: e.add(H, T * np.inf), "T contains infinity"),
        (lambda e: e.add(H * 1e200, T), "overflow"),
        (lambda e: e.add(H, H * 1e200), "overflow"),
        (lambda e: e.add(H, T, 1e308), "overflow"),
        (lambda e: e.add(H, T, -1), "negative"),
        (lambda e: e.solve(-1), "alpha"),
        (lambda e: e.solve([]), "alpha is empty"),
        (lambda e: e.solve(1, "yes"), "True or False"),
        (lambda e: e.error(np.ones((20, 2)), 0), r"needs \(20, 3\)"),
        (lambda e: e.error(np.ones((20, 3)), [0, 0]), r"need \(3,\)"),
        (lambda e: e.error(np.full((20, 3), 1e200), 0), "overflows"),
        (lambda e: Evidence().solve(1), "is empty"),
        (lambda e: Evidence().add(H, T, 0).error([1], 0), "is empty"),
        (lambda e: Evidence().remove(H, T), "the evidence has 0"),
        (lambda e: Evidence().add(H * 1e-170, T).solve(0), "underflow"),
        (lambda e: Evidence(n_threads=0), "n_threads"),
    ],
)
def test_a_refused_call_names_its_cause_and_changes_nothing(call, message):
    evidence = Evidence().add(H, T)
    before = pickle.dumps(evidence)
    with pytest.raises(ValueError, match=message):
        call(evidence)
    assert pickle.dumps(evidence) == before


def test_work_beyond_the_memory_is_refused(monkeypatch):
    with pytest.raises(MemoryError, match="fewer columns"):
        Evidence().add(np.zeros((1, 2_000_000), np.float32), [1])
    evidence = Evidence().add(*rows(2, 2100))
    monkeypatch.setattr("fastelm._runtime.resources.available_memory", lambda: 1e6)
    for call in lambda: evidence.solve(1), lambda: evidence + evidence:
        with pytest.raises(MemoryError, match="fewer columns"):
            call()


def test_ctrl_c_leaves_it_as_it_was():
    many = np.lib.stride_tricks.sliding_window_view(np.arange(2e6), 800)
    evidence = Evidence().add(many[:5], many[:5, 0])
    before = pickle.dumps(evidence)
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        evidence.add(many, many[:, 0])
    assert pickle.dumps(evidence) == before


@pytest.mark.parametrize("outputs", [np.s_[:], np.s_[:1], 0])
@pytest.mark.parametrize("alpha", [1.0, [1.0], [0.1, 1e3], np.arange(20.0)])
def test_shapes_and_errors(outputs, alpha):
    (H, T), w = rows(), np.arange(100) % 3
    T = T[:, outputs]
    weights, intercept = Evidence().add(H[:100], T[:100]).solve(alpha, fit_intercept=True)
    assert weights.shape == (*np.shape(alpha), 20, *T.shape[1:])
    assert np.shape(intercept) == (*np.shape(alpha), *T.shape[1:])
    errors = Evidence().add(H[100:], T[100:], w).error(weights, intercept)
    assert np.shape(errors) == np.shape(alpha)
    for k in np.ndindex(np.shape(alpha)):
        squares = (H[100:] @ weights[k] + intercept[k] - T[100:]) ** 2
        assert_allclose(np.asarray(errors)[k], np.average(squares, 0, w).mean(), rtol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_the_error_of_an_exact_fit_is_tiny_and_not_negative(seed):
    evidence = Evidence().add(*rows(12, seed=seed))
    assert 0 <= evidence.error(*evidence.solve(0)) < 1e-12


def test_layout_precision_and_threads_change_no_bit():
    H, T = rows(700, 300)
    H = H.astype(np.float32).clip(1) - 1
    strided = np.repeat(H, 2, axis=1)[:, ::2]
    layouts = H.astype(float), H, np.asfortranarray(H), strided, sparse.csc_array(H)
    results = [
        Evidence(n_threads=1 + k % 3).add(given, T).add(given[:30], T[:30]).solve(MANY)[0]
        for k, given in enumerate(layouts)
    ]
    for result in results[1:]:
        assert_array_equal(result, results[0], strict=True)


def test_threads_may_add_to_one_evidence():
    H, T = rows(1600)
    evidence = Evidence()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(evidence.add, np.split(H, 20), np.split(T, 20)))
    assert_stands_for(evidence, H, T)


def test_a_pickle_is_half_a_square_with_no_row_and_crosses_processes(run_python, tmp_path):
    H, T = rows(50, 100)
    evidence = in_batches(H, T, 1)
    (tmp_path / "sums").write_bytes(data := pickle.dumps(evidence))
    assert len(data) < 8 * 0.56 * 103**2
    assert not any(value.tobytes() in data for value in H[:, 0])
    script = f"""
        import pathlib, pickle
        evidence = pickle.loads(pathlib.Path({str(tmp_path / "sums")!r}).read_bytes())
        print(evidence, evidence.solve(1)[0].sum())
    """
    assert run_python(script) == f"{evidence} {evidence.solve(1)[0].sum()}"
    assert pickle.loads(pickle.dumps(Evidence())).add(H, T).n_rows == 50


def test_a_long_list_of_penalties_is_as_accurate_as_one_for_columns_of_unlike_sizes():
    random = np.random.default_rng(0)
    H, t = random.normal(size=(200, 20)), random.normal(size=200)
    H *= random.permutation(np.geomspace(1e-3, 3e2, 20))
    evidence, alphas = Evidence().add(H, t), [0, 1e-9, 1e-6, 1e-3, 1, 1e3]
    for alpha, weights in zip(alphas, evidence.solve(alphas)[0], strict=True):
        expected = evidence.solve(alpha)[0]
        assert np.linalg.norm(weights - expected) < 1e-7 * np.linalg.norm(expected)


@pytest.mark.parametrize("factor", [np.nan, -1])
@pytest.mark.parametrize("key", ["n_steps", "weight", "most_weight", "most_squares"])
def test_a_state_that_no_rows_could_have_is_refused(key, factor):
    state = Evidence().add(np.eye(3), np.arange(3)).__getstate__()
    state[key] = -1 if key == "n_steps" else state[key] * factor
    with pytest.raises(ValueError, match="damaged"):
        Evidence().__setstate__(state)
