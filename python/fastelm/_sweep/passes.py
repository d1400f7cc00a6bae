"""What the streamed sweep does with one block of rows. It may happen on another machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastelm import _core
from fastelm._backend.layer import HiddenOverflowError
from fastelm._backend.validation import user_matrix
from fastelm._model.blocks import Caller
from fastelm._model.features import FeatureMap
from fastelm._model.targets import Targets
from fastelm._selection.formulas import Formula, Tested

OUTPUT_ELEMENTS = 2**21  # of the outputs that are scored at once
_LEAST_SCORED_ROWS, _MOST_SCORED_ROWS = 2**9, 2**13


class Part(NamedTuple):
    """What goes with a block of X that begins at row `first`.

    A split uses its `rows` of the block, with these `fold_ids`, at these `places` in the split.
    """

    first: int
    targets: Targets
    fit_weights: np.ndarray
    score_weights: np.ndarray | None
    rows: np.ndarray
    fold_ids: np.ndarray
    places: np.ndarray

    def weights_in(self, folds: Sequence[int]) -> np.ndarray:
        """Each row's weight in these folds. A split may use a row several times."""
        used = self.rows[np.isin(self.fold_ids, folds)]
        return self.fit_weights * np.bincount(used, minlength=len(self.fit_weights))


class Frame(NamedTuple):
    """What the sums of all folds have in common, as in streamed/sums.hpp."""

    form: str
    intercept: bool
    origin: np.ndarray
    whitener: np.ndarray | None = None

    def core(self) -> tuple[_core.SumsForm, bool, np.ndarray, np.ndarray | None]:
        return _core.SumsForm.__members__[self.form], self.intercept, self.origin, self.whitener


class Models(NamedTuple):
    """One fold's models for one penalty, at every width, as in streamed/models.hpp."""

    weights: np.ndarray
    intercepts: np.ndarray
    allowed: np.ndarray


class Held(NamedTuple):
    """What is kept of some held-out rows of a fold, for models ordered by penalty and then width.

    `sizes`, (models, 2), has the largest output and the largest simulated error. `outputs` has
    pairs of places in the split and outputs, (models, rows, M), if some metric needs them.
    """

    sizes: Any
    tallies: list[Any]
    outputs: list[tuple[np.ndarray, np.ndarray]]

    def joined(self, other: Held) -> Held:
        tallies = [a + b for a, b in zip(self.tallies, other.tallies, strict=True)]
        return Held(np.maximum(self.sizes, other.sizes), tallies, self.outputs + other.outputs)


@dataclass(frozen=True, eq=False)
class Passes:
    """`widths` count columns of H. `formulas` are additive, and see outputs after `finish`."""

    features: FeatureMap
    widths: np.ndarray
    formulas: list[Formula]
    keeps_outputs: bool
    finish: Callable[[np.ndarray], np.ndarray]

    def pilot(
        self,
        caller: Caller,
        X: Any,
        part: Part,
        *,
        folds: Sequence[int],
        intercept: bool,
        alphas: Sequence[float],
        total_weight: float,
    ) -> tuple[np.ndarray, list[bool]]:
        """The mean of some evenly spaced rows, and the penalties for which they look benign."""
        weights = part.weights_in(folds)
        rows = np.flatnonzero(weights)
        step = max(len(rows) // _core.pilot_rows(self.features.n_neurons), 1)
        weights[np.delete(rows, np.s_[::step])] = 0
        examples = self._examples(X, part, weights)
        return _core.run_pilot(caller.team, examples, intercept, alphas, total_weight)

    def add_to_sketch(
        self,
        origin: np.ndarray,
        folds: Sequence[int],
        team: _core.Team,
        X: Any,
        part: Part,
        sketch: np.ndarray,
    ) -> None:
        examples = self._examples(X, part, part.weights_in(folds))
        _core.add_to_sketch(team, examples, origin, part.first, sketch)

    def add_to_sums(
        self, frame: Frame, fold: int, team: _core.Team, X: Any, part: Part, sums: np.ndarray
    ) -> None:
        examples = self._examples(X, part, part.weights_in([fold]))
        _core.add_to_sums(team, examples, *frame.core(), sums)

    def hold_out(
        self, caller: Caller, X: Any, part: Part, *, models: dict[int, list[Models]]
    ) -> dict[int, Held]:
        """Predict and tally the block's rows of each fold in `models`."""
        matrix, features, held = user_matrix(X), self.features.core(), {}
        n_rows = np.count_nonzero(np.isin(part.fold_ids, list(models)))
        for fold, each in models.items():
            chosen, n_models = np.flatnonzero(part.fold_ids == fold), len(each) * len(self.widths)
            arrays = [(model.weights, model.intercepts) for model in each]
            step = OUTPUT_ELEMENTS // (n_models * part.targets.n_outputs)
            step = min(max(step, _LEAST_SCORED_ROWS), _MOST_SCORED_ROWS)
            held[fold] = Held(0.0, [0.0] * len(self.formulas), [])
            for start in range(0, len(chosen), step):
                caller.checkpoint()
                some = chosen[start : start + step]
                values, sizes = _core.model_outputs(
                    caller.team, matrix, features, part.rows[some], self.widths, arrays
                )
                outputs = values.T.reshape(n_models, len(some), -1)
                held[fold] = held[fold].joined(self._tallied(outputs, sizes.T, part, some))
                caller.advance(len(some) / n_rows)
        return held

    def _tallied(self, outputs: np.ndarray, sizes: np.ndarray, part: Part, some: Any) -> Held:
        if part.targets.classes is None:
            with np.errstate(over="ignore"):
                outputs *= part.targets.unit
        if not np.isfinite(outputs).all():
            raise HiddenOverflowError(
                "The outputs overflow. Scale the features, or lower weight_scale."
            )
        if part.targets.classes is not None:
            _core.level_ties(outputs.reshape(-1, outputs.shape[2]).T)
        outputs, rows = self.finish(outputs), part.rows[some]
        weights = None if part.score_weights is None else part.score_weights[rows]
        tested = Tested(rows, np.array([len(rows)]), weights)
        tallies = [formula.tally(outputs, part.targets, tested) for formula in self.formulas]
        return Held(sizes, tallies, [(part.places[some], outputs)] if self.keeps_outputs else [])

    def _examples(self, X: Any, part: Part, weights: np.ndarray) -> _core.TrainingRows:
        """Numeric targets are brought near 1, so that their squares cannot overflow or vanish."""
        targets = part.targets
        values = targets.values / targets.unit if targets.classes is None else targets.values
        return _core.TrainingRows(
            user_matrix(X),
            self.features.core(),
            values.T,
            targets.n_outputs,
            weights,
            _core.Masking(0, 0, 0),
        )
