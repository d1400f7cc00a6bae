"""`save` and `load`."""

import copyreg
import dataclasses
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import fastelm
from fastelm import (
    Activation,
    ELMClassifier,
    ELMClassifierCV,
    ELMRegressor,
    ELMRegressorCV,
    RandomLayer,
    _core,
)
from fastelm._model.storage import checksum
from naive_models import class_data, regression_data

VERSION_1 = Path(__file__).parents[1] / "data" / "models-v1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "modèle.elm"


def reloaded(model, path, keep_rows=False):
    fastelm.save(model, path, keep_rows=keep_rows)
    return fastelm.load(path)


def answers(model, X):
    methods = ("predict", "predict_proba", "transform")
    return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def state(value):
    """All that an object holds, as nested lists and dicts of arrays and plain values."""
    if isinstance(value, _core.Evidence):
        return state(copyreg.dispatch_table[_core.Evidence](value)[1])
    if isinstance(value, tuple | list):
        return [state(item) for item in value]
    if isinstance(value, dict):
        return {name: state(item) for name, item in value.items()}
    if dataclasses.is_dataclass(value):  # without what it has cached
        return state({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    return state(vars(value)) if hasattr(value, "__dict__") else value


@pytest.mark.parametrize(
    "model",
    [
        ELMClassifier(20, Activation("seslu", a=0.5, b=2), class_weight={1: 2.0}),
        ELMRegressor(20, "rrelu", alpha=0, scale="l2", weight_scale="auto"),
        RandomLayer(20, "rrelu"),
        ELMClassifierCV(range(5, 20, 5), ("relu", Activation("elu", a=2)), cv=3),
        ELMRegressorCV([5, 10], scoring="neg_mean_absolute_error"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_is_the_saved_one(model, path):
    X, y = class_data(80)
    X = pd.DataFrame(X, columns=list("abcdé"))
    model.fit(X, y)
    loaded = reloaded(model, path, keep_rows=True)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_equal(state(loaded), state(model))
    for rows in (X, X.astype(np.float32)):
        np.testing.assert_equal(answers(loaded, rows), answers(model, rows))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "ü", ""]),
        np.array(["a", "b", "c"], object),
        np.array([1, 2, 2**63 + 1], np.uint64),
        np.array([1, 2, 3], np.float32),
        np.array([True, False, True]),
        np.array([b"a", b"\xff", b"c"]),
        np.array([1, 2, 3], "datetime64[ns]"),
    ],
)
def test_labels_keep_their_type(labels, path):
    X, y = class_data(40)
    model = ELMClassifier(5).fit(X, labels[y])
    assert_array_equal(reloaded(model, path).predict(X), model.predict(X), strict=True)


def test_settings_that_are_code_are_left_out(path):
    X, T = regression_data(40)
    model = ELMRegressorCV(5, cv=KFold(2), random_state=np.random.RandomState(0)).fit(X, T)
    loaded = reloaded(model, path)
    assert (loaded.cv, loaded.random_state) == (None, None)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("n_first", [20, 1500])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("kind", [ELMClassifier, ELMRegressor])
def test_a_loaded_model_goes_on_as_the_saved_one(kind, start, n_first, path):
    X, y = class_data(1600)
    model = kind(15, dropout=0.1, dropout_method="sampled")
    loaded = reloaded(getattr(model, start)(X[:n_first], y[:n_first]), path, keep_rows=True)
    for each in (model, loaded):
        each.partial_fit(X[n_first:], y[n_first:])
    np.testing.assert_equal(answers(loaded, X), answers(model, X))


def test_a_description_too_long_for_the_header_is_kept_beside_it(path, monkeypatch):
    monkeypatch.setattr("fastelm._model.storage._LONGEST_IN_HEADER", 100)
    X, y = class_data(30)
    model = ELMClassifier(5).fit(X, y)
    loaded = reloaded(model, path)
    assert "description" in safetensors.numpy.load_file(path)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_failed_save_leaves_the_old_file_and_no_other(path, monkeypatch):
    X, y = class_data(30)
    fastelm.save(ELMClassifier(5).fit(X, y), path)
    before = path.read_bytes()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*elm"):
        fastelm.save(ELMClassifier(6).fit(X, y), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_only_fitted_models_are_saved(path):
    with pytest.raises(NotFittedError):
        fastelm.save(ELMClassifierCV(), path)
    with pytest.raises(ValueError, match=r"save\(model, path\)"):
        fastelm.save(path, ELMClassifier())


def test_truncated_flipped_and_foreign_files_are_refused(path):
    model = ELMClassifier(5).fit(*class_data(30))
    fastelm.save(model, path)
    whole = path.read_bytes()
    for contents, message in [
        *((whole[:length], "truncated") for length in (0, 5, 200, len(whole) - 1)),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (pickle.dumps(model), "not a fastelm model"),
        (safetensors.numpy.save({"weights": np.ones(3)}), "not a fastelm model"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            fastelm.load(path)
    with pytest.raises(FileNotFoundError):
        fastelm.load(path.with_name("absent"))


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        ("metadata", "format_version", "4", "newer.*upgrade"),
        ("fields", "kind", "Pipeline", "unknown kind"),
        ("fields", "activation", "mesh", "unknown activation"),
        ("fields", "classes", {"dtype": "int64", "values": [0, 1]}, "classes do not match"),
        ("fields", "link", [-1, 0], "link"),
        ("tensors", "biases", np.ones(4), "biases has shape"),
        ("tensors", "biases", np.ones(5, np.float32), "float32"),
        ("tensors", "intercept", np.full(3, np.nan), "NaN"),
        ("tensors", "spread", np.zeros(5), "spread"),
        ("tensors", "evidence.moments", np.ones((8, 4)), "moments has shape"),
        ("tensors", "stream.kept.columns", np.full(150, 5), "out of range"),
    ],
)
def test_newer_and_inconsistent_files_are_refused(part, name, value, message, path):
    X, y = class_data(30)
    fastelm.save(ELMClassifier(5).partial_fit(sparse.csr_array(X), y), path, keep_rows=True)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors, fields = safetensors.numpy.load(path.read_bytes()), json.loads(metadata["model"])
    {"metadata": metadata, "fields": fields, "tensors": tensors}[part][name] = value
    metadata |= {"model": json.dumps(fields), "crc32": checksum(json.dumps(fields), tensors)}
    path.write_bytes(safetensors.numpy.save(tensors, metadata))
    with pytest.raises(ValueError, match=message):
        fastelm.load(path)


@pytest.mark.parametrize("name", ["classifier", "stream", "search", "layer"])
def test_version_1_files_predict_and_continue_as_they_did(name):
    expected = json.loads((VERSION_1 / "expected.json").read_text())
    model, X = fastelm.load(VERSION_1 / f"{name}.elm"), np.array(expected["X"])
    results = answers(model, X)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, results["predict"])
        results["output_weights_after_batch"] = model.output_weights_
    assert results.keys() == expected[name].keys()
    for key, values in results.items():
        if values.dtype.kind == "f":
            assert_allclose(values, expected[name][key], rtol=1e-8, atol=1e-10)
        else:
            assert values.tolist() == expected[name][key]


@pytest.mark.parametrize("name", ["stack", "search", "kernel", "auto"])
def test_version_2_files_predict_as_they_did(name):
    folder = VERSION_1.with_name("models-v2")
    model, expected = fastelm.load(folder / f"{name}.elm"), (folder / "expected.json").read_text()
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(pd.read_csv(folder / "new.csv")), json.loads(expected)[name], rtol=1e-9)


@pytest.mark.filterwarnings("ignore:.*unseen in training")
@pytest.mark.parametrize("name", ["exact", "coarse", "rows"])
def test_version_3_files_predict_and_continue_as_they_did(name):
    folder = VERSION_1.with_name("models-v3")
    model, X = fastelm.load(folder / f"{name}.elm"), pd.read_csv(folder / "new.csv")
    expected, y = json.loads((folder / "expected.json").read_text())[name], X.pop("y")
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(X), expected["before"], rtol=1e-9)
    model.partial_fit(X[:12], (y > 0.5 if name == "coarse" else y)[:12])
    assert_allclose(predict(X), expected["after"], rtol=1e-6)
