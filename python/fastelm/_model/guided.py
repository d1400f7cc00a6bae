"""Fitting the guided ELM in the core, and making a `Model` of what comes back."""

from __future__ import annotations

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import ClassWeight, Floats
from fastelm._backend.validation import require_some_weight, user_matrix
from fastelm._core import row_counts
from fastelm._model.explanations import Background
from fastelm._model.fitted import Model
from fastelm._model.guided_arrays import parts_of
from fastelm._model.intervals import ErrorModel
from fastelm._model.rows import Rows
from fastelm._model.targets import Meaning
from fastelm._runtime.resources import require_memory

_TO_SAVE_MEMORY = "use fewer rows, columns or classes, or a lower effort"


class Guided(NamedTuple):
    model: Model
    importances: Floats  # of each of the user's columns
    background: Background
    errors: ErrorModel  # of a single target


def fit_guided(
    rows: Rows,
    meaning: Meaning,
    class_weight: ClassWeight,
    groups: NDArray[np.int64] | None,
    times: Floats | None,
    effort: float,
    seed: int,
    team: _core.Team,
) -> Guided:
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
        codes=encoding.code_outputs,
        groups=related.leaders,
        groups_are_copies=groups is None,
        recurrences=row_counts(rows.weights) * related.by_chance,
        times=np.empty(0) if times is None else times,
        effort=effort,
        seed=seed % 2**64,
        reserve=partial(require_memory, what="this fit", advice=_TO_SAVE_MEMORY),
    )
    for outputs, reason in found["constants"]:
        is_whole = len(outputs) == targets.n_outputs
        which = "" if is_whole else f" for the columns {sorted(outputs)} of y"
        warnings.warn(f"the model is a constant{which}: {reason}", stacklevel=3)

    importances = np.bincount(encoding.sources, found["importance"], len(encoding.inputs))
    if not importances.any():
        importances += 1
    features, readout, response = parts_of(found["model"], n_columns)
    model = Model(features, readout, meaning, encoding, response)
    return Guided(
        model,
        importances / importances.sum(),
        Background.of(found["background"]),
        ErrorModel.of(found["errors"], model),
    )
