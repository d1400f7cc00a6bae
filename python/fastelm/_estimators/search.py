"""Held-out scores for a grid of candidates. The core shares the work within each hidden layer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import HiddenOverflowError, draw_layer
from fastelm._arrays.validation import core_features
from fastelm._estimators.base import core_network, core_rows
from fastelm._estimators.data import Rows, class_factors
from fastelm._estimators.scoring import HeldOut, Metric, r2, smoothed_accuracy
from fastelm._estimators.settings import fit_bytes, require_fit_memory
from fastelm._estimators.splits import Split
from fastelm._model.scaling import Scaler
from fastelm._runtime.resources import available_memory, resolve_threads
from fastelm._runtime.team import team

Layer = tuple[Activation, float]  # with the weight scale
Penalty = tuple[float | None, float]  # alpha (None for "auto") and the dropout rate

_JACKKNIFE_GROUPS = 10


class Candidate(NamedTuple):
    layer: Layer
    n_hidden: int
    penalty: Penalty


@dataclass
class Record:
    """What the splits have told of one candidate."""

    scores: list[float] = field(default_factory=list)
    smooth_scores: list[float] = field(default_factory=list)  # they break ties
    alphas: list[float] = field(default_factory=list)
    failure: str = ""

    @property
    def mean(self) -> float:
        return np.nan if self.failure else float(np.mean(self.scores))

    @property
    def std(self) -> float:
        return np.nan if self.failure else float(np.std(self.scores))

    @property
    def merit(self) -> tuple[float, float]:
        """The order of preference. Scores that differ only by rounding are tied."""
        if np.isnan(self.mean):
            return -np.inf, -np.inf
        return float(f"{self.mean:.12g}"), float(np.mean(self.smooth_scores))


@dataclass
class Search:
    """Scores candidates on fixed rows and splits. Without splits, it leaves out a row at a time."""

    rows: Rows
    classes: NDArray[Any] | None
    splits: list[Split] | None
    metric: Metric
    calibrates: bool
    class_weight: Any
    fit_intercept: bool
    sampled: bool
    scale: str | None
    seed: int
    n_threads: int | None
    records: dict[Candidate, Record] = field(default_factory=dict)

    def ranked(self) -> list[Candidate]:
        """The best first."""
        return sorted(self.records, key=lambda each: self.records[each].merit, reverse=True)

    def evaluate(
        self, layers: Sequence[Layer], widths: Sequence[int], penalties: Sequence[Penalty]
    ) -> None:
        """Add a record for each combination."""
        grid = [Candidate(*each) for each in product(layers, widths, penalties)]
        at_once = self._layers_at_once(max(widths), penalties, len(widths))
        self.records |= {candidate: Record() for candidate in grid}
        W, b, slopes = draw_layer(self.rows.X.shape[1], max(widths), self.seed)
        x, sizes = core_features(self.rows.X), np.array(widths, np.int64)
        task = self.classes is not None, self.fit_intercept, self.calibrates
        # A sampled mask changes the rows, and so takes a pass of its own. Expected dropout is a
        # penalty, and shares one.
        passes = defaultdict(list)
        for alpha, rate in penalties:
            passes[rate if self.sampled else 0.0].append((alpha, rate))

        for training, factors, test in self._training_rows():
            with team(self.n_threads) as t:
                scaler = Scaler.fit(training.X, self.scale, t, training.weights)
            for first, (mask_rate, group) in product(
                range(0, len(layers), at_once), passes.items()
            ):
                wave = layers[first : first + at_once]
                networks = [core_network((W * s, b, slopes), f, scaler) for f, s in wave]
                rows = core_rows(training, self._n_outputs, mask_rate, self.seed)
                costs = [(alpha, rate - mask_rate) for alpha, rate in group]
                with team(self.n_threads) as t:
                    results = _core.try_layers(t, x, networks, rows, test, sizes, costs, task)
                for layer, result in zip(wave, results, strict=True):
                    tried = [Candidate(layer, *each) for each in product(widths, group)]
                    self._record([self.records[each] for each in tried], result, factors, test)

    def evaluate_models(
        self,
        score: Callable[[Candidate, Split], tuple[float, float]],
        layers: Sequence[Layer],
        widths: Sequence[int],
        penalties: Sequence[Penalty],
    ) -> None:
        """The same, by a function that fits a model of its own and returns its score and alpha."""
        for each in product(layers, widths, penalties):
            candidate = Candidate(*each)
            try:
                scores, alphas = zip(*(score(candidate, s) for s in self.splits or []), strict=True)
                self.records[candidate] = Record(list(scores), [0.0], list(alphas))
            except HiddenOverflowError as error:
                self.records[candidate] = Record(failure=str(error))

    @property
    def _n_outputs(self) -> int:
        return self.rows.targets.shape[1] if self.classes is None else len(self.classes)

    def _layers_at_once(self, n_hidden: int, penalties: Sequence[Penalty], n_widths: int) -> int:
        dual = not (self.sampled and any(rate for _, rate in penalties))
        n_rows = max((len(test) for _, test in self.splits or []), default=5000)
        outputs = 16.0 * n_widths * len(penalties) * self._n_outputs * (n_rows + n_hidden)
        n_bytes = fit_bytes(self.rows.X.shape, n_hidden, self._n_outputs, dual) + outputs
        require_fit_memory(n_bytes, n_hidden, self._n_outputs)
        threads = resolve_threads(self.n_threads)
        return 1 if threads == 1 else int(np.clip(available_memory() / 2 / n_bytes, 1, 8 * threads))

    def _training_rows(self) -> Iterator[tuple[Rows, NDArray[np.float64], NDArray[np.int64]]]:
        """For each split: all rows, with no weight on those left out; class factors; test rows."""
        n_rows = len(self.rows.weights)
        for train, test in self.splits or [(np.arange(n_rows), np.empty(0, np.int64))]:
            rows = self.rows._replace(weights=self.rows.weights * np.bincount(train, None, n_rows))
            factors = np.ones(n_rows)
            if self.classes is not None:
                factors = class_factors(self.class_weight, self.classes, rows)[rows.targets]
            yield rows._replace(weights=rows.weights * factors), factors, test

    def _record(
        self, records: list[Record], result: Any, factors: NDArray[Any], test: NDArray[np.int64]
    ) -> None:
        if isinstance(result, str):
            for record in records:
                record.failure = result
            return
        left_out, merged_weights, trials = result
        rows = test if self.splits else left_out
        # Class weights shape the model, and leave the score to `scoring`.
        weights = self.rows.weights[test] if self.splits else merged_weights / factors[left_out]
        smooth = r2 if self.classes is None else smoothed_accuracy
        for record, (alpha, link, outputs) in zip(records, trials, strict=True):
            held = HeldOut(outputs, self.rows.targets[rows], weights, link)
            record.scores += [self.metric(held)] if self.splits else _jackknife(self.metric, held)
            record.smooth_scores.append(smooth(held))
            record.alphas.append(alpha)


def _jackknife(metric: Metric, held: HeldOut) -> list[float]:
    """Stand-ins for the scores of folds: their mean is the pooled score, their spread its error.

    They are the pseudo-values of a grouped jackknife, so every call of the metric sees most of the
    rows, and a metric that needs each class finds it.
    """
    pooled, n_rows = metric(held), len(held.weights)
    if n_rows < 2 * _JACKKNIFE_GROUPS or not np.isfinite(pooled):
        return [pooled]
    # Dealing the rows out in the order of their targets stratifies the groups.
    groups = np.empty(n_rows, int)
    order = np.argsort(held.targets.reshape(n_rows, -1)[:, 0], kind="stable")
    groups[order] = np.arange(n_rows) % _JACKKNIFE_GROUPS
    kept = (groups != group for group in range(_JACKKNIFE_GROUPS))
    if held.targets.ndim == 1:  # the only row of a class is in every group
        alone = np.bincount(held.targets)[held.targets] == 1
        kept = (rows | alone for rows in kept)
    partial = np.array([metric(held.take(rows)) for rows in kept])
    return list(pooled + (_JACKKNIFE_GROUPS - 1) * (partial.mean() - partial))
