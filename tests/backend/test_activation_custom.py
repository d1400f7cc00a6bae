"""A user's own function in the place of a built-in one."""

import functools
import math
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastelm import Activation, activate, activations, hidden, random_layer
from fastelm._backend import custom
from fastelm._backend.activation import as_activation, as_activations

X = np.random.default_rng(0).normal(size=(700, 5))
W, b = random_layer(5, 300, 0)


def snake(z, a=1.0):
    return z + np.sin(a * z) ** 2 / a


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_it_sees_the_same_sums_as_a_built_in_one(dtype, n_threads):
    arrays = [a.astype(dtype) for a in (X, W, b)]
    H = hidden(*arrays, lambda z: np.maximum(z, 0), n_threads=n_threads)
    assert H.dtype == dtype
    assert_array_equal(H, hidden(*arrays, "relu"))


def test_against_the_formula():
    assert_allclose(hidden(X, W, b, Activation.custom("s", snake)), snake(X @ W + b), atol=1e-13)
    z = np.array([[np.nan, -1], [np.inf, 4]])
    assert_array_equal(activate(z, np.sqrt), [[np.nan, np.nan], [np.inf, 2]])


def test_it_may_change_its_argument_overflow_on_the_way_or_return_booleans():
    assert_array_equal(
        hidden(X, W, b, lambda z: np.negative(z, out=z)), -hidden(X, W, b, "identity")
    )
    assert_array_equal(hidden(X, W, b, lambda z: z >= 0), hidden(X, W, b, "hardlim"))
    logistic = hidden(X * 1e4, W, b, lambda z: 1 / (1 + np.exp(-z)))
    assert_allclose(logistic, hidden(X * 1e4, W, b, "sigmoid"), atol=1e-15)


def fails_far_out(z):
    return z if np.abs(z).max() < 11 else 1 / 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (math.tanh, "failed with TypeError"),
        (fails_far_out, "failed with ZeroDivisionError"),
        (np.log, "gave NaN"),
        (lambda z: np.exp(z**4), "gave an infinity"),
        (np.sum, r"shape \(\)"),
        (lambda z: None, "returned object"),
        (lambda z: z * 1j, "returned complex128"),
        (lambda z: z / z.max(), "depends on the other elements"),
        (lambda z: z + np.random.default_rng().random(len(z)), "on chance"),
    ],
)
def test_a_failing_one_is_named_with_the_cause(function, message):
    activation = Activation.custom("mine", function)
    with pytest.raises(ValueError, match=f"'mine' failed.*{message}|'mine' {message}"):
        hidden(X * 10, W, b, activation, n_threads=3)


def test_an_interrupt_is_no_failure():
    def interrupted(z):
        if len(z) > 10_000:
            raise KeyboardInterrupt
        return z

    with pytest.raises(KeyboardInterrupt):
        hidden(X, W, b, interrupted)


def test_only_a_slow_one_draws_a_warning(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(custom.time, "perf_counter", lambda: clock[0])

    def taking(seconds_per_value, z):
        clock[0] += seconds_per_value * len(z)
        return z

    with pytest.warns(RuntimeWarning, match="'taking' is slow: it takes 5,000 ns") as caught:
        hidden(X, W, b, functools.partial(taking, 5e-6), n_threads=1)
    assert len(caught) == 1
    quick = Activation.custom("quick", functools.partial(taking, 2e-8))
    quick.runner.seconds = 100
    with warnings.catch_warnings(action="error"):
        activate(X, quick)


def test_the_fingerprint_follows_what_is_computed():
    def of(function):
        return as_activation(function).fingerprint

    assert of(np.tanh) == of(lambda z: np.nextafter(np.tanh(z), 2))
    different = [
        snake,
        functools.partial(snake, a=1.00001),
        lambda z: np.minimum(snake(z), 1000),
        lambda z: np.where(z == 0, 1, snake(z)),
        np.log,
        math.tanh,
    ]
    assert len(set(map(of, different))) == len(different)
    slope = 1
    before = Activation.custom("line", lambda z: slope * z)
    slope = 2
    assert as_activation(before) != before


def test_names():
    listed = [snake, np.tanh, lambda z: z, lambda z: -z, snake, "tanh"]
    names = ["snake", "custom_tanh", "lambda", "lambda_2", "snake", "tanh"]
    assert list(map(str, as_activations(listed))) == names
    with pytest.raises(ValueError, match="two different activations are named 'f'"):
        as_activations([Activation.custom("f", np.sin), Activation.custom("f", np.cos)])
    for name in ("Mish", "elu(a=2)", "all", "", "a\nb", 3):
        with pytest.raises(ValueError, match="name"):
            Activation.custom(name, snake)
    with pytest.raises(ValueError, match="needs a function"):
        Activation.custom("f", "snake")


def test_a_pickled_one_is_equal():
    activation = Activation.custom("snake(a=2)", functools.partial(snake, a=2))
    assert {pickle.loads(pickle.dumps(activation))} == {activation}


def test_the_classic_functions_are_not_among_the_36():
    assert len(activations()) == 36
    z = X.ravel()
    formulas = {"gaussian": np.exp(-(z**2)), "tribas": np.maximum(1 - abs(z), 0), "hardlim": z >= 0}
    for name, expected in (formulas | {"radbas": formulas["gaussian"]}).items():
        assert name not in activations()
        assert_allclose(activate(z, name), expected, rtol=1e-14)
