"""`pinv` and `solve` against LAPACK's SVD, on spectra that are made to mislead the quick routes."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import fastelm
from fastelm import pinv, solve
from naive import EPS

ORDER = 160  # above the orders at which a triangle gets a plain SVD
SHAPES = {"square": (ORDER, ORDER), "tall": (260, ORDER), "wide": (ORDER, 230)}
# In units of eps * kappa, with no factor for the size. LAPACK's own answers reach about 20.
MOST_ERROR = 60


def orthonormal(n_rows, seed):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n_rows, ORDER)))[0]


def with_spectrum(values, n_rows):
    values = np.pad(values, (0, ORDER - len(values)))
    return orthonormal(n_rows, 0) * values @ orthonormal(ORDER, 1).T


def kahan(condition):
    """No diagonal element is small and no pivoting moves a column, yet it is nearly singular."""
    cosine = condition ** (1 / ORDER) - 1
    triangle = np.eye(ORDER) - cosine * np.triu(np.ones((ORDER, ORDER)), 1)
    return np.sqrt(1 - cosine**2) ** np.arange(ORDER)[:, None] * triangle


def neurons(n_rows, n_features, activation):
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    return fastelm.hidden(X, *fastelm.random_layer(n_features, ORDER, 0), activation)


def one_hot(n_rows):
    """Four features. Their dependent columns lie in both halves of the triangle."""
    levels = np.random.default_rng(0).permuted(np.tile(np.arange(n_rows) % 40, (4, 1)), axis=1)
    return np.hstack(np.eye(40)[levels])


def beside_a_tiny_column(n_rows):
    """The weakest direction has no rounding error, and so says nothing of the next one's."""
    random = np.random.default_rng(0)
    A = random.normal(size=(n_rows - 1, ORDER - 1))
    A[:, -1] = A[:, 0] + 3e-6 * A[:, -1]
    return block_diag(A, 1e-7)


def tall_matrices(n):
    """Of n rows. Each cutoff is n * eps."""
    cutoff, decay = n * EPS, np.geomspace
    yield "flat", with_spectrum(np.ones(ORDER), n)
    for condition in (1e3, 1e6, 1e8, 1e11):
        yield f"geometric to {condition:g}", with_spectrum(decay(1, 1 / condition, ORDER), n)
        yield f"one at {condition:g}", with_spectrum([*[1] * (ORDER - 1), 1 / condition], n)
        yield f"all but one at {condition:g}", with_spectrum([1, *[1 / condition] * 159], n)
    for rank in (1, 47, 140, ORDER - 1):
        yield f"rank {rank}", with_spectrum(decay(1, 1e-3, rank), n)
    for condition in (1e4, 1e7, 1e11, 1e19):
        yield f"Kahan {condition:g}", np.eye(n, ORDER) @ kahan(condition)
        yield f"turned Kahan {condition:g}", orthonormal(n, 0) @ kahan(condition)
        yield f"transposed Kahan {condition:g}", orthonormal(n, 0) @ kahan(condition).T
    # Any nearer, and LAPACK itself can miscount the rank. Given cutoffs are tested more finely.
    for gap in (1.3, 3, 30):
        sides = [*[gap * cutoff] * 40, *[cutoff / gap] * 40]
        yield f"both sides by {gap}", with_spectrum([*decay(1, 1e-9, 80), *sides], n)
    yield "one under the cutoff", with_spectrum([*[1] * (ORDER - 1), cutoff / 2], n)
    yield "one over the cutoff", with_spectrum([1, 2 * cutoff], n)
    full = neurons(n, 30, "relu")
    yield "rising columns", full * decay(1e-8, 1, ORDER)
    yield "falling rows", full * decay(1, 1e-6, n)[:, None]
    yield "dead neurons", full * (np.arange(ORDER) % 7 > 0)
    yield "twin neurons", np.repeat(full[:, ::2], 2, axis=1)
    yield "a late twin", np.column_stack([full[:, 1:], full[:, 5]])
    yield "repeated rows", full[np.arange(n) % 150]
    yield "one-hot", one_hot(n)
    yield "a tiny neuron apart", beside_a_tiny_column(n)


