"""One unit of work: every width and fold of one activation, on one repeat of one dataset."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.activation import Activation
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.linalg import held_out_outputs
from fastelm._model.blocks import Caller, LocalBlocks
from fastelm._model.features import FeatureMap
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.protocol import TEXTBOOK
from fastelm._sweep.streamed import Job, split_scores

_PROTOCOL_STREAM = 2  # keeps the protocol's draws independent of the weights and the folds


class Unit(NamedTuple):
    """`activation` is canonical, so names that are one function share a unit."""

    dataset: str
    activation: Activation
    repeat: int


# The scores, (metrics, widths, penalties, folds), or the reason why there are none.
Outcome = np.ndarray | str


def run_unit(
    unit: Unit,
    data: Dataset,
    team: _core.Team,
    checkpoint: Callable[[], None],
    advance: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Score a unit. The outcome depends on no other unit, nor on the team's size.

    Only an overflow, an error in a custom function or a factorisation that gives up counts as the
    activation's failure. Any other error, such as one from a user's scorer, is raised.
    `advance` hears of each share of the unit that is done.
    """
    caller, scores = Caller(team, checkpoint, advance), []
    try:
        for split, apart in zip(data.repeats[unit.repeat], data.apart[unit.repeat], strict=True):
            share = len(apart) / data.n_folds
            scores.append(_split_scores(unit, data, split, apart, caller.for_share(share)))
    except _Failure as failure:
        return str(failure)
    n_metrics, n_widths, n_alphas, _ = data.outcome_shape
    outcome = (
        np.concatenate(scores, axis=2).reshape(n_metrics, n_alphas, n_widths, -1).swapaxes(1, 2)
    )
    return outcome if np.isfinite(outcome[0]).all() else f"{data.metrics[0].name} is not finite."


class _Failure(Exception):
    """An activation's own failure, as opposed to an error in a scorer."""


def _split_scores(
    unit: Unit, data: Dataset, split: Split, apart: np.ndarray, caller: Caller
) -> np.ndarray:
    """(metrics, penalties x widths, folds). All folds but those `apart` share one H."""
    n_metrics, n_widths, n_alphas, _ = data.outcome_shape
    scores = np.empty((n_metrics, n_alphas * n_widths, len(apart)))
    each = caller.for_share(1 / (np.count_nonzero(apart) + (not apart.all())))
    if not apart.all():
        scores[:] = _scores(unit, data, split, each)
    for fold in np.flatnonzero(apart).tolist():
        scores[:, :, [fold]] = _scores(unit, data, split.alone(fold), each)
    return scores


def _scores(unit: Unit, data: Dataset, split: Split, caller: Caller) -> np.ndarray:
    """The same for folds that share one H."""
    caller.checkpoint()
    try:
        if data.streams(split):
            return _streamed_scores(unit, data, split, caller)
        outputs = _held_out_outputs(unit, data, split, caller.team)
    except (HiddenOverflowError, np.linalg.LinAlgError) as error:
        raise _Failure(error) from error
    outputs, tested = data.design.protocol.outputs(outputs, unit.activation), data.tested(split)
    return np.array(
        [m.scores(outputs, tested, data.X, None, caller.checkpoint) for m in data.metrics]
    )


def _streamed_scores(unit: Unit, data: Dataset, split: Split, caller: Caller) -> np.ndarray:
    """(metrics, penalties x widths, folds)."""
    design, (X, features) = data.design, feature_map(unit, data, split, caller)
    job = Job(
        blocks=X if data.local_X is None else LocalBlocks(X),
        features=features,
        widths=features.prefixes(design.sizes),
        alphas=design.alphas.tolist(),
        fit_intercept=bool(design.fit_intercept),
        targets=data.targets,
        fit_weights=data.fit_weights(data.seen(split)),
        score_weights=data.sample_weight,
        split=split,
        metrics=data.metrics,
        finish=partial(design.protocol.outputs, activation=unit.activation),
        X=data.local_X,
    )
    return split_scores(job, caller).reshape(len(data.metrics), -1, len(split.test_sizes))


def _held_out_outputs(unit: Unit, data: Dataset, split: Split, team: _core.Team) -> np.ndarray:
    """(penalties x widths, tested rows, M), with tied classes levelled as in a fitted model."""
    design, places = data.design, split.held_out(data.n_rows)[0]
    X, features = feature_map(unit, data, split, Caller(team))
    weighted = data.sample_weight is not None or design.class_weight is not None
    # No name holds H, so it is freed as soon as the outputs are there.
    outputs = held_out_outputs(
        features.matrix(X, team, np.arange(data.n_rows)[split.rows], order="F"),
        data.targets.matrix()[split.rows],
        features.prefixes(design.sizes),
        split.fold_ids.astype(np.int64),
        design.alphas,
        team,
        overwrite_h=True,
        fit_intercept=bool(design.fit_intercept),
        weights=data.fit_weights(data.seen(split))[split.rows] if weighted else None,
    ).take(places, axis=2)
    outputs = outputs.reshape(-1, *outputs.shape[2:])
    if not np.isfinite(outputs).all():
        raise HiddenOverflowError(
            "The outputs overflow. Scale the features, or lower weight_scale."
        )
    if data.targets.classes is not None:
        _core.level_ties(outputs.reshape(-1, outputs.shape[2]).T)
    return outputs


def feature_map(unit: Unit, data: Dataset, split: Split, caller: Caller) -> tuple[Any, FeatureMap]:
    """The unit's widest feature map for a split, and the X that it takes."""
    design, (encoding, X, _) = data.design, data.encoded
    recipe, weights = design.recipe(unit.activation, unit.repeat), data.scaling_weights(split)
    if not (split.is_partition or design.as_in_papers):
        encoding, X, _ = data.encoded.learnt_from(data.seen(split), caller.team)
    if data.local_X is None:
        from fastelm._sweep.spread import scaler_of  # loads Dask

        return X, recipe.draw(scaler_of(X, weights, encoding, design.scale, caller))
    features = recipe.draw(
        Rows(X, data.targets, weights, encoding).scaler(design.scale, caller.team)
    )
    if design.protocol.name == TEXTBOOK.name:
        return X, features
    layer, rng = features.layer, np.random.default_rng([recipe.seed, _PROTOCOL_STREAM])
    parts = design.protocol.layer(features.scaler.transform(X), layer.weights, layer.biases, rng)
    X, weights, biases = map(np.ascontiguousarray, parts)
    return X, FeatureMap(
        Scaler.fixed(X.shape[1]), (replace(layer, weights=weights, biases=biases),)
    )
