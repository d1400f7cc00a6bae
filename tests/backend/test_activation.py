import dataclasses
import importlib.util
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exact_activations import EXACT, LEVELS, run_kernel
from fastelm import Activation, _core, activate, activations
from fastelm._backend.activation import as_activation, canonical

Z = np.random.default_rng(0).normal(0, 4, (30, 20))


def test_each_activation_has_an_exact_formula_and_a_row_in_the_manual():
    assert activations() == tuple(EXACT)[:36]
    assert [row["name"] for row in _core.describe_activations()] == list(EXACT)
    manual = (Path(__file__).parents[2] / "docs" / "activations.md").read_text(encoding="utf-8")
    assert [name for name in EXACT if f"\n| `{name}` |" not in manual] == []


def test_agreement_with_the_numpy_formulas_kept_beside_the_data(shared_data):
    path = shared_data.parent / "reference" / "activations.py"
    if not path.is_file():
        pytest.skip("needs reference/activations.py beside the data folder")
    spec = importlib.util.spec_from_file_location("reference_activations", path)
    reference = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(reference)
    assert len(reference.ACTIVATIONS) == 36
    for name, formula in reference.ACTIVATIONS.items():
        for level in LEVELS:
            result = run_kernel(Activation(name), Z.ravel(), level)
            assert_allclose(result, formula(Z.ravel()), rtol=1e-12, err_msg=name)


def test_an_activation_is_a_value():
    elu = Activation("ELU", a=np.float32(0.5))
    assert (elu.name, elu.a, elu.b) == ("elu", 0.5, None)
    assert pickle.loads(pickle.dumps(elu)) == elu
    assert len({Activation("elu"), Activation("Elu", a=1), elu}) == 2
    assert repr(elu) == "Activation('elu', a=0.5)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        elu.a = 2


@pytest.mark.parametrize(
    ("activation", "label"),
    [
        (Activation("elu", a=1), "elu"),
        (Activation("leaky_relu", a=1), "leaky_relu(a=1)"),
        (Activation("seslu", a=1 / 3, b=-1e-30), "seslu(a=0.3333333333333333, b=-1e-30)"),
        (Activation("swish", b=20), "swish(b=20)"),
    ],
)
def test_a_label_reads_back(activation, label):
    assert str(activation) == label
    assert as_activation(label) == as_activation(f" {label.upper()} ") == activation


def test_canonical_names():
    renamed = {name: str(canonical(Activation(name))) for name in activations()}
    assert {name: other for name, other in renamed.items() if name != other} == {
        "htan1": "hard_tanh",
        "soft_clip": "hard_tanh",
        "sexp": "softplus",
        "silu": "swish",
        "isrlu": "swish(b=1.5)",
        "selu": "scaled_elu(a=1.6732632423543772)",
        "arelu": "leaky_relu(a=0.1)",
        "telu": "elu",
    }
    assert canonical(Activation("telu", a=2)) == Activation("telu", a=2)


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        ("sigmiod", "unknown activation 'sigmiod'; did you mean 'sigmoid'"),
        ("Leaky-ReLU", "did you mean 'leaky_relu'"),
        ("???", "choose from identity, binary_step"),
        (3.5, "a name such as 'mish'"),
        ("relu(a=1)", "relu has no parameter a; it belongs to elu"),
        ("silu(b=2)", "silu has no parameter b; it belongs to swish, seslu"),
        ("elu(a=nan)", "a of elu must be a finite number"),
        ("isru(a=-1)", "a of isru must be at least 0"),
        ("elu(0.5)", "cannot read the parameters"),
        ("elu(a=1, a=2)", "cannot read the parameters"),
        ("elu(alpha=1)", "cannot read the parameters"),
    ],
)
def test_a_bad_activation_is_explained(activation, message):
    with pytest.raises(ValueError, match=message):
        activate(Z, activation)


@pytest.mark.parametrize(
    ("z", "dtype"),
    [
        (Z.T, np.float64),
        (Z[::-2, 1::3], np.float64),
        (Z.reshape(5, 6, 20).transpose(1, 0, 2), np.float64),
        (np.broadcast_to(Z[0], (3, 20)), np.float64),
        (np.frombuffer(b"\0" + Z.tobytes(), offset=1), np.float64),
        (Z.astype(">f8"), np.float64),
        (Z.astype(">f4"), np.float32),
        (Z.astype(np.float16), np.float64),
        (Z.astype(np.int8), np.float64),
        (Z.astype(object), np.float64),
        (Z > 0, np.float64),
        (Z.tolist(), np.float64),
        (-2, np.float64),
        (np.empty((0, 3), np.float32), np.float32),
    ],
)
def test_any_layout_and_type(z, dtype):
    before = np.array(z)
    result = activate(z, Activation("leaky_relu", a=0.5))
    expected = before.astype(dtype)
    assert_array_equal(result, np.where(expected < 0, expected / 2, expected), strict=True)
    assert_array_equal(z, before)


def test_nan_and_overflow_pass_but_complex_numbers_do_not():
    assert_array_equal(activate([np.nan, 710, 0], "max_elu"), [np.nan, np.inf, 0])
    with pytest.raises(ValueError, match="real numbers"):
        activate([1j], "relu")


def test_a_result_too_large_is_refused():
    with pytest.raises(MemoryError, match="pass z in parts"):
        activate(np.broadcast_to(1.0, (10**7, 10**7)), "relu")


def test_threads_do_not_change_a_value():
    for n_threads in (1, 3):
        result = activate(np.tile(Z, (501, 1)), "gelu", n_threads=n_threads)
        assert_array_equal(result, np.tile(activate(Z, "gelu"), (501, 1)))


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("Baseline", "baseline"), ("avx512", LEVELS[-1]), ("sse9", "set it to baseline, avx2 or")],
)
def test_the_environment_caps_the_instruction_set(setting, expected):
    run = subprocess.run(
        [sys.executable, "-c", "from fastelm import _core; print(_core.instruction_set())"],
        env={**os.environ, "FASTELM_ISA": setting},
        capture_output=True,
        text=True,
    )
    assert expected in run.stdout + run.stderr


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("function", ["mish", np.tanh])
def test_out_takes_the_result_in_any_layout(function, dtype):
    z = np.random.default_rng(0).normal(size=(400, 350)).astype(dtype)
    expected = activate(z, function)
    for out in (np.empty_like(z), np.empty_like(z, order="F"), np.empty((400, 700), dtype)[:, ::2]):
        assert activate(z, function, out=out) is out
        np.testing.assert_array_equal(out, expected)
        out[...] = z
        np.testing.assert_array_equal(activate(out, function, out=out), expected)
    np.testing.assert_array_equal(activate(z[:-1], function, out=z[1:]), expected[:-1])


def test_a_refused_call_leaves_out_as_it_was():
    out = np.full(3, 7.0)
    for z, n_threads, message in [
        (np.ones(2), 1, "out has shape"),
        (np.ones(3, np.float32), 1, "dtype float32"),
        ([1, 2, 3], 0, "n_threads must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            activate(z, "relu", out=out, n_threads=n_threads)
    assert (out == 7).all()
