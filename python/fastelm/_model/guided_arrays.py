"""The parts of a `Model`, from the arrays of one that the core's guided ELM has fitted."""

from __future__ import annotations

import numpy as np

from fastelm import _core
from fastelm._backend.activation import as_activation
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Readout
from fastelm._model.lookups import Codebook, Lookup, Lookups
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.response import Response
from fastelm._model.scaling import Scaler
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons

_SOFTMAX = Link(linear=1.0, logarithmic=0.0)  # the outputs for classes are already logits


def parts_of(
    arrays: _core.ModelArrays, n_columns: int
) -> tuple[FeatureMap, Readout, Response | None]:
    n_looked_up, codebooks, tables = arrays["lookups"]
    lookups = Lookups(
        n_looked_up, tuple(map(Codebook._make, codebooks)), tuple(map(Lookup._make, tables))
    )
    neurons = tuple(_warped(n_columns + n_looked_up, *group) for group in arrays["groups"])
    readout = Readout(arrays["weights"].T, arrays["intercept"].ravel(), 0.0, _SOFTMAX, False)
    return (
        FeatureMap(Scaler.fixed(n_columns), neurons, lookups),
        readout,
        Response.of(arrays["responses"]),
    )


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