def errors(A, P, rcond):
    """The distance from LAPACK's answer and the four Penrose conditions, over eps * kappa."""
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    rank = np.count_nonzero(s > rcond * s[0])
    expected, size = Vt[:rank].T / s[:rank] @ U[:, :rank].T, 1 / s[rank - 1]
    left, right = A @ P, P @ A
    dropped = U[:, rank:] * s[rank:] @ Vt[rank:]
    found = {
        "distance": norm(P - expected, 2) / size,
        "A P A": norm(left @ A - A + dropped, 2) / s[0],
        "P A P": norm(right @ P - P, 2) / size,
        "A P": norm(left - left.T, 2),
        "P A": norm(right - right.T, 2),
    }
    assert round(np.trace(right)) == rank
    return {name: error / (EPS * s[0] * size) for name, error in found.items()}


def cases(shape):
    for name, A in tall_matrices(max(shape)):
        yield name, A if A.shape == shape else A.T


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_pinv_is_as_near_the_svd_as_rounding_allows(shape):
    for name, A in cases(shape):
        found = errors(A, pinv(A), max(shape) * EPS)
        assert max(found.values()) < MOST_ERROR, (name, found)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_solve_is_as_near_the_svd_as_rounding_allows(shape):
    for name, A in cases(shape):
        random = np.random.default_rng(0)
        T = np.column_stack([random.normal(size=len(A)), A @ random.normal(size=A.shape[1])])
        expected, _, rank, s = np.linalg.lstsq(A, T)
        beta, kappa = solve(A, T), s[0] / s[rank - 1]
        sizes, misfits = norm(expected, axis=0), norm(A @ expected - T, axis=0) / s[0]
        rounding = MOST_ERROR * EPS * (sizes + kappa * misfits)
        assert (norm(beta - expected, axis=0) < kappa * rounding).all(), name
        assert (norm(A @ (beta - expected), axis=0) < s[0] * rounding).all(), name


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_constant_matrix_has_rank_one(shape):
    """Sums of equal terms round with a bias, so here any factorisation's error grows with size."""
    exact = np.full(shape[::-1], 10 / np.prod(shape))
    assert_allclose(pinv(np.full(shape, 0.1)), exact, rtol=10 * max(shape) * EPS)


@pytest.mark.parametrize("rcond", [0.5, 1e-3, 1e-8])
@pytest.mark.parametrize("gap", [1e-1, 1e-4])
def test_a_given_cutoff_parts_close_singular_values(rcond, gap):
    """The largest are close too, which makes sigma_max, and so the cutoff, slow to find."""
    steps = 1 + gap * np.arange(1, 6)
    near = [*rcond * steps, *rcond / steps]
    A = with_spectrum([*np.linspace(1, 0.8, 90), *near, *np.geomspace(0.6, 1e-9, 60) * rcond], 200)
    found = errors(A, pinv(A, rcond), rcond)
    assert max(found.values()) < MOST_ERROR / gap, found
    assert found["P A P"] < MOST_ERROR


