"""Whole graphs: from the inputs through the feature map and the readout to the outputs."""

import json
from collections.abc import Iterator

import numpy as np

from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model
from fastelm._tables import Encoding
from fastelm._tables.column import spell
from fastelm._tools.onnx.columns import encoded_inputs
from fastelm._tools.onnx.functions import asinh, sigmoid
from fastelm._tools.onnx.graph import Graph, Tensor, look_up, side_by_side, where
from fastelm._tools.onnx.lookups import looked_up
from fastelm._tools.onnx.neurons import hidden, scaled
from fastelm._tools.onnx.response import responded

_TIED = 1e-6  # the share of the largest output within which `_core.level_ties` sees a tie
_LINK_STRETCH, _LINK_MARGIN = 10, 1e-3  # the two constants in the formula of `Link`


def model_graph(model: Model) -> Graph:
    x = encoded_inputs(model.encoding, outputs=("prediction", "probabilities"))
    graph, readout, classes = x.graph, model.readout, model.meaning.classes
    # Each group is multiplied by its own rows of the weights, so that H is never held whole.
    ends = np.cumsum([group.count for group in model.features.groups])
    pairs = zip(_groups(x, model.features), np.split(readout.weights, ends[:-1]), strict=True)
    first, *others = (h.times(weights) for h, weights in pairs)
    outputs = _finite(responded(sum(others, first) + readout.intercept, model.response))

    if model.meaning.multilabel:
        shape: list[str | int] = ["N", len(readout.intercept)]
        graph.output("prediction", (outputs > 0).cast(np.int64), shape)
        graph.output("probabilities", sigmoid(_label_logits(outputs, readout.link)), shape)
        return graph
    if classes is None:
        if model.meaning.one_target:
            graph.output("prediction", outputs.reshape(-1), ["N"])
        else:
            graph.output("prediction", outputs, ["N", len(readout.intercept)])
        return graph

    top = outputs.per_row("ReduceMax")
    outputs = where(outputs >= top - _TIED * abs(top), top, outputs)
    labels = _labels(classes)
    graph.metadata["classes"] = json.dumps(labels.tolist())
    winner = outputs.op("ArgMax", axis=1, keepdims=0, dtype=np.int64)  # the first of the largest
    graph.output("prediction", look_up(labels, winner), ["N"])
    logits = _logits(outputs, winner, readout.link)
    graph.output("probabilities", logits.op("Softmax", axis=1), ["N", len(labels)])
    return graph


def layer_graph(features: FeatureMap, encoding: Encoding) -> Graph:
    x = encoded_inputs(encoding, outputs=("hidden",))
    h = side_by_side(list(_groups(x, features)))
    x.graph.output("hidden", _finite(h), ["N", features.n_neurons])
    return x.graph


def _logits(outputs: Tensor, winner: Tensor, link: Link) -> Tensor:
    logits = link.linear * outputs + link.logarithmic * asinh(outputs * _LINK_STRETCH)
    if not link.slopes:
        return logits
    slopes, offsets = np.array(link.slopes), np.array(link.offsets)
    common = logits.columns(np.flatnonzero(offsets == 0))
    largest = common.per_row("ReduceMax")
    of_common = largest + (common - largest).op("Exp").per_row("ReduceSum").op("Log")
    logits = logits * (offsets == 0).astype(float) + of_common * (offsets != 0).astype(float)
    logits = logits + outputs * slopes + offsets
    top = logits.op("GatherElements", winner.reshape(-1, 1), axis=1)
    return logits.op("Min", top - _LINK_MARGIN * (outputs.per_row("ReduceMax") - outputs))


def _label_logits(outputs: Tensor, link: Link) -> Tensor:
    logits, limit = outputs * link.slopes + link.offsets, outputs * _LINK_MARGIN
    return where(outputs > 0, logits.at_least(limit), logits.at_most(limit))


def _groups(x: Tensor, features: FeatureMap) -> Iterator[Tensor]:
    x = scaled(x, features.scaler)
    wide = side_by_side([x, looked_up(x, features.lookups)]) if features.lookups.n_outputs else x
    return (hidden(wide if group.kind == "warped" else x, group) for group in features.groups)


def _finite(values: Tensor) -> Tensor:
    return values.refusing(~(abs(values) < np.inf), "the model overflows on a row")


def _labels(classes: np.ndarray) -> np.ndarray:
    """The classes as booleans, 64-bit numbers or, failing those, text."""
    if classes.dtype == object and not any(isinstance(label, str) for label in classes):
        classes = np.array(classes.tolist())
    if classes.ndim == 1 and classes.dtype.kind in "biuf":
        if classes.dtype in (bool, np.uint64):
            return classes
        return classes.astype(np.float64 if classes.dtype.kind == "f" else np.int64)
    return np.array([spell(label) for label in classes], object)
