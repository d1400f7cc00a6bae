"""What a sweep's folds depend on in X: which rows belong together, and which folds share H."""

from typing import Any

import numpy as np

from fastelm import _core
from fastelm._model.blocks import Blocks
from fastelm._model.copies import Related
from fastelm._model.rows import Rows
from fastelm._model.scaling import LEARNT_SCALES
from fastelm._selection.sharing import Columns, folds_apart
from fastelm._selection.splits import Split
from fastelm._sweep.design import Design


def related_in(rows: Rows, groups: np.ndarray | None, team: _core.Team) -> Related:
    if isinstance(rows.X, Blocks):
        from fastelm._sweep.dask_inputs import related_where_they_lie  # loads Dask

        return related_where_they_lie(rows, groups)
    return rows.related(team, groups)


def with_own_matrices(
    rows: Rows, source: Any, repeats: list[list[Split]], design: Design, team: _core.Team
) -> list[list[np.ndarray]]:
    """For each split of each repeat, whether each of its folds gets a hidden matrix of its own."""
    learns = design.scale in LEARNT_SCALES or design.class_weight == "balanced"
    all_apart, columns = design.scale_per_fold and learns, None
    if not (all_apart or design.as_in_papers):
        columns = _columns(rows, source, team)

    def apart(split: Split) -> np.ndarray:
        if columns is None or not split.is_partition:
            return np.full(len(split.test_sizes), all_apart or not split.is_partition)
        classifies = rows.targets.classes is not None
        return folds_apart(columns, split.fold_ids, rows.weights, design.scale, classifies)

    return [list(map(apart, splits)) for splits in repeats]


def _columns(rows: Rows, source: Any, team: _core.Team) -> Columns:
    if isinstance(rows.X, Blocks):
        from fastelm._sweep.dask_inputs import columns_where_they_lie  # loads Dask

        return columns_where_they_lie(rows, source)
    columns = Columns.of(rows, team)
    return (
        columns if source is None else columns._replace(wild_rows=rows.encoding.wild_rows(source))
    )
