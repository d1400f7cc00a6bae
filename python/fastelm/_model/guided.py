"""Fitting the guided ELM in the core, and making a `Model` of what comes back."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.activation import as_activation
from fastelm._arrays.validation import user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model, Readout
from fastelm._model.intervals import HeldOutErrors
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.rows import Rows, require_some_weight
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Outputs
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.resources import require_memory

_SOFTMAX = Link(linear=1.0, logarithmic=0.0)


class Guided(NamedTuple):
    """`importances` has one share for each of the user's columns. `errors` is for one target."""

    model: Model
    importances: NDArray[np.float64]
    errors: HeldOutErrors


def fit_guided(
    rows: Rows,
    meaning: Outputs,
    class_weight: Any,
    groups: NDArray[np.int64] | None,
    effort: float,
    seed: int,
    team: _core.Team,
) -> Guided:
    X, targets, encoding = rows.X, rows.targets, rows.encoding
    factors, class_weights = rows.class_factors(class_weight), np.zeros(targets.n_outputs)
    require_some_weight(rows.weights * factors)
    if targets.classes is not None:
        class_weights[targets.values] = factors
    require_memory(
        _peak_bytes(X.shape[0], X.shape[1], targets.n_outputs, effort),
        "this fit",
        "use fewer rows, columns or classes, or a lower effort",
    )
    fitted = _core.fit_guided(
        team,
        user_matrix(X),
        targets.values.T,
        targets.n_outputs,
        rows.weights,
        class_weights,
        rows.related(team).leaders if groups is None else groups,
        groups is None,
        effort,
        seed % 2**64,
    )

    n_inputs = X.shape[1]
    neurons = [_neurons(n_inputs, warp, inner) for warp, inner, _ in fitted["parts"]]
    weights = [part[2].T for part in fitted["parts"]]
    if not neurons:  # a constant, but a feature map needs a neuron
        neurons = [_layer(np.zeros((n_inputs, 1)), np.zeros(1), "identity")]
        weights = [np.zeros((1, targets.n_outputs))]
    features = FeatureMap(Scaler.fixed(n_inputs), _with_layers_joined(neurons))
    readout = Readout(np.concatenate(weights), fitted["intercept"].ravel(), 0.0, _SOFTMAX, False)

    importances = np.bincount(encoding.sources, fitted["importance"], len(encoding.inputs))
    if not importances.any():
        importances += 1
    has_errors = meaning.classes is None and targets.n_outputs == 1
    errors = (
        (fitted["residuals"][0], fitted["residual_weights"]) if has_errors else np.empty((2, 0))
    )
    return Guided(
        Model(features, readout, meaning, encoding),
        importances / importances.sum(),
        HeldOutErrors.of(*errors),
    )


def _peak_bytes(n_rows: int, n_columns: int, n_outputs: int, effort: float) -> float:
    """An estimate from above: each split's copies of the rows, its Gram matrices and readouts."""
    dense = min(n_columns, _core.guided_columns)
    n_splits = min(max(effort, 1) * (5 if n_rows < 50_000 else 2), 20)
    per_row = 4 * (3 * dense + 2 * min(dense, 80) + 6 * n_outputs) + 100
    n_centres = min(n_rows, 4200 * effort**0.5, 8192) + n_outputs
    n_boxes = 32 * effort * min(n_rows + 100, 800)
    wide = 32 * n_columns * (n_outputs + 4)
    per_split = n_rows * per_row + 24 * n_boxes * (n_outputs + 3) + wide
    return float(n_splits * per_split + 32 * n_centres**2 * max(effort, 1))


def _layer(weights: NDArray[Any], biases: NDArray[Any], activation: str) -> LayerNeurons:
    return LayerNeurons(weights, biases, np.zeros(len(biases)), as_activation(activation))


def _neurons(n_inputs: int, warp: tuple[Any, ...], inner: tuple[Any, ...]) -> Neurons:
    """From the core's description, whose matrices are the transposes of those kept here."""
    columns, knots, levels = warp
    kind, first, second, last = inner
    neurons: Neurons
    if kind == "layer":
        neurons = _layer(first.T, second.ravel(), last)
    elif kind == "boxes":
        neurons = BoxNeurons(len(columns), first.T, second.T, last.T)
    else:
        neurons = RadialNeurons(first.T if first.size else None, second.T, last)
    return WarpedNeurons(n_inputs, columns, knots.T, levels.T, neurons) if len(columns) else neurons


def _with_layers_joined(groups: list[Neurons]) -> tuple[Neurons, ...]:
    """Neighbouring layers with one warp and activation become one layer, which stores it once."""

    def likeness(group: Any) -> object:
        if not isinstance(getattr(group, "inner", None), LayerNeurons):
            return id(group)
        return group.columns.tobytes(), group.levels.tobytes(), str(group.inner.activation)

    joined = []
    for _, run in groupby(groups, likeness):
        alike: list[Any] = list(run)
        if len(alike) > 1:
            weights = np.hstack([group.inner.weights for group in alike])
            biases = np.concatenate([group.inner.biases for group in alike])
            alike[0] = replace(
                alike[0], inner=_layer(weights, biases, str(alike[0].inner.activation))
            )
        joined.append(alike[0])
    return tuple(joined)
