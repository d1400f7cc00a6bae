"""Held-out scores for a grid of candidates. The core shares the work within each hidden layer."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.activation import Activation
from fastelm._backend.layer import HiddenOverflowError
from fastelm._model.copies import Related
from fastelm._model.features import Recipe
from fastelm._model.fitted import Link
from fastelm._model.ranges import encoding_of_numbers
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.settings import require_fit_memory
from fastelm._runtime.tasks import run_tasks
from fastelm._runtime.team import team
from fastelm._selection.formulas import SMOOTHED_ACCURACY, Tested
from fastelm._selection.jackknife import jackknife
from fastelm._selection.metrics import Metric
from fastelm._selection.ranking import ranked
from fastelm._selection.sharing import Columns, folds_apart
from fastelm._selection.splits import Pair
from fastelm._tables import Encoding

Layer = tuple[Activation, float]  # with the weight scale
Penalty = tuple[float | None, float]  # alpha (None for "auto") and the dropout rate

# Up to this many folds, each is fitted from its own rows. More share one fit to all the rows.
_MOST_SEPARATE_FOLDS = 10
# Splits draw a warning if this share of the tested rows have a copy among the training rows.
_LEAKED_SHARE = 0.25


class Candidate(NamedTuple):
    layer: Layer
    n_hidden: int
    penalty: Penalty


@dataclass
class Scores:
    """What the splits have told of one candidate."""

    scores: list[float] = field(default_factory=list)
    smooth_scores: list[float] = field(default_factory=list)  # they break ties
    alphas: list[float] = field(default_factory=list)
    failure: str = ""

    def extend(self, other: "Scores") -> None:
        self.scores += other.scores
        self.smooth_scores += other.smooth_scores
        self.alphas += other.alphas
        self.failure = other.failure or self.failure

    @property
    def mean(self) -> float:
        return np.nan if self.failure else float(np.mean(self.scores))

    @property
    def std(self) -> float:
        return np.nan if self.failure else float(np.std(self.scores))

    @property
    def standard_error(self) -> float:
        return self.std / math.sqrt(max(len(self.scores) - 1, 1))


class _Pass(NamedTuple):
    """One pass over the training rows of a split, which serves all widths and these penalties.

    Without a split it is a pass over all the rows, which serves leave-one-out or all the folds.
    """

    split: int | None
    layer: Layer
    widths: tuple[int, ...]
    sampled_dropout: float
    penalties: tuple[Penalty, ...]

    def candidates(self) -> list[Candidate]:
        return [Candidate(self.layer, *each) for each in product(self.widths, self.penalties)]


@dataclass
class Search:
    """Scores candidates on fixed rows and splits. Without splits, it leaves out a row at a time."""

    rows: Rows
    related: Related
    splits: list[Pair] | None
    metric: Metric
    class_weight: Any
    fit_intercept: bool
    sampled: bool
    scale: str | None
    seed: int
    recipe: Callable[..., Recipe]  # from a width, an activation, a weight scale and the seed
    n_threads: int | None
    records: dict[Candidate, Scores] = field(default_factory=dict)
    _learnt: dict[int | None, tuple[Encoding | None, Scaler]] = field(
        default_factory=dict, init=False
    )

    def __post_init__(self) -> None:
        if self.splits and self.related.n_copies:
            _warn_of_leaks(self.splits, self.related.leaders)

    def ranked(self) -> list[Candidate]:
        """The best first."""
        means = [each.mean for each in self.records.values()]
        smooth = [np.mean(each.smooth_scores or 0) for each in self.records.values()]
        candidates = list(self.records)
        return [candidates[k] for k in ranked(means, np.where(np.isnan(means), 0, smooth))]

    def evaluate(
        self, layers: Sequence[Layer], widths: Sequence[int], penalties: Sequence[Penalty]
    ) -> None:
        """Add a record for each combination."""
        # A sampled mask changes the rows, and so takes a pass of its own. Expected dropout is a
        # penalty, and shares one.
        groups = defaultdict(list)
        for alpha, rate in penalties:
            groups[rate if self.sampled else 0.0].append((alpha, rate))
        n_bytes = self._pass_bytes(layers[0], widths, len(penalties), allows_dual=not any(groups))
        passes = [
            _Pass(split, layer, tuple(widths), rate, tuple(groups[rate]))
            for layer, rate in product(layers, groups)
            for split in self._splits_of_passes(rate)
        ]
        results: dict[_Pass, list[Scores]] = {}
        run_tasks(dict.fromkeys(passes, n_bytes), self._run, results.update, self.n_threads)
        self.records |= {Candidate(*each): Scores() for each in product(layers, widths, penalties)}
        for done in dict.fromkeys(passes):
            for candidate, scores in zip(done.candidates(), results[done], strict=True):
                self.records[candidate].extend(scores)

    def evaluate_models(
        self,
        score: Callable[[Candidate, Pair], tuple[float, Any]],
        layers: Sequence[Layer],
        widths: Sequence[int],
        penalties: Sequence[Penalty],
    ) -> None:
        """The same, by a function that fits a model of its own and returns its score and alpha."""
        for each in product(layers, widths, penalties):
            candidate = Candidate(*each)
            try:
                scores, alphas = zip(*(score(candidate, s) for s in self.splits or []), strict=True)
                self.records[candidate] = Scores(
                    list(scores), [0.0], [a for a in alphas if isinstance(a, float)]
                )
            except HiddenOverflowError as error:
                self.records[candidate] = Scores(failure=str(error))

    def _pass_bytes(
        self, layer: Layer, widths: Sequence[int], n_penalties: int, allows_dual: bool
    ) -> float:
        n_outputs = self.rows.targets.n_outputs
        n_rows, n_features = self.rows.X.shape
        width = self.recipe(max(widths), *layer, self.seed).n_columns(n_features)
        shape = _core.FitShape(n_rows, n_features, width, n_outputs, allows_dual)
        n_tested = max((len(test) for _, test in self.splits or []), default=0)
        n_bytes = _core.trial_bytes(
            shape, len(widths) * n_penalties, n_rows if self._shared_folds else n_tested
        )
        require_fit_memory(n_bytes, width, n_outputs)
        return n_bytes

    @cached_property
    def _shared_folds(self) -> Tested | None:
        """The folds, if they are many, partition the rows, and can share one scaling."""
        weights, n_rows = self.rows.weights, len(self.rows.weights)
        if not self.splits or len(self.splits) <= _MOST_SEPARATE_FOLDS:
            return None

        def hold_each_row_once(parts: Sequence[NDArray[Any]]) -> bool:
            return bool((np.bincount(np.concatenate(parts), None, n_rows) == 1).all())

        tests = [test for _, test in self.splits]
        if not (hold_each_row_once(tests) and all(map(hold_each_row_once, self.splits))):
            return None
        if not self.rows.class_factors(self.class_weight)[weights > 0].all():
            return None  # such rows are scored and never trained on
        fold_ids = np.empty(n_rows, np.int64)
        for fold, test in enumerate(tests):
            fold_ids[test] = fold
        with team(self.n_threads) as t:
            columns, classifies = Columns.of(self.rows, t), self.rows.targets.classes is not None
            if folds_apart(columns, fold_ids, weights, self.scale, classifies).any():
                return None
        tests = [test[weights[test] > 0] for test in tests]
        rows = np.concatenate(tests).astype(np.int64)
        return Tested(rows, np.array([len(test) for test in tests], np.int64), weights[rows])

    def _splits_of_passes(self, sampled_dropout: float) -> Sequence[int | None]:
        if not self.splits or (self._shared_folds and not sampled_dropout):
            return [None]
        return range(len(self.splits))

    def _training_rows(self, split: int | None) -> tuple[Rows, NDArray[np.float64]]:
        """All rows, with no weight on those that the split leaves out; and their class factors."""
        rows = self.rows
        if self.splits and split is not None:
            rows = rows.weighted(np.bincount(self.splits[split][0], None, len(rows.weights)))
        factors = rows.class_factors(self.class_weight)
        return rows.weighted(factors), factors

    def _as_trained(self, rows: Rows, split: int | None, t: _core.Team) -> tuple[Rows, Scaler]:
        """The rows within the bounds that a split's training rows set, and the scaling of those."""
        known = self._learnt.get(split)
        if known is not None:
            bounds = known[0]
        else:
            bounds = None if split is None else encoding_of_numbers(rows.X, rows.weights, None, t)
        rows = rows if bounds is None else rows._replace(X=bounds.bounded(rows.X))
        self._learnt[split] = known or (bounds, rows.scaler(self.scale, t))
        return rows, self._learnt[split][1]

    def _run(self, job: _Pass, t: _core.Team, checkpoint: Callable[[], None]) -> list[Scores]:
        try:
            found = self._trials(job, t)
        except HiddenOverflowError as error:
            return [Scores(failure=str(error)) for _ in job.candidates()]
        if found is not None:
            trials, tested = found
            return [
                self._score(trials[k], tested, checkpoint) for k in range(len(job.candidates()))
            ]
        records = [Scores() for _ in job.candidates()]
        for split in range(len(self.splits or [])):
            of_split = self._run(job._replace(split=split), t, checkpoint)
            for record, scores in zip(records, of_split, strict=True):
                record.extend(scores)
        return records

    def _trials(self, job: _Pass, t: _core.Team) -> tuple[_core.Trials, Tested] | None:
        """Held-out outputs and their rows. None if a penalty is too small for folds to share."""
        rows, factors = self._training_rows(job.split)
        rows, scaler = self._as_trained(rows, job.split, t)
        features = self.recipe(job.widths[-1], *job.layer, self.seed).draw(scaler)
        examples = rows.core(features, rows.target_ends, job.sampled_dropout, self.seed)
        # With splits, the choice of a penalty and the link still rest on leave-one-out.
        examples.set_related(*self.related.for_leave_one_out(rows.targets, rows.weights))
        classifies = rows.targets.classes is not None
        models = (
            features.prefixes(np.array(job.widths, np.int64)),
            [_core.Penalty(alpha, rate - job.sampled_dropout) for alpha, rate in job.penalties],
            _core.Task(classifies, self.fit_intercept, self.metric.may_need_probabilities),
        )
        # Class weights shape the model, and leave the score to `scoring`.
        if self.splits and job.split is not None:
            test = self.splits[job.split][1]
            tested = Tested(test, np.array([len(test)]), self.rows.weights[test])
            return _core.try_layer(t, examples, test, *models), tested
        if folds := self._shared_folds:
            shared = _core.try_folds(t, examples, folds.rows, folds.sizes, *models)
            return None if shared is None else (shared, folds)
        found = _core.try_layer(t, examples, np.empty(0, np.int64), *models)
        weights = found.weights / factors[found.rows]
        return found, Tested(found.rows, np.array([len(weights)]), weights)

    def _score(self, trial: _core.Trial, tested: Tested, checkpoint: Callable[[], None]) -> Scores:
        checkpoint()
        outputs, links, targets = trial.outputs, [Link.of(trial.link)], self.rows.targets
        if targets.classes is None:
            smooth = Metric.of("r2", targets)
        else:
            smooth = Metric("smoothed accuracy", targets, SMOOTHED_ACCURACY)
            _core.level_ties(outputs.T)
        if self.splits:
            scores = self.metric.scores(outputs[None], tested, None, links, checkpoint)[0]
        else:
            scores = jackknife(self.metric, outputs, tested, links[0])
        smooth_scores = smooth.scores(outputs[None], tested)[0]
        # Several targets that each chose a penalty will choose again in the final fit.
        alphas = trial.alphas if len(trial.alphas) == 1 else []
        return Scores(scores.tolist(), smooth_scores.tolist(), alphas)


def _warn_of_leaks(splits: list[Pair], representatives: NDArray[np.int64]) -> None:
    leaked = [np.isin(representatives[test], representatives[train]) for train, test in splits]
    if (share := np.concatenate(leaked).mean()) > _LEAKED_SHARE:
        warnings.warn(
            f"{share:.0%} of the tested rows have an equal or nearly equal row among the training "
            "rows, which flatters the scores; give cv as a number or None, which hold such rows "
            "out together",
            stacklevel=6,
        )
