"""One unit of work: every width, penalty and fold of one hidden layer, on one dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.activation import Activation
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.linalg import report_trace
from fastelm._model.blocks import Caller
from fastelm._model.features import FeatureMap
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._selection.splits import Split
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.grid import WeightScale
from fastelm._sweep.protocol import TEXTBOOK
from fastelm._sweep.scoreboard import Scoreboard, SplitRows

_PROTOCOL_STREAM = 2  # keeps the protocol's draws independent of the weights and the folds


class Unit(NamedTuple):
    """`activation` is canonical, so names that are one function share a unit."""

    dataset: str
    activation: Activation
    weight_scale: WeightScale
    repeat: int


# The scores, of `Dataset.outcome_shape`, or the reason why there are none.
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
    outcome = np.concatenate(scores, axis=-1)
    return outcome if np.isfinite(outcome[0]).all() else f"{data.metrics[0].name} is not finite."


class _Failure(Exception):
    """An activation's own failure, as opposed to an error in a scorer."""


def _split_scores(
    unit: Unit, data: Dataset, split: Split, apart: np.ndarray, caller: Caller
) -> np.ndarray:
    """As in `Dataset.outcome_shape`. All folds but those `apart` share one H."""
    scores = np.empty((*data.outcome_shape[:-1], len(apart)))
    each = caller.for_share(1 / (np.count_nonzero(apart) + (not apart.all())))
    if not apart.all():
        scores[:] = _scores(unit, data, split, each)
    for fold in np.flatnonzero(apart).tolist():
        scores[..., [fold]] = _scores(unit, data, split.alone(fold), each)
    return scores


def _scores(unit: Unit, data: Dataset, split: Split, caller: Caller) -> np.ndarray:
    """The same for folds that share one H."""
    caller.checkpoint()
    try:
        X, features = feature_map(unit, data, split, caller)
        sides = list(_each_side(unit, data, split, X, features, caller))
    except (HiddenOverflowError, np.linalg.LinAlgError) as error:
        raise _Failure(error) from error
    return np.concatenate(sides).swapaxes(1, 2)


def _each_side(
    unit: Unit, data: Dataset, split: Split, X: Any, features: FeatureMap, caller: Caller
) -> Iterator[np.ndarray]:
    """`Scoreboard.scores`. The training rows take a path of their own, and so change no other."""
    finish = partial(data.design.protocol.outputs, activation=unit.activation)
    rows, caller = SplitRows.of(data, split), caller.for_share(1 / len(data.design.sides))
    for side in data.design.sides:
        board, request = Scoreboard(data, rows, side, finish, caller), data.request(side)
        if data.local_X is None:
            from fastelm._sweep.dask_passes import cross_validate_on_dask  # loads Dask

            shape = data.shape(split)
            trace = cross_validate_on_dask(X, features, rows, shape, request, board, caller)
        else:
            source = rows.under(features, X)
            trace = _core.cross_validate(
                caller.team, source, rows.rows, rows.fold_ids, request, board.take, caller.advance
            )
        report_trace(f"cv_path on {len(split.fold_ids)} rows", trace)
        yield board.scores


def feature_map(unit: Unit, data: Dataset, split: Split, caller: Caller) -> tuple[Any, FeatureMap]:
    """The unit's widest feature map for a split, and the X that it takes."""
    design, (encoding, X, _) = data.design, data.encoded
    recipe = design.recipe(unit.activation, unit.weight_scale, unit.repeat)
    weights = data.scaling_weights(split)
    if not (split.is_partition or design.as_in_papers):
        encoding, X, _ = data.encoded.learnt_from(data.seen(split), caller.team)
    if data.local_X is None:
        from fastelm._sweep.dask_inputs import scaler_of  # loads Dask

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