def test_a_singular_value_at_the_cutoff_is_dropped():
    values = np.repeat([1, 0.5, 0.25, 0.125], ORDER // 4)
    assert_allclose(pinv(np.diag(values), 0.25), np.diag((values > 0.25) / values), atol=1e-12)
    assert not pinv(np.diag(values), 1).any()


def test_a_cutoff_of_zero_drops_only_zeros():
    assert_allclose(pinv(np.diag([1, 1e-100, 0]), 0), np.diag([1, 1e100, 0]))
    assert np.isfinite(pinv(np.ones((3, 3)), 0)).all()


@pytest.mark.parametrize("n_features", [1, 2])
def test_smooth_neurons_on_few_features_crowd_the_cutoff(n_features):
    A = neurons(3 * ORDER, n_features, "sigmoid")
    values = np.linalg.svd(A, compute_uv=False)
    rank = np.count_nonzero(values > 1e-11 * values[0])
    rcond = np.sqrt(values[rank - 1] * values[rank]) / values[0]
    assert values[rank - 1] < 10 * values[rank]
    assert max(errors(A, pinv(A, rcond), rcond).values()) < MOST_ERROR


@pytest.mark.parametrize("shape", [(130, 130), (390, 131), (140, 200)])
def test_a_vandermonde_matrix_is_ill_conditioned_in_every_part(shape):
    A = np.vander(np.linspace(-1, 1, shape[0]), shape[1])
    values = np.linalg.svd(A, compute_uv=False)
    rank = np.count_nonzero(values > 1e-12 * values[0])
    rcond = np.sqrt(values[rank - 1] * values[rank]) / values[0]
    assert max(errors(A, pinv(A, rcond), rcond).values()) < MOST_ERROR


@pytest.mark.parametrize("seed", range(6))
def test_small_singular_values_in_no_order_leave_both_projections_symmetric(seed):
    A = np.eye(100) + 1.5 * np.eye(100, k=1)
    A *= 10 ** np.random.default_rng(seed).uniform(-6, 6, 100)
    assert max(errors(A, pinv(A), 100 * EPS).values()) < MOST_ERROR


def test_a_dead_neuron_does_not_hide_the_rounding_of_a_float32_ridge():
    A = np.random.default_rng(0).normal(size=(200, 20)).astype(np.float32)
    A[:, 0], A[:, 1] = 0, A[:, 2] + 3e-3 * A[:, 1]
    t = A[:, 1] - A[:, 3]
    expected = solve(A.astype(float), t, 1e-7)
    assert norm(solve(A, t, 1e-7) - expected) < 2e-7 * norm(expected)


@pytest.mark.parametrize("shape", [(260, ORDER), (ORDER, 260)])
def test_dead_neurons_keep_the_quick_routes(shape, caplog):
    dead = np.arange(ORDER) % 7 == 0
    A = neurons(260, 30, "relu") * ~dead
    A = A if A.shape == shape else A.T
    with caplog.at_level("DEBUG", "fastelm.trace"):
        P, beta = pinv(A), solve(A, np.ones(len(A)))
    assert [step.route for each in caplog.records for step in each.steps] == ["gram", "cholesky"]
    assert_allclose(beta, P.sum(axis=1), atol=1e-10)
    assert not (P[dead] if A.shape[1] == ORDER else P[:, dead]).any()


@pytest.mark.parametrize("shape", [(30, 8), (8, 8), (8, 30)])
@pytest.mark.parametrize("order", "CF")
def test_each_target_and_the_weights_have_their_own_scale(shape, order):
    random = np.random.default_rng(0)
    A, T = random.normal(size=shape), random.normal(size=(shape[0], 3))
    w, sizes = random.uniform(1, 2, shape[0]), np.array([1e200, 1, 1e-200])
    expected = solve(A, T, sample_weight=w)
    assert_allclose(solve(A, np.array(T * sizes, order=order), sample_weight=w), expected * sizes)
    for size in 1e250, 1e-250:
        assert_allclose(solve(A * size, T, sample_weight=w * size), expected / size)
    A, T = np.vstack([A * 1e-100, np.full(shape[1], 1e300)]), np.vstack([T, np.full(3, 1e300)])
    assert_allclose(solve(A, T, sample_weight=[*w, 0]), expected * 1e100)


@pytest.mark.parametrize("rank", [140, 150, 157, 159])
def test_a_flat_spectrum_does_not_inflate_the_cutoff(rank):
    A = with_spectrum(np.ones(rank), 260)
    assert_allclose(pinv(A, 0.5), A.T, atol=1e-13)


@pytest.mark.parametrize("seed", range(4))
def test_a_float32_ridge_on_exact_sums_is_not_trusted_beyond_its_targets(seed):
    random = np.random.default_rng(seed)
    A = np.hstack(np.eye(4, dtype=np.float32)[random.integers(4, size=(3, 16))])
    t = random.normal(size=16)
    expected = solve(A.astype(float), t, 1e-10)
    assert norm(solve(A, t, 1e-10) - expected) < 1e-4 * norm(expected)


@pytest.mark.parametrize("order", [16, 27, 40])
def test_a_singular_value_that_only_a_second_gram_matrix_shows(order):
    """The tiny row is lost in the rounding of the first, whose factor clears the cutoff."""
    for seed in range(20):
        A = 1 + 1e-3 * np.random.default_rng(seed).normal(size=(order, order))
        A[seed % order] *= 1e-12
        assert max(errors(A, pinv(A), order * EPS).values()) < MOST_ERROR, seed
