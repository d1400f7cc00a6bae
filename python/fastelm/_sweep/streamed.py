"""The sweep for many rows, which never holds H.

A first pass adds up each fold's sums. One factor of the other folds' sums then gives a fold's
models at every width, and a second pass scores them. The sums take the cheapest of three forms
that keeps the contract: the second pass measures the effect of rounding, and a fold and penalty
for which that is too large are done again in the next form. docs/large-data.md has the outline.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.linalg import report_trace
from fastelm._model.blocks import Blocks, Caller, Sum
from fastelm._model.features import FeatureMap
from fastelm._model.targets import Targets
from fastelm._selection.formulas import Tested
from fastelm._selection.metrics import Metric
from fastelm._selection.splits import ALWAYS_TRAINS, Split
from fastelm._sweep.passes import OUTPUT_ELEMENTS, Frame, Held, Models, Part, Passes

# With fewer rows than this, or per neuron, the routes that hold H are as quick and H is small.
LEAST_ROWS, LEAST_ROWS_PER_NEURON = 16_000, 3
# Models with this many rows per neuron are the exception. They stream several times faster.
_NARROW_ROWS, _NARROW_ROWS_PER_NEURON = 6000, 8
_MODEL_BYTES = 100e6  # of output weights that wait for one second pass
_REASONS = {
    "gram": "H is well conditioned",
    "whitened": "H is ill-conditioned, and a sketch of it mends that",
    "triangle": "no Gram matrix is accurate enough",
}


def suits(n_rows: int, width: int, n_folds: int) -> bool:
    """Whether to stream. Each fold costs a factor and half an L x L matrix, which must pay."""
    least = min(LEAST_ROWS, max(_NARROW_ROWS, width * _NARROW_ROWS_PER_NEURON))
    return n_rows >= max(least, width * max(LEAST_ROWS_PER_NEURON, n_folds / 2), 50 * n_folds)


def peak_bytes(
    split: Split, width: int, n_models: int, n_outputs: int, metrics: Sequence[Metric]
) -> int:
    """About the most memory that `split_scores` holds. `n_models` counts widths times penalties."""
    order, sizes = width + n_outputs + 1, split.test_sizes
    sums = ((len(sizes) + 1) / 2 + 3) * order**2 + 2 * 2048 * order
    models = 2 * width * n_models * (n_outputs + 2) + 4 * OUTPUT_ELEMENTS
    kept = 0 if all(map(_is_additive, metrics)) else 3 * n_models * sizes.max() * n_outputs
    return int(8 * (sums + models + kept + 4 * len(split.fold_ids)) + _MODEL_BYTES)


class Job(NamedTuple):
    """The fits of one split and feature map. The weights, (N,), are for the dataset's rows.

    `finish` maps outputs, (models, rows, M), to those that are scored. Scorers are shown `X`.
    """

    blocks: Blocks
    features: FeatureMap
    widths: np.ndarray
    alphas: Sequence[float]
    fit_intercept: bool
    targets: Targets
    fit_weights: np.ndarray
    score_weights: np.ndarray | None
    split: Split
    metrics: Sequence[Metric]
    finish: Callable[[np.ndarray], np.ndarray]
    X: Any


def split_scores(job: Job, caller: Caller) -> np.ndarray:
    """The scores, (metrics, penalties, widths, folds). They do not depend on the team's size."""
    return _Route(job, caller).run()


@dataclass
class _Step:
    route: str
    verdict: str
    reason: str
    widths: list[int]
    seconds: float
    fold: int = -1
    alpha: float = math.nan


# Models that wait for a second pass, by fold and then by the place of their penalty.
_Batch = dict[int, dict[int, Models]]


