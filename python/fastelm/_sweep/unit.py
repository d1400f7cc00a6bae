"""One unit of work: every width and fold of one activation, on one repeat of one dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import draw_layer, hidden_matrix, resolve_weight_scale
from fastelm._arrays.linalg import held_out_outputs
from fastelm._model.scaling import Scaler
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.folds import ALWAYS_TRAINS, Split

if TYPE_CHECKING:
    from fastelm._core import Team

_PROTOCOL_STREAM = 2  # keeps the protocol's draws independent of the weights and the folds


class Unit(NamedTuple):
    """`activation` is canonical, so names that are one function share a unit."""

    dataset: str
    activation: Activation
    repeat: int


# The scores, (widths, folds), or the reason why there are none.
Outcome = np.ndarray | str


def run_unit(unit: Unit, data: Dataset, team: Team, checkpoint: Callable[[], None]) -> Outcome:
    """Score a unit. The outcome depends on no other unit, nor on the team's size."""
    splits = data.repeats[unit.repeat]
    one_by_one = data.design.scale_per_fold and data.design.scale in ("standard", "minmax")
    parts = (part for split in splits for part in (split.one_by_one() if one_by_one else [split]))
    try:
        scores = np.hstack([_score_split(unit, data, part, team, checkpoint) for part in parts])
    except (ValueError, np.linalg.LinAlgError) as error:
        # The data and the metric were checked beforehand, so the activation is the cause.
        return str(error)
    return scores if np.isfinite(scores).all() else f"{data.metric.name} is not finite."


def _score_split(
    unit: Unit, data: Dataset, split: Split, team: Team, checkpoint: Callable[[], None]
) -> np.ndarray:
    checkpoint()
    design = data.design
    places, rows = split.held_out(len(data.X))
    # No name holds H, so it is freed before the scoring starts.
    outputs = held_out_outputs(
        _hidden_matrix(unit, data, split, team),
        data.targets.matrix()[split.rows],
        design.sizes,
        split.fold_ids.astype(np.int64),
        design.alpha,
        team,
        overwrite_h=True,
    )[:, places]
    if not np.isfinite(outputs).all():
        raise ValueError("The outputs overflow. Scale the features, or lower weight_scale.")
    outputs = design.protocol.outputs(outputs, unit.activation)
    return data.metric.scores(outputs, data.X, rows, split.test_sizes, checkpoint)


def _hidden_matrix(unit: Unit, data: Dataset, split: Split, team: Team) -> np.ndarray:
    design, X = data.design, data.X
    seed = design.repeat_seed(unit.repeat)
    W, b, slopes = draw_layer(X.shape[1], int(design.sizes[-1]), seed)
    W = W * resolve_weight_scale(design.weight_scale, X.shape[1])

    # Folds that share H must share a scaling. A split with its own H learns from its training rows.
    seen = X if split.is_partition else X[split.rows][split.fold_ids == ALWAYS_TRAINS]
    X = Scaler.fit(seen, design.scale, team).transform(X)
    X, W, b = design.protocol.layer(X, W, b, np.random.default_rng([seed, _PROTOCOL_STREAM]))
    return hidden_matrix(X[split.rows], W, b, unit.activation, slopes, team, order="F")
