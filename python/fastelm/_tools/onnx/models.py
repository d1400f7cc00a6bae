"""Whole graphs: from the inputs through the feature map and the readout to the outputs."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model
from fastelm._model.intervals import ErrorModel
from fastelm._model.warped import WarpedNeurons
from fastelm._tables import Encoding
from fastelm._tables.column import spell
from fastelm._tools.onnx.blocks import Output, by_blocks
from fastelm._tools.onnx.columns import declared_inputs, encoded
from fastelm._tools.onnx.functions import asinh, sigmoid
from fastelm._tools.onnx.graph import Graph, Tensor, side_by_side, where
from fastelm._tools.onnx.intervals import intervals, score_for
from fastelm._tools.onnx.lookups import with_lookups
from fastelm._tools.onnx.neurons import hidden, weighted
from fastelm._tools.onnx.response import responded
from fastelm._tools.onnx.rows import Rows
from fastelm._tools.onnx.warped import weighted_sum

_COVERAGE = 0.9  # as in `predict_interval`
_TIED = 1e-6  # the share of the largest output within which `_core.level_ties` sees a tie
_LINK_STRETCH, _LINK_MARGIN = 10, 1e-3  # the two constants in the formula of `Link`


def model_graph(model: Model, errors: ErrorModel | None = None) -> Graph:
    """With the `errors` of a regressor, it also gives intervals."""
    inputs = declared_inputs(model.encoding, outputs=("prediction", "probabilities"))
    graph, features = inputs[0].graph, model.features
    if errors is not None:  # a column keeps its name, if it has one of these
        interval = graph.reserve("interval", "_output")
        meaning = "the share of rows that their intervals should hold"
        coverage = graph.option(graph.reserve("coverage", "_input"), _COVERAGE, meaning)
        score = score_for(coverage, errors)

    def block(rows: list[Tensor]) -> dict[str, Output]:
        x = replace(encoded(rows, model.encoding), scaler=features.scaler)
        warp_inputs = cache(lambda: with_lookups(x.matrix(), features.lookups))
        outputs = _finite(responded(_read_out(x, warp_inputs, model), model.response))
        answers = _answers(outputs, model)
        if errors is not None:
            second = errors.by_columns
            logs = None if second is None else _read_out(x, warp_inputs, second)
            answers[interval] = Output(intervals(outputs, logs, score, errors), (2,))
        return answers

    by_blocks(block, inputs, max(_width(features), len(model.readout.intercept)))
    return graph


def layer_graph(features: FeatureMap, encoding: Encoding) -> Graph:
    inputs = declared_inputs(encoding, outputs=("hidden",))

    def block(rows: list[Tensor]) -> dict[str, Output]:
        x = replace(encoded(rows, encoding), scaler=features.scaler)
        h = side_by_side([hidden(x, group) for group in features.groups])
        return {"hidden": Output(_finite(h), (features.n_neurons,))}

    by_blocks(block, inputs, _width(features))
    return inputs[0].graph


def _width(features: FeatureMap) -> int:
    plain = [group.count for group in features.groups if not isinstance(group, WarpedNeurons)]
    return max([features.n_inputs + features.lookups.n_outputs, *plain])


def _read_out(x: Rows, warp_inputs: Callable[[], Tensor], model: Model) -> Tensor:
    """H B + c, where each group meets its own rows of B."""
    groups, readout = model.features.groups, model.readout
    ends = np.cumsum([group.count for group in groups])
    pairs = list(zip(groups, np.split(readout.weights, ends[:-1]), strict=True))
    terms = [weighted(x, g, weights) for g, weights in pairs if not isinstance(g, WarpedNeurons)]
    if warped := [(g, weights) for g, weights in pairs if isinstance(g, WarpedNeurons)]:
        terms.append(weighted_sum(warp_inputs(), warped))
    return sum(terms[1:], terms[0]) + readout.intercept


def _answers(outputs: Tensor, model: Model) -> dict[str, Output]:
    link, shape = model.readout.link, model.readout.intercept.shape
    if model.meaning.multilabel:
        return {
            "prediction": Output((outputs > 0).cast(np.int64), shape),
            "probabilities": Output(sigmoid(_label_logits(outputs, link)), shape),
        }
    if model.meaning.classes is None:
        return {"prediction": Output(outputs, () if model.meaning.one_target else shape)}

    top = outputs.per_row("ReduceMax")
    outputs = where(outputs >= top - _TIED * abs(top), top, outputs)
    labels = _labels(model.meaning.classes)
    outputs.graph.metadata["classes"] = json.dumps(labels.tolist())
    winner = outputs.op("ArgMax", axis=1, keepdims=0, dtype=np.int64)  # the first of the largest
    return {
        "prediction": Output(winner, labels=labels),
        "probabilities": Output(_logits(outputs, winner, link).op("Softmax", axis=1), shape),
    }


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
