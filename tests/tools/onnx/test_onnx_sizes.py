"""Exported models with many rows, neurons and categories."""

import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest

import fastelm
from fastelm._backend.activation import as_activation
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model, Readout
from fastelm._model.neurons import LayerNeurons
from fastelm._model.scaling import SCALES, Scaler
from fastelm._model.targets import Meaning
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._tables import Encoding
from fastelm._tools.onnx.models import model_graph
from serving import RunFailed, Served, assert_serves_alike

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def many_neurons():
    """Several tiles of each kind, behind warps that share some of their knots and levels."""
    random, n = np.random.default_rng(0), 601
    knots, levels = np.sort(random.normal(size=(3, 9))), random.normal(size=(3, 9))
    centres = random.normal(size=(3, n))
    inner = [
        BoxNeurons(3, random.integers(3, size=(3, n)), *random.normal(size=(2, 3, n))),
        LayerNeurons(30 * centres, centres[0], np.zeros(n), as_activation("softplus")),
        LayerNeurons(centres, centres[0], random.random(n), as_activation("rrelu")),
        RadialNeurons(None, centres, 2),
        RadialNeurons(None, centres, 1),
        RadialNeurons(None, np.vstack([centres[0] > 0, centres[1:]]), 1),
    ]
    columns, subtraction = np.arange(3), (np.array([1, 0, 0]), np.array([0.5, 0, 0]))
    groups = tuple(
        WarpedNeurons(3, columns, knots, levels * (1 + k % 3), each, *subtraction * (k % 2))
        for k, each in enumerate(inner)
    )
    weights = random.normal(size=(8 * n, 2)) * (random.random((8 * n, 1)) < 0.7)
    readout = Readout(weights, np.ones(2), 0.0, Link(), False)
    model = Model(FeatureMap(Scaler.fixed(3), groups), readout, Meaning(), Encoding.of_numbers(3))
    return model, Served(model_graph(model).serialized())


@pytest.mark.parametrize("n_rows", [1, 60, 512, 513, 1025])
def test_any_number_of_rows_meets_every_neuron_once(many_neurons, n_rows):
    model, served = many_neurons
    X = np.random.default_rng(n_rows).normal(size=(n_rows, 3))
    np.testing.assert_allclose(served(X)["prediction"], model.predict(X), 1e-11, 1e-11)


def test_no_rows_and_a_fault_in_the_last_block(many_neurons):
    _, served = many_neurons
    assert served(np.empty((0, 3)))["prediction"].shape == (0, 2)
    with pytest.raises(RunFailed, match="infinity"):
        served(np.vstack([np.zeros((600, 3)), [0, np.inf, 0]]))


GROWTH = """
import re, sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
for n_rows in (512, 20_000):
    session.run(None, {"X": numpy.zeros((n_rows, 2))})
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_memory_does_not_grow_with_the_rows(tmp_path):
    X = np.random.default_rng(0).random((30, 2))
    fastelm.to_onnx(fastelm.ELMRegressor(500, "relu").fit(X, X[:, 0]), tmp_path / "m.onnx")
    command = [sys.executable, "-c", GROWTH, tmp_path / "m.onnx"]
    few, many = map(int, subprocess.run(command, check=True, capture_output=True).stdout.split())
    assert many - few < 20_000  # kB, where H alone has 80,000


def shops(n_shops):
    random = np.random.default_rng(0)
    shop = random.permutation(np.arange(4 * n_shops) % n_shops)
    X = pd.DataFrame({"shop": [f"Café {k}" for k in shop], "size": random.random(len(shop))})
    X["kind"] = random.choice(["a", "b", None], len(X))
    new = X[:50].copy()
    new.loc[:3, "shop"] = [None, "Tea 1", " CAFÉ  7.0", unicodedata.normalize("NFD", "café 12")]
    return X, random.normal(size=n_shops)[shop] + X["size"], new


@pytest.mark.parametrize("lengths", [(3, 4), (4, 3), (0, 1), (600, 1)])
def test_columns_of_different_lengths_are_refused(lengths, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "b"])
    served = Served.of(fastelm.ELMRegressor(5).fit(X, X["a"]), tmp_path)
    with pytest.raises(RunFailed, match="differ in their number of rows"):
        served({name: np.zeros((n, 1)) for name, n in zip("ab", lengths, strict=True)})


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("columns", [["shop"], ["shop", "size", "kind"]])
def test_indicators_pick_rows_of_the_weights(scale, columns, tmp_path):
    X, y, new = shops(40)
    model = fastelm.ELMRegressor(20, scale=scale, direct_links=True, alpha=1.0, random_state=0)
    model.fit(X[columns], y)
    assert_serves_alike(model, Served.of(model, tmp_path), new[columns])


@pytest.mark.parametrize(
    "model",
    [
        fastelm.ELMRegressor(20, random_state=0),
        fastelm.AutoELMRegressor(effort=0.1, random_state=0),
    ],
    ids=["plain", "auto"],
)
def test_a_column_of_many_categories(model, tmp_path):
    X, y, new = shops(500)
    assert_serves_alike(model.fit(X, y), Served.of(model, tmp_path), new)
