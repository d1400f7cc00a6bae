"""Held-out scores for a grid of candidates. The core shares the work within each hidden layer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import HiddenOverflowError
from fastelm._model.features import Recipe
from fastelm._model.fitted import Link
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler
from fastelm._model.settings import require_fit_memory
from fastelm._runtime.tasks import run_tasks
from fastelm._runtime.team import team
from fastelm._selection.formulas import SMOOTHED_ACCURACY, Tested
from fastelm._selection.jackknife import jackknife
from fastelm._selection.metrics import Metric
from fastelm._selection.ranking import ranked
from fastelm._selection.splits import Pair

Layer = tuple[Activation, float]  # with the weight scale
Penalty = tuple[float | None, float]  # alpha (None for "auto") and the dropout rate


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


class _Pass(NamedTuple):
    """One pass over the training rows of a split, which serves all widths and these penalties."""

    split: int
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
        n_bytes = self._pass_bytes(widths, len(penalties), allows_dual=not any(groups))
        passes = [
            _Pass(split, layer, tuple(widths), rate, tuple(groups[rate]))
            for split, layer, rate in product(range(len(self._scalers)), layers, groups)
        ]
        results: dict[_Pass, list[Scores]] = {}
        run_tasks(dict.fromkeys(passes, n_bytes), self._run, results.update, self.n_threads)
        self.records |= {Candidate(*each): Scores() for each in product(layers, widths, penalties)}
        for done in dict.fromkeys(passes):
            for candidate, scores in zip(done.candidates(), results[done], strict=True):
                self.records[candidate].extend(scores)

    def evaluate_models(
        self,
        score: Callable[[Candidate, Pair], tuple[float, float]],
        layers: Sequence[Layer],
        widths: Sequence[int],
        penalties: Sequence[Penalty],
    ) -> None:
        """The same, by a function that fits a model of its own and returns its score and alpha."""
        for each in product(layers, widths, penalties):
            candidate = Candidate(*each)
            try:
                scores, alphas = zip(*(score(candidate, s) for s in self.splits or []), strict=True)
                self.records[candidate] = Scores(list(scores), [0.0], list(alphas))
            except HiddenOverflowError as error:
                self.records[candidate] = Scores(failure=str(error))

    def _pass_bytes(self, widths: Sequence[int], n_penalties: int, allows_dual: bool) -> float:
        n_outputs = self.rows.targets.n_outputs
        n_rows, n_features = self.rows.X.shape
        shape = _core.FitShape(n_rows, n_features, max(widths), n_outputs, allows_dual)
        n_tested = max((len(test) for _, test in self.splits or []), default=0)
        n_bytes = _core.trial_bytes(shape, len(widths) * n_penalties, n_tested)
        require_fit_memory(n_bytes, max(widths), n_outputs)
        return n_bytes

    def _training_rows(self, split: int) -> tuple[Rows, NDArray[np.float64]]:
        """All rows, with no weight on those that the split leaves out; and their class factors."""
        rows = self.rows
        if self.splits:
            rows = rows.weighted(np.bincount(self.splits[split][0], None, len(rows.weights)))
        factors = rows.class_factors(self.class_weight)
        return rows.weighted(factors), factors

    @cached_property
    def _scalers(self) -> list[Scaler]:
        """That of each split."""
        training = (self._training_rows(k)[0] for k in range(len(self.splits or [None])))
        with team(self.n_threads) as t:
            return [rows.scaler(self.scale, t) for rows in training]

    def _run(self, job: _Pass, t: _core.Team, checkpoint: Callable[[], None]) -> list[Scores]:
        rows, factors = self._training_rows(job.split)
        test = self.splits[job.split][1] if self.splits else np.empty(0, np.int64)
        features = self.recipe(job.widths[-1], *job.layer, self.seed).draw(self._scalers[job.split])
        classifies = rows.targets.classes is not None
        try:
            found = _core.try_layer(
                t,
                rows.core(features, job.sampled_dropout, self.seed),
                test,
                features.prefixes(np.array(job.widths, np.int64)),
                [_core.Penalty(alpha, rate - job.sampled_dropout) for alpha, rate in job.penalties],
                _core.Task(classifies, self.fit_intercept, self.metric.may_need_probabilities),
            )
        except HiddenOverflowError as error:
            return [Scores(failure=str(error)) for _ in job.candidates()]
        # Class weights shape the model, and leave the score to `scoring`.
        if self.splits:
            tested = Tested(test, np.array([len(test)]), self.rows.weights[test])
        else:
            weights = found.weights / factors[found.rows]
            tested = Tested(found.rows, np.array([len(weights)]), weights)
        trials = (found[k] for k in range(len(job.candidates())))
        return [self._score(trial, tested, checkpoint) for trial in trials]

    def _score(self, trial: _core.Trial, tested: Tested, checkpoint: Callable[[], None]) -> Scores:
        checkpoint()
        outputs, links, targets = trial.outputs, [Link.of(trial.link)], self.rows.targets
        if targets.classes is None:
            smooth = Metric.of("r2", targets)
        else:
            smooth = Metric("smoothed accuracy", targets, SMOOTHED_ACCURACY)
            _core.level_ties(outputs.T)
        if self.splits:
            scores = self.metric.scores(outputs[None], tested, calibrations=links)[0]
        else:
            scores = jackknife(self.metric, outputs, tested, links[0])
        return Scores(scores.tolist(), [smooth.scores(outputs[None], tested).item()], [trial.alpha])
