"""Every activation, scaling and kind of model gives the same answers in ONNX Runtime."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import fastelm
from fastelm import _core
from fastelm._backend.activation import as_activation
from fastelm._model.features import FeatureMap, Recipe
from fastelm._model.neurons import Neurons
from fastelm._model.scaling import SCALES, Scaler
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables import Encoding
from fastelm._tools.onnx.activations import activate
from fastelm._tools.onnx.graph import Graph
from fastelm._tools.onnx.kernels import KERNELS
from fastelm._tools.onnx.models import layer_graph, model_graph
from fastelm._tools.onnx.neurons import EXPORTERS
from fastelm._tools.onnx.warped import ADDERS
from serving import RunFailed, Served, assert_serves_alike, served_neurons

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 4)) * [1, 10, 0.1, 1] + [0, 5, 0, 100]
NUMBERS = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
LABELS = np.array(["élm", "oak", "ash"])[np.digitize(NUMBERS, [-0.5, 0.5])]
EXTREMES = RANDOM.choice([0, 1e-300, 1, -40, 800, -1e9, 1e30, 1e300, -1e300], (40, 4))
ROWS = np.vstack([X[:20], X[20:60] + RANDOM.normal(size=(40, 4)), EXTREMES, np.zeros((1, 4))])

NAMES = [row["name"] for row in _core.describe_activations()]
WITH_PARAMETERS = [
    *(f"{name}(a=2.5)" for name in ("elu", "scaled_elu", "leaky_relu", "telu", "scelu", "isru")),
    *("isru(a=0)", "max_elu(a=1e-9)", "max_elu(a=-1)", "swish(b=-3)", "seslu(a=0.5, b=1e9)"),
    "leaky_relu(a=1.00000001)",
]


@pytest.mark.parametrize("label", NAMES + WITH_PARAMETERS)
def test_an_activation_is_accurate_over_all_of_float64(label):
    sizes = [[0, 1, 2, 6, 720, 1 - 1e-12], np.linspace(0, 45, 1801), np.logspace(-300, 300, 1201)]
    z = np.outer([1, -1], np.concatenate(sizes))
    graph = Graph()
    x = graph.input("X", np.float64, z.shape)
    slopes = np.full(z.shape[1], (1 / 8 + 1 / 3) / 2)  # those that `fastelm.activate` takes
    graph.output("h", activate(x, as_activation(label), slopes), z.shape)
    actual = Served(graph.serialized())(z)["h"]
    np.testing.assert_allclose(actual, fastelm.activate(z, label), rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize("activation", NAMES)
def test_a_classifier_with_each_activation(activation, tmp_path):
    model = fastelm.ELMClassifier(30, activation, random_state=0).fit(X, LABELS)
    assert_serves_alike(model, Served.of(model, tmp_path), ROWS)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fastelm.ReadoutRegressor(), X[:, :2] ** 2),
        (fastelm.ReadoutClassifier(), LABELS),
        (fastelm.ReadoutClassifier(), np.column_stack([NUMBERS > 0, X[:, 2] > 0.1, X[:, 0] > 9])),
        (fastelm.ELMClassifier(activation="rrelu", init=(np.tri(4, 7), None)), LABELS),
    ],
    ids=["regressor", "classes", "labels", "given layer"],
)
def test_a_readout_and_a_given_layer(model, y, tmp_path):
    model.fit(X, y)
    assert_serves_alike(model, Served.of(model, tmp_path), ROWS[:60])


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("y", [NUMBERS, NUMBERS[:, None], X[:, :2]], ids=["flat", "column", "two"])
def test_a_regressor_with_each_scaling(scale, y, tmp_path):
    model = fastelm.ELMRegressor(30, scale=scale, random_state=0).fit(X, y)
    served = Served.of(model, tmp_path)
    assert_serves_alike(model, served, ROWS)
    assert_serves_alike(model, served, ROWS[:1])
    assert len(served(ROWS[:0])["prediction"]) == 0


@pytest.mark.parametrize("scale", SCALES)
def test_scalings_without_bounds_before_them(scale):
    features = Recipe(5, as_activation("tanh"), 1.0, 0, direct_links=True).draw(
        Scaler.fit(X, scale, ONE_THREAD)
    )
    served = Served(layer_graph(features, Encoding.of_numbers(4)).serialized())
    expected = features.matrix(ROWS, ONE_THREAD)
    np.testing.assert_allclose(served(ROWS)["hidden"], expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("size", [1e-60, 1 + 2e-8])
def test_the_runtimes_optimiser_keeps_the_scaling_of_a_single_input(size, tmp_path):
    x = size * (1 + (X[:, :1] - X[:, 0].mean()) / X[:, 0].std())
    model = fastelm.ELMRegressor(20, random_state=0).fit(x, 100 * X[:, 0])
    assert_serves_alike(model, Served.of(model, tmp_path), x)


@pytest.mark.parametrize("direct_links", [False, True])
@pytest.mark.parametrize("depth", [1, 3])
def test_stacks_and_direct_links(depth, direct_links):
    recipe = Recipe(7, as_activation("rrelu"), 1.0, 0, "normal", direct_links, depth)
    features = recipe.draw(Scaler.fixed(4))
    served = Served(layer_graph(features, Encoding.of_numbers(4)).serialized())
    np.testing.assert_allclose(served(X)["hidden"], features.matrix(X, ONE_THREAD), atol=1e-11)


def test_every_kind_of_neurons_has_an_exporter():
    for name in fastelm.__all__:
        getattr(fastelm, name)  # loads every module that defines a kind
    kinds = {kind.kind for kind in Neurons.__subclasses__()}
    assert {"layer", "stack"} <= kinds <= {*EXPORTERS, *ADDERS, "warped", "boxes"}


PREDICTORS = [name for name in fastelm.__all__ if "Classifier" in name or "Regressor" in name]


@pytest.mark.parametrize("name", PREDICTORS)
def test_every_estimator(name, tmp_path):
    small = {"n_hidden": [10, 20], "activation": "gelu"} if name.endswith("CV") else {}
    seed = {} if "Readout" in name else {"random_state": 0}
    model = getattr(fastelm, name)(n_threads=1, **seed, **small)
    model.fit(X, LABELS if "Classifier" in name else NUMBERS)
    assert_serves_alike(model, Served.of(model, tmp_path, keep_rows="Kernel" in name), ROWS)


def test_boxes_and_radial_neurons_behind_a_warp():
    knots = np.array([[-1, 0, 0.5, 2, 2, 2], [-9, -3, 0, 4, 8, 20]], float)
    levels = np.array([[0, 1, -1, 3, 3, 3], [-2, -1, 0, 0, 1, 5]], float)
    warped = np.array([np.interp(X[:5, j], knots[j], levels[j]) for j in (0, 1)])
    random = np.random.default_rng(1)
    projection = random.normal(size=(2, 3))
    inner = [
        BoxNeurons(2, random.integers(2, size=(3, 4)), *random.normal(size=(2, 3, 4))),
        RadialNeurons(None, warped, 1),
        RadialNeurons(None, warped, 2),  # each centre is one of the rows, at a distance of zero
        RadialNeurons(projection, projection.T @ warped, 2),
    ]
    groups = tuple(WarpedNeurons(4, np.array([0, 1]), knots, levels, each) for each in inner)
    features = FeatureMap(Scaler.fixed(4), groups)
    expected = features.matrix(ROWS, ONE_THREAD)
    np.testing.assert_allclose(served_neurons(features, ROWS), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel(kernel, tmp_path):
    scale = "minmax" if "chi2" in kernel else "standard"
    model = fastelm.KernelELMRegressor(kernel, alpha=0.1, scale=scale).fit(X, NUMBERS)
    assert_serves_alike(model, Served.of(model, tmp_path, keep_rows=True), ROWS)


def test_every_kernel_has_an_exporter():
    with pytest.raises(ValueError, match=f"one of {', '.join(KERNELS)}, not"):
        fastelm.KernelELMRegressor("unknown").fit(X, NUMBERS)


def test_a_stream(tmp_path):
    model = fastelm.ELMRegressor(20, random_state=0)
    model.partial_fit(X[:60], NUMBERS[:60]).partial_fit(X[60:], NUMBERS[60:])
    assert_serves_alike(model, Served.of(model, tmp_path), ROWS)


def test_a_random_layer(tmp_path):
    layer = fastelm.RandomLayer(9, "rrelu", random_state=0).fit(X)
    served = Served.of(layer, tmp_path)
    np.testing.assert_allclose(served(X)["hidden"], layer.transform(X), atol=1e-12)
    with pytest.raises(RunFailed, match="NaN that this model has no value for"):
        served([[0, np.nan, 0, 0]])
    with pytest.raises(RunFailed, match="overflows"):
        served([np.sign(layer.input_weights_[:, 0]) * 1.7e308])


@pytest.mark.parametrize("name", ["classifier", "search", "stream"])
def test_a_model_file_of_version_1(name, tmp_path):
    model = fastelm.load(Path(__file__).parents[2] / "data" / "models-v1" / f"{name}.elm")
    served, rows = Served.of(model, tmp_path), np.random.default_rng(0).normal(size=(30, 5))
    if "X" not in served.inputs:
        rows = pd.DataFrame(rows, columns=list(served.inputs))
    assert_serves_alike(model, served, rows)


@pytest.mark.parametrize(
    ("classes", "dtype"),
    [
        (np.array([False, True]), bool),
        (np.array([-3, 7], np.int8), np.int64),
        (np.array([1, 2**63 + 1], np.uint64), np.uint64),
        (np.array([1, 2], np.float32), np.float64),
        (np.array(["", "ü"], object), object),
    ],
)
def test_labels_keep_their_kind(classes, dtype, tmp_path):
    model = fastelm.ELMClassifier(10, random_state=0).fit(X, classes[(NUMBERS > 0) * 1])
    served = Served.of(model, tmp_path)
    assert served(X)["prediction"].dtype == dtype
    assert_serves_alike(model, served, X)


@pytest.mark.parametrize(("lead", "winner"), [(0, 1), (0.9e-6, 1), (1.1e-6, 2)])
def test_classes_are_tied_as_in_predict(lead, winner):
    model = fastelm.ELMClassifier(5, random_state=0).fit(X, LABELS).__fastelm_model__()
    constant = {"weights": np.zeros((5, 3)), "intercept": np.array([0.1, 0.4, 0.4 * (1 + lead)])}
    model = replace(model, readout=replace(model.readout, **constant))
    served = Served(model_graph(model).serialized())(X[:1])
    assert served["prediction"][0] == model.predict(X[:1])[0] == model.meaning.classes[winner]
    np.testing.assert_allclose(served["probabilities"], model.probabilities(X[:1]), atol=1e-15)


def test_infinity_is_refused_as_in_predict(tmp_path):
    served = Served.of(fastelm.ELMRegressor(5).fit(X, NUMBERS), tmp_path)
    with pytest.raises(RunFailed, match="infinity"):
        served([[0, 0, -np.inf, 0]])


def test_what_cannot_be_exported_is_named_and_nothing_is_lost(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("earlier")
    own = fastelm.Activation.custom("softsign", lambda z: z / (1 + abs(z)))
    refusals = {
        "'softsign' is a Python function": fastelm.ELMRegressor(5, own).fit(X, NUMBERS),
        "not fitted": fastelm.ELMClassifier(),
        "not a Pipeline": make_pipeline(fastelm.ELMRegressor(5)).fit(X, NUMBERS),
        r"to_onnx\(model, path\)": str(path),
    }
    for message, model in refusals.items():
        with pytest.raises(ValueError, match=message):
            fastelm.to_onnx(model, path)
    assert path.read_text() == "earlier"
