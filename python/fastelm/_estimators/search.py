"""Held-out scores for a grid of candidates. The core shares the work within each hidden layer."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.activation import Activation
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.linalg import report_trace
from fastelm._backend.types import ClassWeight, Floats
from fastelm._model.copies import Related
from fastelm._model.features import Recipe
from fastelm._model.fitted import Link
from fastelm._model.ranges import encoding_of_numbers
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.settings import require_fit_memory
from fastelm._runtime.resources import resolve_threads
from fastelm._runtime.tasks import run_tasks
from fastelm._runtime.team import team
from fastelm._selection.metrics import Metric, Tested, jackknife
from fastelm._selection.ranking import ranked
from fastelm._selection.sharing import Columns, folds_apart
from fastelm._selection.splits import Pair
from fastelm._tables import Encoding

Layer = tuple[Activation, float]  # with the weight scale
Penalty = tuple[float | None, float]  # alpha (None for "auto") and the dropout rate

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

    def core_penalties(self) -> list[_core.Penalty]:
        return [_core.Penalty(alpha, rate - self.sampled_dropout) for alpha, rate in self.penalties]


@dataclass
class Search:
    """Scores candidates on fixed rows and splits. Without splits, it leaves out a row at a time."""

    rows: Rows
    related: Related
    splits: list[Pair] | None
    metric: Metric
    class_weight: ClassWeight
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
        passes = [
            each
            for layer, rate in product(layers, groups)
            for each in self._by_split(_Pass(None, layer, tuple(widths), rate, tuple(groups[rate])))
        ]
        sizes = {each: self._bytes_of(each) for each in passes}
        results: dict[_Pass, list[Scores]] = {}
        run_tasks(sizes, self._run, results.update, self.n_threads)
        self.records |= {Candidate(*each): Scores() for each in product(layers, widths, penalties)}
        for done in sizes:
            for candidate, scores in zip(done.candidates(), results[done], strict=True):
                self.records[candidate].extend(scores)

    def evaluate_models(
        self,
        score: Callable[[Candidate, Pair], tuple[float, float | Floats]],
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

    @property
    def _task(self) -> _core.Task:
        classifies = self.rows.targets.classes is not None
        return _core.Task(classifies, self.fit_intercept, self.metric.may_need_probabilities)

    def _by_split(self, whole: _Pass) -> list[_Pass]:
        """A pass for each split, unless one over all the rows serves."""
        if not self.splits:
            return [whole]
        n_splits, n_outputs = len(self.splits), self.rows.targets.n_outputs
        models = whole.core_penalties(), whole.sampled_dropout, self._task
        if _core.shares_folds(n_splits, n_outputs, *models) and self._fold_ids is not None:
            return [whole]
        return [whole._replace(split=split) for split in range(n_splits)]

    def _bytes_of(self, job: _Pass) -> float:
        """Raises MemoryError if there are not as many."""
        n_rows, n_features = self.rows.X.shape
        widths = [self.recipe(n, *job.layer, self.seed).n_columns(n_features) for n in job.widths]
        shape = _core.FitShape(n_rows, n_features, widths[-1], self.rows.targets.n_outputs)
        shape = shape.under(job.core_penalties(), job.sampled_dropout)
        n_penalties = len(job.penalties)
        if self.splits and job.split is None:
            sizes, threads = [len(test) for _, test in self.splits], resolve_threads(self.n_threads)
            n_bytes = _core.try_folds_bytes(shape, widths, n_penalties, sizes, threads)
        else:
            n_tested = len(self._test_rows(job))
            n_bytes = _core.try_layer_bytes(shape, len(widths), n_penalties, n_tested)
        require_fit_memory(n_bytes, shape)
        return n_bytes

    def _test_rows(self, job: _Pass) -> NDArray[np.int64]:
        if self.splits and job.split is not None:
            return self.splits[job.split][1]
        return np.empty(0, np.int64)

    @cached_property
    def _fold_ids(self) -> NDArray[np.int64] | None:
        """Each row's fold, if the splits partition the rows and can share one scaling."""
        splits, weights, n_rows = self.splits or [], self.rows.weights, len(self.rows.weights)

        def hold_each_row_once(parts: Sequence[NDArray[np.int64]]) -> bool:
            return bool((np.bincount(np.concatenate(parts), None, n_rows) == 1).all())

        tests = [test for _, test in splits]
        if not (hold_each_row_once(tests) and all(map(hold_each_row_once, splits))):
            return None
        if not self.rows.class_factors(self.class_weight)[weights > 0].all():
            return None  # such rows are scored and never trained on
        fold_ids = np.empty(n_rows, np.int64)
        for fold, test in enumerate(tests):
            fold_ids[test] = fold
        with team(self.n_threads) as t:
            columns, classifies = Columns.of(self.rows, t), self.rows.targets.classes is not None
            apart = folds_apart(columns, fold_ids, weights, self.scale, classifies)
        return None if apart.any() else fold_ids

    def _training_rows(self, split: int | None) -> tuple[Rows, Floats]:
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
            trials, tested = self._trials(job, t)
        except HiddenOverflowError as error:
            return [Scores(failure=str(error)) for _ in job.candidates()]
        activation, weight_scale = job.layer
        split = "" if job.split is None else f", split {job.split}"
        title = f"search of {activation.name} at weight_scale={weight_scale:g}{split}"
        report_trace(title, trials.trace)
        return [self._score(trials[k], tested, checkpoint) for k in range(len(job.candidates()))]

    def _trials(self, job: _Pass, t: _core.Team) -> tuple[_core.Trials, Tested]:
        """Held-out outputs and their rows. Class weights shape the models, and not their scores."""
        rows, factors = self._training_rows(job.split)
        rows, scaler = self._as_trained(rows, job.split, t)
        features = self.recipe(job.widths[-1], *job.layer, self.seed).draw(scaler)
        examples = rows.core(features, rows.target_ends, job.sampled_dropout, self.seed)
        # With splits, the choice of a penalty and the link still rest on leave-one-out.
        examples.set_related(*self.related.for_leave_one_out(rows.targets, rows.weights))
        models = features.prefixes(np.array(job.widths, np.int64)), job.core_penalties(), self._task
        if self.splits and job.split is None:
            assert self._fold_ids is not None
            trials = _core.try_folds(t, examples, self._fold_ids, *models)
            sizes = np.bincount(self._fold_ids[trials.rows])
            return trials, Tested(trials.rows, sizes, self.rows.weights[trials.rows])
        test = self._test_rows(job)
        trials = _core.try_layer(t, examples, test, *models)
        if self.splits:
            return trials, Tested(test, np.array([len(test)]), self.rows.weights[test])
        weights = trials.weights / factors[trials.rows]
        return trials, Tested(trials.rows, np.array([len(weights)]), weights)

    def _score(self, trial: _core.Trial, tested: Tested, checkpoint: Callable[[], None]) -> Scores:
        checkpoint()
        outputs, links, targets = trial.outputs, [Link.of(trial.link)], self.rows.targets
        if targets.classes is not None:
            _core.level_ties(outputs.T)
        if self.splits:
            scores = self.metric.scores(outputs[None], tested, None, links, checkpoint)[0]
        else:
            scores = jackknife(self.metric, outputs, tested, links[0])
        smooth_scores = Metric.smooth(targets).scores(outputs[None], tested)[0]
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
