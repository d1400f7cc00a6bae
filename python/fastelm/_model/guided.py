"""Fitting the guided ELM in the core, and making a `Model` of what comes back."""

from __future__ import annotations

import warnings
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from fastelm import _core
from fastelm._backend.activation import as_activation
from fastelm._backend.validation import user_matrix
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Link, Model, Readout
from fastelm._model.intervals import HeldOutErrors
from fastelm._model.neurons import LayerNeurons, Neurons
from fastelm._model.rows import Rows, require_some_weight
from fastelm._model.scaling import ColumnStatistics, Scaler
from fastelm._model.targets import Outputs
from fastelm._model.warped import BoxNeurons, RadialNeurons, WarpedNeurons
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables.weights import row_counts

_SOFTMAX = Link(linear=1.0, logarithmic=0.0)
# Targets in one fit share their neurons and penalties, which the noisiest then decides. So each has
# a fit of its own, or if there are more than this, shares one with those that are about as noisy.
_MOST_FITS = 8
# Noise is compared by its logarithm, down to where a fit no longer resolves it.
_LEAST_GAP_IN_NOISE, _LEAST_NOISE = 0.1, 1e-3


class Guided(NamedTuple):
    """`importances` has one share for each of the user's columns. `errors` is for one target."""

    model: Model
    importances: NDArray[np.float64]
    errors: HeldOutErrors


class _Fit(NamedTuple):
    """What the core found for the `outputs`, (m,): all the classes, or some of the targets."""

    outputs: NDArray[np.int64]
    neurons: list[Neurons]
    weights: NDArray[np.float64]  # (L, m)
    intercept: NDArray[np.float64]
    importance: NDArray[np.float64]  # of each column of X
    residuals: NDArray[np.float64]  # (m, held-out rows), for numeric targets
    residual_weights: NDArray[np.float64]
    has_splits: bool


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
    related = rows.related(team, groups)
    recurrences = row_counts(rows.weights) * related.by_chance

    def fit(outputs: NDArray[np.int64]) -> _Fit:
        values = targets.values.take(outputs, axis=1) if targets.classes is None else targets.values
        found = _core.fit_guided(
            team,
            user_matrix(X),
            encoding.sources,
            values.T,
            len(outputs),
            rows.weights / rows.weights.max(),
            class_weights,
            related.leaders,
            groups is None,
            recurrences,
            effort,
            seed % 2**64,
        )
        return _fit_of(found, outputs, X.shape[1])

    outputs = np.arange(targets.n_outputs)
    if targets.classes is not None:
        batches = [outputs]
    elif len(outputs) <= _MOST_FITS:
        batches = np.split(outputs, len(outputs))
    else:
        batches = _alike_in_noise(fit(outputs), rows)
    fits = [fit(batch) for batch in batches]
    for each in fits:
        if not each.neurons:
            which = f" for the columns {sorted(each.outputs.tolist())} of y" * (len(fits) > 1)
            warnings.warn(
                f"the model is a constant{which}: {_why_constant(each, rows)}", stacklevel=3
            )

    importances = np.bincount(
        encoding.sources, sum(each.importance for each in fits), len(encoding.inputs)
    )
    if not importances.any():
        importances += 1
    has_errors = meaning.classes is None and targets.n_outputs == 1
    errors = (fits[0].residuals[0], fits[0].residual_weights) if has_errors else np.empty((2, 0))
    return Guided(
        Model(*_side_by_side(fits, X.shape[1]), meaning, encoding),
        importances / importances.sum(),
        HeldOutErrors.of(*errors),
    )


def _fit_of(found: dict[str, Any], outputs: NDArray[np.int64], n_inputs: int) -> _Fit:
    parts = found["parts"]
    return _Fit(
        outputs,
        [_neurons(n_inputs, warp, inner, found["differences"]) for warp, inner, _ in parts],
        np.vstack([np.empty((0, len(outputs))), *(weights.T for _, _, weights in parts)]),
        found["intercept"].ravel(),
        *(found[name] for name in ("importance", "residuals", "residual_weights", "has_splits")),
    )


def _alike_in_noise(together: _Fit, rows: Rows) -> list[NDArray[np.int64]]:
    """The targets in order of the share that one fit leaves unexplained, cut at the widest gaps."""
    if not together.has_splits:
        return [together.outputs]
    unit = rows.targets.unit
    spreads = (rows.targets.values[rows.weights > 0] / unit).std(axis=0)
    errors = (together.residuals.T / unit).std(axis=0)
    noise = np.log(np.maximum(errors / np.where(spreads > 0, spreads, 1), _LEAST_NOISE))
    order = np.argsort(noise, kind="stable")
    gaps = np.diff(noise[order])
    widest = np.argsort(-gaps, kind="stable")[: _MOST_FITS - 1]
    return np.split(order, np.sort(widest[gaps[widest] > _LEAST_GAP_IN_NOISE]) + 1)


def _side_by_side(fits: list[_Fit], n_inputs: int) -> tuple[FeatureMap, Readout]:
    """One hidden layer, in which each fit's neurons feed its own outputs."""
    order = np.argsort(np.concatenate([each.outputs for each in fits]))
    neurons = [group for each in fits for group in each.neurons]
    weights = block_diag(*(each.weights for each in fits)).take(order, axis=1)
    intercept = np.concatenate([each.intercept for each in fits])[order]
    if not neurons:  # a constant, but a feature map needs a neuron
        neurons = [_layer(np.zeros((n_inputs, 1)), np.zeros(1), "identity")]
        weights = np.zeros((1, len(order)))
    features = FeatureMap(Scaler.fixed(n_inputs), _with_layers_joined(neurons))
    return features, Readout(weights, intercept, 0.0, _SOFTMAX, False)


def _why_constant(fit: _Fit, rows: Rows) -> str:
    present = rows.weights > 0
    if not np.ptp(rows.targets.matrix()[present][:, fit.outputs], axis=0).any():
        return "y never varies"
    columns = ColumnStatistics.of(rows.X, rows.weights, ONE_THREAD)
    if (columns.minimum == columns.maximum).all():
        return "X never varies"
    if not fit.has_splits:
        return "all the rows belong together, as copies or in a group, so none can be held out"
    return (
        "on held-out rows, nothing in X predicted y better than chance would; "
        "more rows or other columns may help"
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


def _neurons(
    n_inputs: int,
    warp: tuple[Any, ...],
    inner: tuple[Any, ...],
    differences: list[tuple[int, int, float]],
) -> Neurons:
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
    if not len(columns):
        return neurons
    if columns.max() < n_inputs:
        return WarpedNeurons(n_inputs, columns, knots.T, levels.T, neurons)
    inputs = [differences[j - n_inputs] if j >= n_inputs else (j, j, 0.0) for j in columns]
    columns, others, factors = map(np.array, zip(*inputs, strict=True))
    return WarpedNeurons(n_inputs, columns, knots.T, levels.T, neurons, others, factors)


def _with_layers_joined(groups: list[Neurons]) -> tuple[Neurons, ...]:
    """Neighbouring layers with one warp and activation become one layer, which stores it once."""

    def likeness(group: Any) -> object:
        if not isinstance(getattr(group, "inner", None), LayerNeurons):
            return id(group)
        warp = group.columns, group.knots, group.levels, group.others, group.factors
        return [array.tobytes() for array in warp], str(group.inner.activation)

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
