"""Running an exported model in ONNX Runtime, as a server without fastelm would."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import fastelm
import onnx
from fastelm._model.fitted import Link, Model, Readout
from fastelm._model.targets import Meaning
from fastelm._tables import Encoding
from fastelm._tools.onnx.models import model_graph

if sys.version_info >= (3, 15):
    pytest.importorskip("onnxruntime", reason="ONNX Runtime has no wheels beyond Python 3.14")

import onnxruntime

RunFailed = onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument
TOLERANCE = 1e-9  # the one that docs/export.md states


class Served:
    def __init__(self, graph):
        """`graph` is a file's bytes."""
        self.proto = onnx.load_from_string(graph)
        onnx.checker.check_model(self.proto, full_check=True)
        assert {opset.domain for opset in self.proto.opset_import} <= {"", "ai.onnx.ml"}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(graph, options)
        self.inputs = {each.name: each.type for each in self.session.get_inputs()}

    @classmethod
    def of(cls, model, folder, keep_rows=False):
        fastelm.to_onnx(model, folder / "model.onnx", keep_rows=keep_rows)
        return cls((folder / "model.onnx").read_bytes())

    def __call__(self, X, **options):
        if isinstance(X, pd.DataFrame):
            feed = {name: as_input(X[name], kind) for name, kind in self.inputs.items()}
        else:
            feed = X if isinstance(X, dict) else {"X": np.asarray(X, float)}
        names = [each.name for each in self.session.get_outputs()]
        return dict(zip(names, self.session.run(None, feed | options), strict=True))


def served_neurons(features, X):
    """H, as the outputs of a model whose readout copies it."""
    readout = Readout(np.eye(n := features.n_neurons), np.zeros(n), 0.0, Link(), False)
    model = Model(features, readout, Meaning(None, False), Encoding.of_numbers(features.n_inputs))
    return Served(model_graph(model).serialized())(X)["prediction"]


def as_input(column, kind):
    if kind == "tensor(string)":
        return np.array([[cell if pd.isna(cell) else str(cell)] for cell in column], object)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(float, na_value=np.nan)[:, None]


def assert_serves_alike(model, served, X):
    outputs = served(X)
    with warnings.catch_warnings(action="ignore"):  # of far values and unseen categories
        expected = model.predict(X)
        probabilities = model.predict_proba(X) if hasattr(model, "classes_") else None
    assert outputs["prediction"].shape == expected.shape
    if probabilities is None:
        has_intervals = hasattr(model, "predict_interval") and expected.size == len(expected)
        assert list(outputs) == ["prediction", *["interval"] * has_intervals]
        if has_intervals:
            with warnings.catch_warnings(action="ignore"):
                ends = model.predict_interval(X)
            np.testing.assert_allclose(outputs["interval"], ends, TOLERANCE, TOLERANCE, strict=True)
        np.testing.assert_allclose(outputs["prediction"], expected, TOLERANCE, TOLERANCE)
    else:
        assert outputs["prediction"].tolist() == expected.tolist()
        np.testing.assert_allclose(outputs["probabilities"], probabilities, 0, TOLERANCE)
