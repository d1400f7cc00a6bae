"""One unit of work: every width and fold of one activation, on one repeat of one dataset."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastelm import _core
from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import HiddenOverflowError
from fastelm._arrays.linalg import held_out_outputs
from fastelm._model.features import FeatureMap, Recipe
from fastelm._model.scaling import LEARNT_SCALES, Scaler
from fastelm._selection.formulas import Tested
from fastelm._selection.splits import ALWAYS_TRAINS, Split
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.protocol import TEXTBOOK

_PROTOCOL_STREAM = 2  # keeps the protocol's draws independent of the weights and the folds


class Unit(NamedTuple):
    """`activation` is canonical, so names that are one function share a unit."""

    dataset: str
    activation: Activation
    repeat: int


# The scores, (widths, folds), or the reason why there are none.
Outcome = np.ndarray | str


def run_unit(
    unit: Unit, data: Dataset, team: _core.Team, checkpoint: Callable[[], None]
) -> Outcome:
    """Score a unit. The outcome depends on no other unit, nor on the team's size.

    Only an overflow or a factorisation that gives up counts as the activation's failure. Any other
    error, such as one from a user's scorer, is raised.
    """
    splits, scores = data.repeats[unit.repeat], []
    one_by_one = data.design.scale_per_fold and data.design.scale in LEARNT_SCALES
    for part in (p for split in splits for p in (split.one_by_one() if one_by_one else [split])):
        checkpoint()
        places, rows = part.held_out(len(data.X))
        try:
            outputs = _held_out_outputs(unit, data, part, team, places)
        except (HiddenOverflowError, np.linalg.LinAlgError) as error:
            return str(error)
        outputs = data.design.protocol.outputs(outputs, unit.activation)
        tested = Tested(rows, part.test_sizes)
        scores.append(data.metric.scores(outputs, tested, data.X, checkpoint=checkpoint))
    finite = all(np.isfinite(each).all() for each in scores)
    return np.hstack(scores) if finite else f"{data.metric.name} is not finite."


def _held_out_outputs(
    unit: Unit, data: Dataset, split: Split, team: _core.Team, places: np.ndarray
) -> np.ndarray:
    """(widths, places, M), with tied classes levelled as in a fitted model."""
    X, features = feature_map(unit, data, split, team)
    # No name holds H, so it is freed as soon as the outputs are there.
    outputs = held_out_outputs(
        features.matrix(X, team, np.arange(len(X))[split.rows], order="F"),
        data.targets.matrix()[split.rows],
        features.prefixes(data.design.sizes),
        split.fold_ids.astype(np.int64),
        data.design.alpha,
        team,
        overwrite_h=True,
    ).take(places, axis=1)
    if not np.isfinite(outputs).all():
        raise HiddenOverflowError(
            "The outputs overflow. Scale the features, or lower weight_scale."
        )
    if data.targets.classes is not None:
        _core.level_ties(outputs.reshape(-1, outputs.shape[2]).T)
    return outputs


def feature_map(
    unit: Unit, data: Dataset, split: Split, team: _core.Team
) -> tuple[np.ndarray, FeatureMap]:
    """The unit's widest feature map for a split, and the X that it takes."""
    design, X = data.design, data.X
    seed = design.repeat_seed(unit.repeat)
    # Folds that share H must share a scaling. A split with its own H learns from its training rows.
    seen = X if split.is_partition else X[split.rows][split.fold_ids == ALWAYS_TRAINS]
    recipe = Recipe(int(design.sizes[-1]), unit.activation, design.weight_scale, seed)
    features = recipe.draw(Scaler.fit(seen, design.scale, team))
    if design.protocol.name == TEXTBOOK.name:
        return X, features
    layer, rng = features.layer, np.random.default_rng([seed, _PROTOCOL_STREAM])
    parts = design.protocol.layer(features.scaler.transform(X), layer.weights, layer.biases, rng)
    X, weights, biases = map(np.ascontiguousarray, parts)
    return X, FeatureMap(
        Scaler.fixed(X.shape[1]), (replace(layer, weights=weights, biases=biases),)
    )
