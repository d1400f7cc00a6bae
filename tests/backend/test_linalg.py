"""`pinv` and `solve`, in LAPACK's manner: errors in multiples of size times epsilon."""

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastelm import cv_path, pinv, solve
from naive import EPS, Refit, matrix_with

THRESHOLD = 30  # that of LAPACK's own tests
SHAPES = [(1, 1), (1, 7), (7, 1), (2, 2), (5, 3), (40, 40), (150, 70), (70, 150), (260, 200)]
SCALES = [1, 2.0**-960, 2.0**960]


def ranks_of(shape):
    return sorted({1, (min(shape) + 1) // 2, min(shape)})


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("condition", [2, 1e5, 1e10])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_penrose_conditions(shape, condition, scale):
    for rank in ranks_of(shape):
        A = matrix_with(shape, rank, condition, np.random.default_rng(rank))
        P = pinv(A * scale, rcond=1e-13) * scale
        unit = max(shape) * EPS * condition
        assert norm(A @ P @ A - A, 2) < THRESHOLD * unit
        assert norm(P @ A @ P - P, 2) < THRESHOLD * unit * condition
        for projector in (A @ P, P @ A):
            assert norm(projector - projector.T, 2) < THRESHOLD * unit
            assert round(np.trace(projector)) == rank


def test_columns_of_very_different_sizes():
    A = np.random.default_rng(0).normal(size=(30, 10)) * np.geomspace(1e-5, 1e5, 10)
    assert norm(pinv(A) @ A - np.eye(10), 2) < THRESHOLD * EPS * np.linalg.cond(A)


def test_the_cutoff():
    A = np.diag([1, 1e-3, 3 * EPS, 5 * EPS])
    assert_allclose(np.diag(pinv(A)), [1, 1e3, 0, 0.2 / EPS])
    assert_allclose(np.diag(pinv(A, rcond=0.01)), [1, 0, 0, 0])
    assert_allclose(solve(A, np.ones(4), rcond=1e-4), [1, 1e3, 0, 0])
    assert_array_equal(pinv(np.zeros((3, 2))), np.zeros((2, 3)))
    assert_array_equal(solve(np.zeros((3, 2)), np.ones(3)), np.zeros(2))


@pytest.mark.parametrize("alpha", [0, 1e-9, 0.1])
@pytest.mark.parametrize("condition", [2, 3e4, 1e6, 1e10])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_solve_is_the_least_norm_fit(shape, condition, alpha):
    for rank in ranks_of(shape):
        rng = np.random.default_rng(rank)
        H, T = matrix_with(shape, rank, condition, rng), rng.normal(size=(shape[0], 3))
        expected = Refit(H, T, alpha).beta()
        kappa = 1 / np.hypot(1 / condition if rank > 1 else 1, np.sqrt(alpha))
        if alpha and rank < min(shape):
            kappa = 1 / np.sqrt(alpha)
        sensitivity = kappa * norm(expected) + kappa**2 * norm(H @ expected - T)
        assert norm(solve(H, T, alpha) - expected) < THRESHOLD * max(shape) * EPS * sensitivity


@pytest.mark.parametrize(("h_scale", "t_scale"), [(2.0**960, 2.0**990), (2.0**-990, 2.0**-960)])
@pytest.mark.parametrize("shape", [(30, 10), (10, 30)], ids=str)
def test_solve_near_overflow_and_underflow(shape, h_scale, t_scale):
    rng = np.random.default_rng(0)
    H, T = rng.normal(size=shape), rng.normal(size=shape[0])
    assert_array_equal(solve(H * h_scale, T * t_scale), solve(H, T) * (t_scale / h_scale))


def routes(caplog):
    return [(step.route, step.verdict) for record in caplog.records for step in record.steps]


@pytest.mark.parametrize(
    ("call", "condition", "expected"),
    [
        (pinv, 1e6, [("gram", "solved")]),
        (pinv, 1e12, [("gram", "refused"), ("householder", "solved")]),
        (lambda H: solve(H, H[:, 0]), 3e6, [("cholesky", "solved")]),
        (lambda H: solve(H, H[:, 0], 1e-13), 1e12, [("cholesky", "solved")]),
        (lambda H: solve(H, H[:, 0]), 1e9, [("cholesky", "refused"), ("householder", "solved")]),
        (lambda H: solve(np.float32(H), H[:, 0], 1e-3), 1e9, [("float32 cholesky", "solved")]),
    ],
)
@pytest.mark.parametrize("shape", [(300, 70), (70, 300)], ids=str)
def test_the_quick_routes_hold_as_far_as_they_can(call, condition, expected, shape, caplog):
    with caplog.at_level("DEBUG", "fastelm.trace"):
        call(matrix_with(shape, 70, condition, np.random.default_rng(0)))
    assert routes(caplog) == expected


@pytest.mark.parametrize("n_targets", [2, 40])
@pytest.mark.parametrize("condition", [10, 1e6, 1e12])
@pytest.mark.parametrize("shape", [(300, 70), (70, 300)], ids=str)
def test_a_list_of_penalties_with_weights(shape, condition, n_targets):
    rng = np.random.default_rng(0)
    H, T = matrix_with(shape, 70, condition, rng), rng.normal(size=(shape[0], n_targets))
    weights = rng.integers(0, 4, len(H)).astype(float)
    for alphas in ([1, 0, 1e-20, 1e-12, 1, 1e-5], [1, 1e-3], [1e-11]):
        betas = solve(H, T, alphas, sample_weight=weights)
        assert betas.shape == (len(alphas), shape[1], n_targets)
        for alpha, beta in zip(alphas, betas, strict=True):
            refit = Refit(H, T, alpha, weights=weights)
            expected, kappa = refit.beta(), refit.condition()
            sensitivity = kappa * norm(expected) + kappa**2 * norm(refit.H @ expected - refit.T)
            assert norm(beta - expected) < 2 * max(shape) * EPS * sensitivity


@pytest.mark.parametrize("alpha", [0, 1e-9, 1e-5, 1e-2, [0, 1e-2]], ids=str)
@pytest.mark.parametrize("scale", [1, 2.0**-70, 2.0**70])
@pytest.mark.parametrize("shape", [(300, 70), (70, 300)], ids=str)
def test_float32_gives_the_float64_answer_rounded(shape, scale, alpha):
    rng = np.random.default_rng(0)
    H = np.float32(scale * matrix_with(shape, 70, 1e5, rng))
    T, alpha = np.float32(rng.normal(size=(shape[0], 3))), np.multiply(alpha, scale**2)
    beta, expected = solve(H, T, alpha), solve(np.float64(H), T, alpha)
    assert beta.dtype == np.float32
    assert np.abs(beta - expected).max() < 4e-7 * np.abs(expected).max()


@pytest.mark.parametrize("rcond", [None, 1e-3])
@pytest.mark.parametrize(("scale", "alpha"), [(1, 1e40), (1, 1e300), (1e-150, 1), (1e-200, 1e80)])
@pytest.mark.parametrize("shape", [(30, 10), (10, 30)], ids=str)
def test_a_penalty_that_dwarfs_h(shape, scale, alpha, rcond):
    rng = np.random.default_rng(0)
    H, T = scale * rng.normal(size=shape), rng.normal(size=shape[0])
    assert_allclose(solve(H, T, alpha, rcond), H.T @ T / alpha, rtol=1e-11)


@pytest.mark.parametrize("condition", [1e3, 1e20])
@pytest.mark.parametrize("shape", [(900, 260), (260, 900)], ids=str)
def test_threads_and_order_change_no_bit(shape, condition):
    H = matrix_with(shape, 260, condition, np.random.default_rng(0))
    first, second = (
        (pinv(A, n_threads=n), solve(A, A[:, :3], [0, 1e-9], n_threads=n))
        for A, n in [(H, 1), (np.asfortranarray(H), 3)]
    )
    np.testing.assert_equal(first, second)


def test_a_result_that_overflows_is_refused():
    with pytest.raises(ValueError, match="overflows"):
        pinv([[1e-310]])
    with pytest.raises(ValueError, match="overflows"):
        solve([[1e-200]], [1e200])


def test_float32_with_a_million_rows_keeps_weak_directions():
    rng = np.random.default_rng(0)
    H = rng.standard_normal((1_000_000, 4), np.float32) * np.float32([1, 1e-2, 1e-4, 1e-5])
    beta = np.float32([1, 1e2, 1e4, 1e5])
    result = solve(H, H @ beta)
    assert result.dtype == np.float32
    assert_allclose(result, beta, rtol=1e-4)


def test_float32_noise_is_not_inverted():
    H = matrix_with((50, 20), 5, 10, np.random.default_rng(0)).astype(np.float32)
    assert_allclose(norm(pinv(H), 2), 10, rtol=1e-4)


def calls(H, T):
    folds = np.arange(len(H)) % 3
    return pinv(H), solve(H, T), cv_path(H, T, [2, 4], folds)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">f8"),
    "integers": lambda a: a.astype(np.int16),
    "lists": np.ndarray.tolist,
    "strided": lambda a: np.repeat(a[::-1], 2, axis=1)[::-1, ::2],
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
}


