"""One split of the rows, into those that train a model and those that score it."""

import numpy as np

from fastelm._model.targets import Targets
from fastelm._selection.splits import Pair


def hold_out(
    share: float, targets: Targets, groups: np.ndarray | None, copies: np.ndarray, seed: int
) -> Pair:
    """Hold out whole groups, or else a share of each class that leaves it a training row.

    `copies` names for each row the one that stands for it, and whose side it takes.
    """
    random = np.random.default_rng(seed)
    strata = np.zeros(len(copies), np.intp) if targets.classes is None else targets.values
    if groups is not None:
        names = random.permutation(np.unique(groups))
        held = np.isin(groups, names[: min(max(1, round(share * len(names))), len(names) - 1)])
    else:
        held, originals = np.zeros(len(strata), bool), np.unique(copies)
        for stratum in np.unique(strata):
            rows = random.permutation(originals[strata[originals] == stratum])
            held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
        held = held[copies]
    return np.flatnonzero(~held), np.flatnonzero(held)