class _Route:
    def __init__(self, job: Job, caller: Caller) -> None:
        self.job, self.caller = job, caller
        formulas = [m.formula for m in job.metrics if m.formula is not None and _is_additive(m)]
        keeps_outputs = len(formulas) < len(job.metrics)
        self.passes = Passes(job.features, job.widths, formulas, keeps_outputs, job.finish)

        split, n_folds = job.split, len(job.split.test_sizes)
        # The folds whose rows train some model. A lone test set trains none.
        self.groups = list(range(n_folds)) if split.is_partition else [ALWAYS_TRAINS]
        self.n_training_rows = len(split.fold_ids) - split.test_sizes
        self.total_weight = float(job.fit_weights[split.rows].sum())

        self.scores = np.empty((len(job.metrics), len(job.alphas), len(job.widths), n_folds))
        self.pending = set(product(range(n_folds), range(len(job.alphas))))
        self.steps: list[_Step] = []
        self.clock = time.perf_counter()

    def run(self) -> np.ndarray:
        origin, promising = self._pilot()
        # A whitened pass serves every penalty, so plain sums come first only if they may too.
        forms = ["gram", "whitened"] if all(promising) else ["whitened", "gram"]
        left = 1.0
        for form in [*forms, "triangle"]:
            if any(form != "gram" or promising[alpha] for _, alpha in self.pending):
                frame = Frame(form, self.job.fit_intercept, origin)
                self._attempt(frame, self.caller.for_share(0.95 * left))
                left *= 0.05
        report_trace(f"streamed sweep of {len(self.job.split.fold_ids)} rows", self.steps)
        return self.scores

    def _pilot(self) -> tuple[np.ndarray, list[bool]]:
        """The origin of the sums, and the penalties for which a plain Gram matrix may do."""
        job = self.job
        blocks = enumerate(job.blocks.bounds)
        first = next(k for k, block in blocks if self._part(block).weights_in(self.groups).any())
        work = partial(
            self.passes.pilot,
            folds=self.groups,
            intercept=job.fit_intercept,
            alphas=list(job.alphas),
            total_weight=self.total_weight,
        )
        [(mean, promising)] = job.blocks.results(
            work, self._part, self.caller.for_share(0), [first]
        )
        verdict = "well conditioned" if all(promising) else "ill-conditioned"
        self._record("pilot", "prepared", f"a few rows of H look {verdict}")
        return mean if job.fit_intercept else np.zeros_like(mean), promising

    def _attempt(self, frame: Frame, caller: Caller) -> None:
        """Score all that is pending and that this form of the sums is accurate enough for."""
        job, route, wanted, identity = self.job, f"streamed_{frame.form}", len(self.pending), None
        if frame.form == "whitened":
            if (whitening := self._whitening(frame.origin, caller.for_share(0.1))) is None:
                return self._record(route, "refused", "the squares of H are out of range")
            frame, identity = frame._replace(whitener=whitening[0]), whitening[1]
            caller = caller.for_share(0.9)

        # The flops of the sums and of the factors, over L^2, share out the progress.
        summing, factoring = len(job.split.fold_ids), wanted * job.features.n_neurons / 3
        share = 0.9 * summing / (summing + factoring)
        sums = self._sums(frame, caller.for_share(share))
        self._record(route, "prepared", "summed each fold's rows")

        batch, each = _Batch(), caller.for_share((1 - share) / wanted / 2)
        for fold, parts in self._training_sums(frame.form, sums):
            for alpha in sorted(alpha for k, alpha in self.pending if k == fold):
                solved = _core.solve_sums(
                    caller.team,
                    parts,
                    *frame.core(),
                    identity,
                    job.widths,
                    job.alphas[alpha],
                    self.n_training_rows[fold],
                )
                each.advance(1)
                if solved is not None:
                    batch.setdefault(fold, {})[alpha] = Models(*solved)
                if (
                    sum(m.weights.nbytes for own in batch.values() for m in own.values())
                    > _MODEL_BYTES
                ):
                    self._score(batch, each)
            if self.passes.keeps_outputs:
                self._score(batch, each)
        self._score(batch, each)

        if len(self.pending) < wanted:
            self._record(route, "solved", _REASONS[frame.form])
        for fold, alpha in sorted(self.pending):
            self._record(route, "refused", "rounding would pass the contract's bound")
            self.steps[-1].fold, self.steps[-1].alpha = fold, job.alphas[alpha]

    def _whitening(
        self, origin: np.ndarray, caller: Caller
    ) -> tuple[np.ndarray, np.ndarray] | None:
        width = self.job.features.n_neurons
        add = partial(self.passes.add_to_sketch, origin, self.groups)
        sketches = [Sum((width, _core.sketch_rows(width)), add, _add)]
        [sketch] = self.job.blocks.totals(sketches, self._part, caller)
        # The cutoff also follows the means of H, which a sketch about the origin does not show.
        n_rows, means = self.n_training_rows.max(), math.hypot(*origin[:width, 0])
        cutoff = float(n_rows * np.finfo(float).eps) * means * math.sqrt(self.total_weight)
        alpha = max(min(self.job.alphas[alpha] for _, alpha in self.pending), cutoff * cutoff)
        whitening = _core.whitener(caller.team, sketch, n_rows, alpha)
        self._record("sketch", "prepared", "found the whitener")
        return whitening

    def _sums(self, frame: Frame, caller: Caller) -> dict[int, np.ndarray]:
        order = len(frame.origin) + 1
        shape, merge = (order * (order + 1) // 2,), _merge if frame.form == "triangle" else _add
        sums = [Sum(shape, partial(self.passes.add_to_sums, frame, k), merge) for k in self.groups]
        return dict(zip(self.groups, self.job.blocks.totals(sums, self._part, caller), strict=True))

    def _training_sums(
        self, form: str, sums: dict[int, np.ndarray]
    ) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Each pending fold with the sums of its training rows: Gram matrices, or one triangle."""
        folds = sorted({fold for fold, _ in self.pending})
        if form != "triangle":
            for fold in folds:
                yield fold, [each for k, each in sums.items() if k != fold]
            return

        # Halving the folds that are left out takes K log K merges in place of K^2.
        def descend(some: list[int], others: list[np.ndarray]) -> Iterator[Any]:
            if len(others) > 1:
                merged = others[0].copy()
                _core.merge_triangles(self.caller.team, merged, others[1:])
                others = [merged]
            if len(some) == 1:
                yield some[0], others
                return
            halves = some[: len(some) // 2], some[len(some) // 2 :]
            for left_out, training in (halves, halves[::-1]):
                yield from descend(left_out, others + [sums[k] for k in training])

        yield from descend(folds, [each for k, each in sums.items() if k not in folds])

    def _score(self, batch: _Batch, each: Caller) -> None:
        """Empty the batch in one pass, and keep the scores of the models that prove accurate."""
        if not batch:
            return
        models = {fold: list(by_alpha.values()) for fold, by_alpha in batch.items()}
        results = self.job.blocks.results(
            partial(self.passes.hold_out, models=models),
            self._part,
            each.for_share(sum(map(len, models.values()))),
        )
        held = reduce(lambda a, b: {fold: a[fold].joined(b[fold]) for fold in a}, results)
        for fold, by_alpha in batch.items():
            scores = self._finish(fold, held.pop(fold), len(by_alpha))
            for (alpha, model), (own, (largest, error)) in zip(
                by_alpha.items(), scores, strict=True
            ):
                if (error <= model.allowed[:, 0] * largest).all():
                    self.scores[:, alpha, :, fold] = own
                    self.pending.remove((fold, alpha))
        batch.clear()

    def _finish(self, fold: int, held: Held, n_alphas: int) -> Iterator[tuple[Any, Any]]:
        """For each penalty, a fold's scores, (metrics, widths), and its `sizes`, (2, widths)."""
        job, tallies, scores = self.job, iter(held.tallies), []
        places = np.flatnonzero(job.split.fold_ids == fold)
        rows = places if isinstance(job.split.rows, slice) else job.split.rows[places]
        weights = None if job.score_weights is None else job.score_weights[rows]
        tested = Tested(rows, np.array([len(rows)]), weights)
        outputs = np.empty((len(held.sizes), len(rows) * bool(held.outputs), job.targets.n_outputs))
        while held.outputs:
            some, values = held.outputs.pop()
            outputs[:, places.searchsorted(some)] = values
        for metric in job.metrics:
            if metric.formula is not None and _is_additive(metric):
                scores.append(metric.formula.finish(next(tallies), job.targets, tested))
            else:
                scores.append(metric.scores(outputs, tested, job.X, None, self.caller.checkpoint))
        by_alpha = np.reshape(scores, (len(scores), n_alphas, -1)).swapaxes(0, 1)
        return zip(by_alpha, held.sizes.reshape(n_alphas, -1, 2).swapaxes(1, 2), strict=True)

    def _part(self, block: slice) -> Part:
        job, split = self.job, self.job.split
        if isinstance(split.rows, slice):
            rows = places = np.arange(block.start, block.stop)
        else:
            places = np.flatnonzero((split.rows >= block.start) & (split.rows < block.stop))
            rows = split.rows[places]
        targets = Targets(job.targets.values[block], job.targets.classes)
        if targets.classes is None:
            vars(targets)["unit"] = job.targets.unit  # all blocks must count in the same unit
        weights = None if job.score_weights is None else job.score_weights[block]
        local = rows - block.start, split.fold_ids[places], places
        return Part(block.start, targets, job.fit_weights[block], weights, *local)

    def _record(self, route: str, verdict: str, reason: str) -> None:
        since, self.clock = self.clock, time.perf_counter()
        widths = self.job.widths.tolist()
        self.steps.append(_Step(route, verdict, reason, widths, self.clock - since))


def _is_additive(metric: Metric) -> bool:
    return metric.formula is not None and metric.formula.additive


def _add(team: _core.Team, sums: np.ndarray, other: np.ndarray) -> None:
    with np.errstate(over="ignore", invalid="ignore"):  # such sums are refused when they are solved
        sums += other


def _merge(team: _core.Team, triangle: np.ndarray, other: np.ndarray) -> None:
    _core.merge_triangles(team, triangle, [other])
