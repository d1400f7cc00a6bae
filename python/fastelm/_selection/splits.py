"""The one splitter, which says what rows train and what rows are held out.

Counted folds are drawn here, from PCG64's raw stream, which NumPy promises not to change: a stored
study must meet the same folds after an upgrade, and scikit-learn's splitters make no such promise.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm._backend.types import Folding, Matrix, Splitter
from fastelm._backend.validation import check_count
from fastelm._model.copies import Related
from fastelm._model.targets import Targets, encode_labels

Pair = tuple[NDArray[np.int64], NDArray[np.int64]]  # training rows and test rows
_GivenPair = tuple[ArrayLike, ArrayLike]
CheckedFolding = int | Splitter | list[_GivenPair]

ALWAYS_TRAINS = -1
_FOLD_STREAM = 1  # keeps the folds independent of the weights, which come from the same seed


@dataclass(frozen=True, eq=False)
class Split:
    """The folds that share one hidden matrix: K that partition the rows, or a single test set.

    `rows` indexes the dataset. `fold_ids` has, for each of those rows, the fold that holds it out,
    from 0, or ALWAYS_TRAINS.
    """

    rows: np.ndarray | slice
    fold_ids: np.ndarray

    @property
    def is_partition(self) -> bool:
        return bool(self.fold_ids.min() != ALWAYS_TRAINS)

    @property
    def test_sizes(self) -> np.ndarray:
        return np.bincount(self.fold_ids[self.fold_ids != ALWAYS_TRAINS])

    def alone(self, fold: int) -> Split:
        """One fold as a split of its own."""
        return Split(self.rows, np.where(self.fold_ids == fold, 0, ALWAYS_TRAINS))

    def held_out(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The test rows, fold after fold: their places in this split, and in the dataset."""
        order = np.argsort(self.fold_ids, kind="stable")
        places = order[np.count_nonzero(self.fold_ids == ALWAYS_TRAINS) :]
        return places, np.arange(n_rows)[self.rows][places]

    def pairs(self, n_rows: int) -> Iterator[Pair]:
        """The training rows and the test rows of each fold, by their places in the dataset."""
        rows = np.arange(n_rows, dtype=np.int64)[self.rows]
        for fold in range(self.fold_ids.max() + 1):
            yield rows[self.fold_ids != fold], rows[self.fold_ids == fold]

    def separates(self, codes: np.ndarray) -> bool:
        """Whether some fold trains on one row and tests another of equal code; `codes` is (N,)."""
        fold_of_code = np.empty(codes.max() + 1, self.fold_ids.dtype)
        fold_of_code[codes[self.rows]] = self.fold_ids
        return bool((fold_of_code[codes[self.rows]] != self.fold_ids).any())


def check_cv(cv: Folding) -> CheckedFolding:
    """A number of folds, a scikit-learn splitter, or a list of (train, test) pairs."""
    if not isinstance(cv, str):
        if isinstance(cv, Splitter):
            return cv
        if isinstance(cv, Iterable):
            return list(cv)  # every repeat and dataset reads it
    if not isinstance(cv, Integral):
        raise ValueError(
            "cv must be a number of folds, a scikit-learn splitter or a list of (train, test) "
            f"pairs, not {cv!r}."
        )
    return check_count(cv, "cv", minimum=2)


def group_codes(groups: ArrayLike | None, n_rows: int) -> np.ndarray | None:
    """A code from 0 for each row's group."""
    codes = None if groups is None else encode_labels(groups, "groups")[0]
    if codes is not None and len(codes) != n_rows:
        raise ValueError(f"X has {n_rows} rows but groups has {len(codes)}.")
    return codes


