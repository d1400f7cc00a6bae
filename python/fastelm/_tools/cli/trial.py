"""The rows that score `fastelm fit`'s model: some of its own file's, or those of --test."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from fastelm._model.copies import related_rows
from fastelm._model.targets import Targets, encode_targets
from fastelm._model.wild import wild_targets
from fastelm._runtime.team import team
from fastelm._selection import held_out
from fastelm._selection.splits import Pair
from fastelm._tables import Table
from fastelm._tables.messages import count, listing, quote
from fastelm._tools.cli.data import open_table, read_examples
from fastelm._tools.cli.fit_options import HoldOutOptions
from fastelm._tools.cli.options import ColumnOptions
from fastelm._tools.cli.terminal import say
from fastelm._tools.cli.times import named_times, ordering_dates
from fastelm._tools.files import Examples, ReadOptions
from fastelm._tools.files.scored_rows import read_scored_rows

_LEAST_TEST_ROWS, _LEAST_TRAINING_ROWS = 2, 4
_FOLDS_IN_TIME, _LEAST_FOLD_ROWS = 3, 10


@dataclass(frozen=True)
class Trial:
    """Rows to train on, and a table of others to score on, with the targets of each.

    Both number the classes alike. Those that only a test file has come last, in `test_targets`.
    """

    split: Literal["random", "latest", "file"]
    train: Examples
    train_targets: Targets
    test: Table
    test_targets: Targets
    test_weights: np.ndarray | None

    @property
    def time(self) -> str | None:
        """The column by which the test rows are the latest."""
        return self.train.times.name if self.train.times and self.split == "latest" else None


def training_examples(
    data: str,
    reading: ReadOptions,
    columns: ColumnOptions,
    scoring: str | None,
    hold_out: HoldOutOptions,
) -> tuple[Examples, Targets]:
    """The rows of DATA with their times, without those whose target is wild."""
    examples = read_examples(data, reading, columns, [scoring], hold_out.time)
    targets = encode_targets(examples.y, examples.task)
    if targets.classes is None and not (tame := _tame(examples.table, targets.values)).all():
        examples, targets = examples.take(tame), targets.take(tame)
    if hold_out.time:
        examples.times = named_times(examples.table, hold_out.time)
    elif not hold_out.no_time:
        examples.times = ordering_dates(examples.table)
    return examples, targets


def trial_of(
    hold_out: HoldOutOptions, examples: Examples, targets: Targets, reading: ReadOptions, seed: int
) -> Trial | None:
    """None if no score is wanted, or the rows are too few for one."""
    if hold_out.test is not None:
        return _file_trial(examples, targets, hold_out.test, reading)
    if hold_out.share:
        return _held_out_trial(examples, targets, hold_out.share, seed, reading.threads)
    return None


def _held_out_trial(
    examples: Examples, targets: Targets, share: float, seed: int, n_threads: int | None
) -> Trial | None:
    """Hold out the latest rows if they have times, else random ones. None for too few rows."""
    weights, groups, times = examples.weights, examples.groups, examples.times
    leaders = _leaders(examples, targets, n_threads)
    n_rows = len(leaders)
    if groups is None and (n_copies := np.count_nonzero(leaders != np.arange(n_rows))):
        say(f"Keeping {n_copies} repeated or nearly repeated rows on the side of their originals")
    if times is not None:
        train, test = held_out.latest_rows(share, times.values, leaders, seed)
    elif groups is not None:
        train, test = held_out.share_of_groups(share, leaders, seed)
    else:
        train, test = held_out.share_of_each_class(share, targets, leaders, seed)

    lone_class = targets.classes is not None and len(np.unique(targets.values[train])) < 2
    if len(test) < _LEAST_TEST_ROWS or len(train) < _LEAST_TRAINING_ROWS or lone_class:
        lack = "one class fills the training rows" if lone_class else "there are too few rows"
        hint = "; --no-time would hold out random rows in place of the latest" if times else ""
        warnings.warn(f"there is no held-out score, as {lack}{hint}", stacklevel=2)
        return None
    which = f"the latest {len(test)} by {quote(times.name)}" if times else f"the other {len(test)}"
    say(f"Fitting on {len(train)} rows, to score on {which}")
    if n_unused := n_rows - len(train) - len(test):
        say(
            f"  not using {count(n_unused, 'row')} that lack a time or would put a group or a "
            "row's copies on both sides"
        )
    trial = Trial(
        "latest" if times else "random",
        examples.take(train),
        targets.take(train),
        examples.table[test],
        targets.take(test),
        None if weights is None else weights[test],
    )
    _warn_of_absent_classes(trial)
    return trial


def _file_trial(examples: Examples, targets: Targets, data: str, reading: ReadOptions) -> Trial:
    """Train on every row, and score on those of `data`, which are read as `predict` reads them."""
    table = open_table(data, reading, examples.encoding)
    table, test_targets = read_scored_rows(table, examples, targets.classes)
    examples.encoding.apply(table)  # so that its faults are told before the fit
    say(f"{table.source}: {count(len(table), 'row')} to score on ({table.format})")
    for note in table.notes:
        say(f"  {note}")
    if targets.classes is None:
        tame = _tame(table, np.vstack([test_targets.values, targets.values]))
        table, test_targets = table[tame], test_targets.take(tame)
    trial = Trial("file", examples, targets, table, test_targets, table.weights)
    _warn_of_shared_rows(trial, reading.threads)
    _warn_of_absent_classes(trial)
    return trial


def folds_in_time(
    examples: Examples, targets: Targets, n_folds: int | None, seed: int, n_threads: int | None
) -> list[Pair]:
    """Folds for tuning that each score later rows than they train on. Few rows allow none.

    Held out among its neighbours in time, a row rewards the settings that memorise the date.
    """
    if examples.times is None:
        return []
    leaders = _leaders(examples, targets, n_threads)
    folds = held_out.steps_back(n_folds or _FOLDS_IN_TIME, examples.times.values, leaders, seed)

    def will_do(rows: np.ndarray) -> bool:
        if targets.classes is not None and not np.isin(targets.values, targets.values[rows]).all():
            return False  # a metric such as AUC needs every class
        return len(rows) >= _LEAST_FOLD_ROWS

    return [fold for fold in folds if all(map(will_do, fold))]


def _leaders(examples: Examples, targets: Targets, n_threads: int | None) -> np.ndarray:
    with team(n_threads) as t:
        X, weights, encoding = examples.X, examples.weights, examples.encoding
        return related_rows(X, t, weights, encoding, examples.groups, targets).leaders


def _tame(table: Table, values: np.ndarray) -> np.ndarray:
    """Which rows have no wild target. Theirs come first in `values`, before any to compare with."""
    wild = wild_targets(Targets(values), np.ones(len(values)))[: len(table)]
    if cells := np.argwhere(wild).tolist():
        named = listing(cells, 3, lambda at: f"{values[*at]:.15g} in {table.place(at[0])}")
        table.warn(
            f"the target has {named}, wildly far from its other values; such a row is neither "
            "fitted nor scored. If the value is real, fit its logarithm"
        )
    return np.count_nonzero(wild, axis=1) == 0


def _warn_of_shared_rows(trial: Trial, n_threads: int | None) -> None:
    encoding, n_trained = trial.train.encoding, len(trial.train.y)
    parts = [trial.train.X, encoding.apply(replace(trial.test, quiet=True))]
    values = np.concatenate([trial.train_targets.values, trial.test_targets.values])
    targets = Targets(values, trial.test_targets.classes)
    if any(map(sparse.issparse, parts)):
        both = sparse.vstack([sparse.csr_matrix(part) for part in parts], "csr")
    else:
        both = np.vstack(parts)
    with team(n_threads) as t:
        leaders = related_rows(both, t, None, encoding, None, targets).leaders
    if n_shared := np.count_nonzero(np.isin(leaders[n_trained:], leaders[:n_trained])):
        trial.test.warn(
            f"the training file has copies of {n_shared} of its rows, which flatter the score"
        )


def _warn_of_absent_classes(trial: Trial) -> None:
    if (classes := trial.test_targets.classes) is None:
        return
    trained, tested = trial.train_targets.values, trial.test_targets.values
    if len(unseen := tested[~np.isin(tested, trained)]):
        warnings.warn(
            f"no training row is of the class {listing(classes[np.unique(unseen)].tolist())}, so "
            f"{count(len(unseen), 'row')} count as mistakes, and AUC and log loss leave them out",
            stacklevel=2,
        )
    if len(untested := np.setdiff1d(trained, tested)):
        say(f"  no row to score on is of the class {listing(classes[untested].tolist())}")
