"""Splitting the rows into those that train a model and those that score it.

`leaders`, (N,), names for each row the one that stands for it and for the rows that belong with it.
No such group has rows on both sides.
"""

from collections.abc import Iterator

import numpy as np

from fastelm._model.targets import Targets
from fastelm._selection.splits import Pair

# Training gives up at most this share of the earlier rows for belonging with later ones, so that
# the model scored stays like one of all the rows.
_MOST_GIVEN_UP = 1 / 3


def share_of_each_class(share: float, targets: Targets, leaders: np.ndarray, seed: int) -> Pair:
    """Hold out a random share of the rows, and leave each class a training row."""
    random = np.random.default_rng(seed)
    strata = np.zeros(len(leaders), np.intp) if targets.classes is None else targets.values
    held, originals = np.zeros(len(strata), bool), np.unique(leaders)
    for stratum in np.unique(strata):
        rows = random.permutation(originals[strata[originals] == stratum])
        held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return np.flatnonzero(~held[leaders]), np.flatnonzero(held[leaders])


def share_of_groups(share: float, leaders: np.ndarray, seed: int) -> Pair:
    """Hold out a random share of the groups: at least one, and never all."""
    names = np.random.default_rng(seed).permutation(np.unique(leaders))
    held = np.isin(leaders, names[: min(max(1, round(share * len(names))), len(names) - 1)])
    return np.flatnonzero(~held), np.flatnonzero(held)


def latest_rows(share: float, times: np.ndarray, leaders: np.ndarray, seed: int) -> Pair:
    """Hold out the rows from some instant on, as near to `share` of them as ties allow.

    Some rows may be on neither side: those whose time is NaN, and the earlier rows of a group that
    is held out. Where groups last through the whole time, as shops do, that would leave nothing to
    train on. Then only some of the groups are held out, and the others' later rows go unused.
    """
    instants, sizes = np.unique(times[~np.isnan(times)], return_counts=True)
    shares_after = 1 - np.cumsum(sizes)[:-1] / sizes.sum()
    first_late = instants[1 + np.abs(shares_after - share).argmin()]
    early, late = times < first_late, times >= first_late

    groups = np.random.default_rng(seed).permutation(np.unique(leaders[late]))
    given_up = np.bincount(leaders[early], minlength=len(leaders))[groups]
    affordable = (np.cumsum(given_up) <= _MOST_GIVEN_UP * early.sum()) | (given_up == 0)
    if not affordable.any():
        affordable[given_up.argmin()] = True
    held = np.isin(leaders, groups[affordable])
    return np.flatnonzero(early & ~held), np.flatnonzero(late & held)


def steps_back(n_steps: int, times: np.ndarray, leaders: np.ndarray, seed: int) -> Iterator[Pair]:
    """Hold out the later half of the rows in `n_steps` parts, each from the rows before it."""
    for step in range(n_steps):
        if len(np.unique(times[~np.isnan(times)])) < 2:
            return
        train, test = latest_rows(1 / (2 * n_steps - step), times, leaders, seed)
        yield train, test
        times = np.where(times < times[test].min(), times, np.nan)