def make_splits(
    cv: CheckedFolding,
    X: Matrix,
    targets: Targets,
    groups: ArrayLike | None,
    seeds: Iterable[int],
    *,
    related: Related | None = None,
    weights: np.ndarray | None = None,
    shuffle: bool = True,
) -> list[list[Split]]:
    """For each seed, the splits that a checked `cv` stands for. No group is ever parted.

    A number of folds is stratified for classes, keeps `related` rows together, and is drawn as if
    the rows of weight zero were not there. Without `shuffle` it follows the order of the rows, as
    in scikit-learn's estimators. A splitter gets what it asks for.
    """
    codes, n_rows = group_codes(groups, X.shape[0]), X.shape[0]
    if isinstance(cv, int) and codes is None:
        leaders = _first_rows(np.arange(n_rows) if related is None else related.leaders)
        present = np.ones(n_rows, bool) if weights is None else weights > 0
        strata = _strata(targets)
        return [
            [_counted_folds(cv, strata, leaders, present, seed if shuffle else None)]
            for seed in seeds
        ]
    if isinstance(cv, int) and codes is not None and related is not None:
        codes = _joined(codes, related.leaders, cv)
    if isinstance(cv, int) and shuffle:
        return [[draw_folds(cv, _strata(targets), codes, seed)] for seed in seeds]
    y = targets.as_given()
    if targets.classes is not None and (shuffle or y.dtype == object):
        y = targets.values  # a splitter cannot tell what objects stand for
    if isinstance(cv, int):
        cv, groups = _in_order(cv, targets.classes is not None, grouped=True), codes
    groups = None if groups is None else np.asarray(groups).ravel()
    repeats = list(_splitter_folds(cv, X, y, groups, seeds))
    if codes is not None and any(each.separates(codes) for splits in repeats for each in splits):
        raise ValueError(
            "cv ignores groups: it puts rows of one group on both sides of a split. Give a number "
            "of folds, or a splitter for groups such as GroupKFold."
        )
    return repeats


def _first_rows(labels: np.ndarray) -> np.ndarray:
    """For each row, the first with its label. The labels are from 0 to N - 1."""
    firsts = np.full(len(labels), len(labels))
    np.minimum.at(firsts, labels, np.arange(len(labels)))
    return firsts[labels]


def _joined(groups: np.ndarray, leaders: np.ndarray, n_folds: int) -> np.ndarray:
    """The codes of the caller's groups once copies have joined some, if enough are then left."""
    least = np.full(len(groups), len(groups))
    np.minimum.at(least, leaders, groups)
    joined = np.arange(groups.max() + 1)
    np.minimum.at(joined, groups, least[leaders])
    names, codes = np.unique(joined, return_inverse=True)
    return codes[groups] if len(names) >= n_folds else groups


def _counted_folds(
    n_folds: int, strata: np.ndarray, leaders: np.ndarray, present: np.ndarray, seed: int | None
) -> Split:
    """Divide the `leaders`, by lot or else in order, and let each one's copies follow it.

    Where copies leave fewer leaders than folds, each is a fold of its own.
    """
    rows = np.arange(len(leaders))
    heads = np.flatnonzero(present & (leaders == rows))
    if n_folds > (n_present := np.count_nonzero(present)):
        kind = "rows" if present.all() else "rows that have weight"
        raise ValueError(f"Cannot make {n_folds} folds of {n_present} {kind}: lower cv.")
    if len(heads) < 2:  # all the rows are copies of one
        leaders, heads = rows, np.flatnonzero(present)
    n_folds, fold_ids = min(n_folds, len(heads)), np.empty(len(rows), np.int32)
    fold_ids[:] = rows % n_folds
    if seed is None:
        stratified = strata.any() and np.bincount(strata[heads]).max() >= n_folds
        splitter = _in_order(n_folds, bool(stratified), grouped=False)
        [[drawn]] = _splitter_folds(splitter, heads, strata[heads], None, [0])
    else:
        # Groups within a factor of two in size are shared out evenly, as each class is.
        octaves = np.frexp(np.bincount(leaders)[heads])[1]
        by_class_and_size = strata[heads] * (octaves.max() + 1) + octaves
        drawn = draw_folds(n_folds, by_class_and_size, None, seed)
    fold_ids[heads] = drawn.fold_ids
    return Split(slice(None), fold_ids[leaders])


def _strata(targets: Targets) -> np.ndarray:
    return np.zeros(len(targets.values), np.intp) if targets.classes is None else targets.values


def _in_order(n_folds: int, stratified: bool, grouped: bool) -> Splitter:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

    if grouped:
        return (StratifiedGroupKFold if stratified else GroupKFold)(n_folds)
    return (StratifiedKFold if stratified else KFold)(n_folds)