@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_and_is_left_alone(convert):
    rng = np.random.default_rng(0)
    H, T = (rng.integers(-9, 9, (160, n)).astype(float) for n in (4, 2))
    given = convert(H.copy()), convert(T.copy())
    np.testing.assert_equal(calls(*given), calls(H, T))
    np.testing.assert_equal(given, (H, T))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pinv([[1, np.nan]]), r"H contains NaN, first at \[0, 1\]"),
        (lambda: pinv([[1], [-np.inf]]), r"H contains infinity, first at \[1, 0\]"),
        (lambda: pinv(np.empty((0, 3))), "H is empty"),
        (lambda: pinv([1, 2]), "2-dimensional"),
        (lambda: pinv([[1j]]), "real numbers"),
        (lambda: pinv([[1, 2], [3]]), "not a rectangular array"),
        (lambda: pinv([["a"]]), "must hold numbers"),
        (lambda: pinv(sparse.eye(2)), "toarray"),
        (lambda: pinv(np.eye(2), rcond=-1), "rcond"),
        (lambda: pinv(np.eye(2), n_threads=0), "n_threads"),
        (lambda: solve(np.eye(2), [1, 2, 3]), "H has 2 rows but T has 3"),
        (lambda: solve(np.eye(2), [1, np.nan]), "T contains NaN"),
        (lambda: solve(np.eye(2), [1, 2], alpha=np.inf), "alpha"),
        (lambda: solve(np.eye(2), [1, 2], alpha=[1, -1]), "each alpha"),
        (lambda: solve(np.eye(2), [1, 2], alpha=[]), "alpha is empty"),
        (lambda: solve([[1, 2], [3, np.nan]], [1, 2], 1), r"H contains NaN, first at \[1, 1\]"),
        (lambda: solve(np.float32([[1, np.inf]]), [1], 1), "H contains infinity"),
        (lambda: solve([[1], [np.inf]], [1, 2], sample_weight=[1, 0]), "H contains infinity"),
        (lambda: solve(np.eye(2), [1, 2], sample_weight=[0, 0]), "weight of zero"),
        (lambda: solve(np.eye(2), [1, 2], sample_weight=[1, -1]), "negative"),
        (lambda: solve(np.eye(2), [1, 2], sample_weight=[1]), "sample_weight has shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("failing", "printed"), [({"dgesdd"}, "True"), ({"dgesdd", "dgesvd"}, "LinAlgError")]
)
def test_a_driver_that_does_not_converge(run_python, failing, printed):
    script = f"""
        import ctypes
        import numpy as np
        from scipy.linalg import cython_lapack

        def never_converges(*arguments):  # both take 14; gesdd's second is M, not JOBVT
            doubles, integers = ctypes.POINTER(ctypes.c_double), ctypes.POINTER(ctypes.c_int)
            work = 10 if ctypes.string_at(arguments[1], 1) != b"S" else 11
            query = ctypes.cast(arguments[work + 1], integers)[0] == -1
            ctypes.cast(arguments[work], doubles)[0] = 100
            ctypes.cast(arguments[13], integers)[0] = 0 if query else 1

        routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 14)(never_converges)
        capsule = ctypes.pythonapi.PyCapsule_New
        capsule.restype = ctypes.py_object
        cython_lapack.__pyx_capi__.update(dict.fromkeys({failing}, capsule(routine, None, None)))
        import fastelm

        random = np.random.default_rng(0)
        A = random.normal(size=(9, 2)) @ random.normal(size=(2, 4))
        A += 1e-9 * random.normal(size=A.shape)  # only an SVD can sort these from the cutoff
        try:
            print(np.allclose(fastelm.pinv(A, 1e-6), np.linalg.pinv(A, 1e-6)))
        except np.linalg.LinAlgError as error:
            print(type(error).__name__)
    """
    assert run_python(script) == printed
