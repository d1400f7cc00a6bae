"""Every kernel, on every instruction set that this CPU has."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from exact_activations import EXACT, LEVELS, exp, run_kernel, sample, ulp_errors
from fastelm import Activation, _core, activations
from fastelm._backend.activation import as_activation, canonical

MOST_ULPS = 8
ALL = [Activation(name) for name in {**dict.fromkeys(activations()), **EXACT}]
pytestmark = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def assert_accurate(activation, z, **options):
    errors = ulp_errors(activation, z, **options)
    level, i = np.unravel_index(errors.argmax(), errors.shape)
    assert errors.max() <= MOST_ULPS, f"at {z[i]!r} on {LEVELS[level]}"


@pytest.mark.parametrize("activation", ALL, ids=str)
def test_within_8_ulp_over_the_finite_range(activation, dtype):
    assert_accurate(activation, sample(dtype))


@pytest.mark.parametrize(
    "label",
    [
        "swish(b=0.3)",
        "swish(b=-7.1)",
        "swish(b=0)",
        "elu(a=0.3)",
        "scaled_elu(a=250)",
        "leaky_relu(a=-3)",
        "isru(a=0)",
        "isru(a=0.001)",
        "isru(a=700)",
        "scelu(a=1000)",
        "telu(a=0.3)",
        "seslu(a=0.3, b=0.5)",
    ],
)
def test_parameters_keep_the_bound(label, dtype):
    z = sample(dtype, 30)
    assert_accurate(as_activation(label), z)


@pytest.mark.parametrize(
    "label", ["telu(a=3)", "telu(a=1.001)", "max_elu(a=0.001)", "max_elu(a=3)"]
)
def test_next_to_the_root_of_a_scaled_exponential(label, dtype):
    """a e^x - 1 cancels at x = -ln a, so one rounding of a e^x is allowed on top."""
    activation, eps = as_activation(label), float(np.finfo(dtype).eps)
    near_root = -np.log(activation.a) * (1 + np.linspace(-1, 1, 101) ** 9)
    z = np.concatenate([sample(dtype, 30), near_root.astype(dtype)])
    assert_accurate(activation, z, allowance=lambda x: eps * min(activation.a * exp(x), 2))


def test_sine_of_a_rounded_product(dtype):
    """Rounding b x moves the angle of seslu by up to eps |b x| / 2."""
    eps = float(np.finfo(dtype).eps)
    activation = Activation("seslu", a=2, b=3.3)
    assert_accurate(activation, sample(dtype, 30), allowance=lambda x: 2 * eps * abs(3.3 * x) / 2)


@pytest.mark.parametrize("level", LEVELS)
def test_nan_gives_nan_and_infinity_gives_the_limit(level, dtype):
    for activation in ALL:
        z = np.array([np.nan, -np.nan, np.inf, -np.inf], dtype)
        result = run_kernel(activation, z, level)
        assert np.isnan(result[:2]).all(), activation
        parameters = [p for p in (activation.a, activation.b) if p is not None]
        for value, sign in zip(result[2:], (1, -1), strict=True):
            far, further = (
                float(EXACT[activation.name](mp.ldexp(sign, power), *parameters))
                for power in (2100, 2200)
            )
            limit = far if far == further and "sine" not in activation.name else np.nan
            assert value == pytest.approx(limit, rel=1e-6, nan_ok=True), activation


@pytest.mark.parametrize("level", LEVELS)
def test_every_length_and_alignment_gives_the_same_values(level, dtype):
    z = np.random.default_rng(0).normal(0, 3, 50).astype(dtype)
    z[7] = -1e30  # takes the sine's slow path, which must leave the other lanes alone
    team = _core.Team(1, False)
    for activation in ALL:
        one_by_one = [run_kernel(activation, z[i : i + 1], level)[0] for i in range(len(z))]
        function = _core.Activation(activation.name, None, None, level)
        for first in (0, 1, 3):
            for last in range(first, len(z)):
                out = np.full_like(z, 77)
                _core.activate(team, function, z[first:last], out[first:last])
                assert out.tolist() == [77] * first + one_by_one[first:last] + [77] * (50 - last)


@pytest.mark.parametrize("level", LEVELS)
def test_names_for_one_function_agree_to_the_last_bit(level, dtype):
    for activation in ALL:
        results = [run_kernel(f, sample(dtype), level) for f in (activation, canonical(activation))]
        assert_array_equal(*results, err_msg=activation.name)