def draw_folds(n_folds: int, strata: np.ndarray, groups: np.ndarray | None, seed: int) -> Split:
    """Shuffled folds that share out each stratum evenly and keep each group whole.

    `strata` and `groups` are codes from 0, (N,).
    """
    n_items, items = (len(strata), "rows") if groups is None else (groups.max() + 1, "groups")
    if n_folds > n_items:
        raise ValueError(f"Cannot make {n_folds} folds of {n_items} {items}: lower cv.")
    lots = np.random.PCG64([seed, _FOLD_STREAM]).random_raw(n_items)
    if groups is not None:
        return Split(slice(None), _deal_groups(n_folds, strata, groups, lots)[groups])
    return Split(slice(None), dealt(n_folds, strata, lots))


def dealt(n_folds: int, *keys: np.ndarray) -> np.ndarray:
    """A fold for each row, dealt out in the order of `keys`, which shares out the first evenly."""
    fold_ids = np.empty(len(keys[0]), np.int32)
    fold_ids[np.lexsort(keys[::-1])] = np.arange(len(fold_ids)) % n_folds
    return fold_ids


def _deal_groups(
    n_folds: int, strata: np.ndarray, groups: np.ndarray, lots: np.ndarray
) -> np.ndarray:
    """Give each group to the fold that has least of its strata, and on a tie the fewest rows.

    Large groups go first, so that small ones can even out the folds. Sizes within a factor of two
    go by lot, so that repeats differ.
    """
    counts = np.zeros((len(lots), strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    rarity = counts.sum(axis=0) ** -2
    load = np.zeros((n_folds, counts.shape[1]))
    fold_of_group = np.empty(len(lots), np.int32)
    for group in np.lexsort((lots, -np.frexp(counts.sum(axis=1))[1])):
        crowding = (load * (counts[group] * rarity)).sum(axis=1)
        fold_of_group[group] = fold = np.lexsort((load.sum(axis=1), crowding))[0]
        load[fold] += counts[group]
    return fold_of_group


def _splitter_folds(
    cv: Splitter | list[_GivenPair],
    X: Matrix,
    y: np.ndarray,
    groups: np.ndarray | None,
    seeds: Iterable[int],
) -> Iterator[list[Split]]:
    """For each seed, the splits of a scikit-learn splitter or a list of (train, test) pairs."""
    if isinstance(cv, list):
        splits = _share_hidden_matrices(cv, X.shape[0])
        yield from (splits for _ in seeds)
        return
    splitter: Any = copy.deepcopy(cv)  # only some have a seed
    unseeded = getattr(splitter, "random_state", 0) is None
    for seed in seeds:
        if unseeded:
            splitter.random_state = seed % 2**32
        with warnings.catch_warnings():
            # Parted groups are refused here, and a sweep says more of small classes.
            warnings.filterwarnings("ignore", "The groups parameter is ignored|The least populated")
            splits = _share_hidden_matrices(splitter.split(X, y, groups), X.shape[0])
        yield splits


def _share_hidden_matrices(pairs: Iterable[_GivenPair], n_rows: int) -> list[Split]:
    """Merge each run of pairs that partitions the rows; leave the other pairs on their own."""
    splits: list[Split] = []
    fold_ids, n_folds = np.full(n_rows, ALWAYS_TRAINS, np.int32), 0

    def end_run() -> None:
        nonlocal n_folds
        run = Split(slice(None), fold_ids.copy())
        splits.extend([run] if run.is_partition else map(run.alone, range(n_folds)))
        fold_ids[:], n_folds = ALWAYS_TRAINS, 0

    for pair in pairs:
        train, test = _check_pair(pair, n_rows)
        rows = np.concatenate([train, test])
        uses_each_row_once = (np.bincount(rows, minlength=n_rows) == 1).all()
        if not uses_each_row_once or (fold_ids[test] != ALWAYS_TRAINS).any():
            end_run()
        if uses_each_row_once:
            fold_ids[test] = n_folds
            n_folds += 1
        else:
            sides = np.array([ALWAYS_TRAINS, 0], np.int32)
            splits.append(Split(rows, np.repeat(sides, [len(train), len(test)])))
    end_run()
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    return splits


def _check_pair(pair: _GivenPair, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        train, test = (np.arange(n_rows)[np.asarray(side)] for side in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv must give (train, test) pairs of non-empty indices into the {n_rows} rows: {error}"
        ) from error
    if not (train.ndim == test.ndim == 1 and train.size and test.size):
        raise ValueError("cv must give (train, test) pairs with at least one row on each side.")
    return train, test
