"""Fitting the guided ELM in the core, and making a `Model` of what comes back."""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.activation import as_activation
from fastelm._backend.types import ClassWeight, Floats
from fastelm._backend.validation import require_some_weight, user_matrix
from fastelm._core import row_counts
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model, Readout
from fastelm._model.intervals import HeldOutErrors
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Meaning
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.resources import require_memory

_SOFTMAX = Link(linear=1.0, logarithmic=0.0)  # the outputs for classes are already logits
_TO_SAVE_MEMORY = "use fewer rows, columns or classes, or a lower effort"


def fit_guided(
    rows: Rows,
    meaning: Meaning,
    class_weight: ClassWeight,
    groups: NDArray[np.int64] | None,
    effort: float,
    seed: int,
    team: _core.Team,
) -> tuple[Model, Floats, HeldOutErrors]:
    """The model, each of the user's columns' share in it, and the errors of a single target."""
    targets, encoding, n_columns = rows.targets, rows.encoding, rows.X.shape[1]
    factors, class_weights = rows.class_factors(class_weight), np.zeros(targets.n_outputs)
    require_some_weight(rows.weights * factors)
    if targets.classes is not None:
        class_weights[targets.values] = factors
    related = rows.related(team, groups)
    found = _core.fit_guided(
        team,
        user_matrix(rows.X),
        targets.values.T,
        targets.n_outputs,
        weights=rows.weights / rows.weights.max(),  # so that their sum cannot overflow
        class_weights=class_weights,
        origins=encoding.sources,
        groups=related.leaders,
        groups_are_copies=groups is None,
        recurrences=row_counts(rows.weights) * related.by_chance,
        effort=effort,
        seed=seed % 2**64,
        reserve=partial(require_memory, what="this fit", advice=_TO_SAVE_MEMORY),
    )
    for outputs, reason in found["constants"]:
        is_whole = len(outputs) == targets.n_outputs
        which = "" if is_whole else f" for the columns {sorted(outputs)} of y"
        warnings.warn(f"the model is a constant{which}: {reason}", stacklevel=3)

    neurons = tuple(_warped(n_columns, *arrays) for arrays in found["groups"])
    features = FeatureMap(Scaler.fixed(n_columns), neurons)
    readout = Readout(found["weights"].T, found["intercept"].ravel(), 0.0, _SOFTMAX, False)

    importances = np.bincount(encoding.sources, found["importance"], len(encoding.inputs))
    if not importances.any():
        importances += 1
    errors = HeldOutErrors.of(found["residuals"], found["residual_weights"])
    return Model(features, readout, meaning, encoding), importances / importances.sum(), errors


def _warped(n_inputs: int, warp: _core.WarpArrays, arrays: _core.NeuronArrays) -> Neurons:
    """Neurons behind their warp, unless that is empty."""
    columns, knots, levels, others, factors = warp
    if not len(columns):
        return _neurons(n_inputs, arrays)
    inner = _neurons(len(columns), arrays)
    return WarpedNeurons(n_inputs, columns, knots.T, levels.T, inner, others, factors)


def _neurons(n_inputs: int, arrays: _core.NeuronArrays) -> Neurons:
    """From the core's arrays, whose matrices are the transposes of those kept here."""
    if arrays[0] == "layer":
        _, weights, biases, activation = arrays
        slopes = np.zeros(len(biases))
        return LayerNeurons(weights.T, biases.ravel(), slopes, as_activation(activation))
    if arrays[0] == "boxes":
        _, inputs, thresholds, slopes = arrays
        return BoxNeurons(n_inputs, inputs.T, thresholds.T, slopes.T)
    _, projection, centres, norm = arrays
    return RadialNeurons(projection.T if projection.size else None, centres.T, norm)
