"""Checked training rows and their weights."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import ClassWeight, Floats
from fastelm._backend.validation import as_float_array, user_matrix
from fastelm._model.copies import Related, related_rows, seem_unrelated
from fastelm._model.features import FeatureMap
from fastelm._model.scaling import LEARNT_SCALES, Scaler
from fastelm._model.targets import Targets
from fastelm._tables import Encoding

# A larger matrix is spared a copy if its absent rows are finite. The encoding then bounds them.
_LARGE_BYTES = 1e8


class Rows(NamedTuple):
    """X (N, d), a float array or a CSR matrix; the targets; weights (N,); and what made X."""

    X: Any
    targets: Targets
    weights: Floats
    encoding: Encoding

    @property
    def indicators(self) -> NDArray[np.bool_] | None:
        """The columns of X that are not to be standardised, if there are any."""
        return None if self.encoding.plain else self.encoding.indicators

    def scaler(self, scale: str | None, team: _core.Team) -> Scaler:
        return Scaler.fit(self.X, scale, team, self.weights, self.indicators)

    def related(self, team: _core.Team, groups: NDArray[np.int64] | None = None) -> Related:
        """Which of the rows belong together, within any `groups` of the caller's."""
        return related_rows(self.X, team, self.weights, self.encoding, groups, self.targets)

    def related_if_many(self, team: _core.Team) -> Related:
        """The same, but a few copies among many rows may be missed. They cannot sway a fit."""
        if seem_unrelated(self.X, team, self.weights, self.encoding, self.targets):
            return Related(np.arange(len(self.weights)), np.zeros(len(self.weights), bool))
        return self.related(team)

    @property
    def target_ends(self) -> Floats:
        return self.targets.ends(self.weights)

    def core(
        self,
        features: FeatureMap,
        target_ends: Floats | None = None,
        dropout: float = 0.0,
        seed: int = 0,
        first_row: int = 0,
    ) -> _core.TrainingRows:
        """The rows under a feature map. The last arguments fix the masks of sampled dropout.

        With `target_ends` and a learnt scaling, the same rows are sampled in any units. Rows whose
        samples are to merge need the same ends. Under a fixed scaling they are not used, so that a
        stream's sample does not depend on which batch came first.
        """
        examples = _core.TrainingRows(
            user_matrix(self.X),
            features.core(),
            self.targets.values.T,
            self.targets.n_outputs,
            self.weights,
            _core.Masking(dropout, seed % 2**64, first_row),
        )
        if target_ends is not None and features.scaler.scale in LEARNT_SCALES:
            examples.set_grid(target_ends.T)
        return examples

    def class_factors(self, class_weight: ClassWeight) -> Floats:
        """The factor on each row's weight."""
        codes, classes = self.targets.values, self.targets.classes
        if class_weight is None or classes is None:
            return np.ones(len(codes))
        totals = np.bincount(codes, self.weights, len(classes))
        return class_factors(class_weight, classes, totals)[codes]

    def weighted(self, factors: NDArray[Any]) -> Rows:
        return self._replace(weights=self.weights * factors)


def class_factors(class_weight: ClassWeight, classes: NDArray[Any], totals: np.ndarray) -> Floats:
    """The factor for each class, whose rows weigh `totals`. "balanced" makes those equal."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        seen = totals > 0
        return np.divide(totals.sum(), seen.sum() * totals, out=seen * 1.0, where=seen)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}")
    factors = as_float_array([class_weight.get(c, 1) for c in classes], "class_weight", 1)
    if factors.min() < 0:
        raise ValueError("class_weight has negative values; a weight must be at least zero")
    return factors


def with_absent_rows_replaced(values: Any, weights: Floats) -> Any:
    """X or y with a present row in the place of each of weight zero, which may hold anything."""
    absent, is_array = weights == 0, isinstance(values, np.ndarray)
    if absent.all() or not absent.any() or n_rows_of(values) != len(weights):
        return values
    large = is_array and values.nbytes > _LARGE_BYTES and values.dtype.kind == "f"
    if large and np.isfinite(values[absent]).all() and not np.ma.is_masked(values):
        return values
    return rows_of(values, np.where(absent, absent.argmin(), np.arange(len(weights))))


def rows_of(values: Any, rows: NDArray[np.int64]) -> Any:
    """Some rows of a caller's X or y, in the same kind of container."""
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    if hasattr(values, "take") and not isinstance(values, np.ndarray):  # pandas and Arrow
        return values.take(rows)
    return (values.tocsr() if hasattr(values, "tocsr") else values)[rows]


def n_rows_of(values: Any) -> int | None:
    """None for what has no rows, and so will be refused."""
    if shape := getattr(values, "shape", None):
        return shape[0]
    return len(values) if isinstance(values, list | tuple) else None


def refuse_stray_class_weights(class_weight: ClassWeight, classes: NDArray[Any]) -> None:
    """A key that is no class, beside a class that has no key, is taken for a misspelling."""
    if isinstance(class_weight, dict):
        keys, labels = set(class_weight), set(classes)
        if keys - labels and labels - keys:
            raise ValueError(
                f"class_weight names {list(keys - labels)}, but the classes are {classes.tolist()}"
            )
