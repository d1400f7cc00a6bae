"""The scores of a sweep, and the ways to read them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fastelm._arrays.activation import as_activation
from fastelm._selection.ranking import first_best

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastelm._estimators.elm import ELMClassifier, ELMRegressor


class Best(NamedTuple):
    """The activation and width with the highest mean score."""

    activation: str
    n_hidden: int
    score: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweepResult:
    """The held-out score of every activation, width, repeat and fold.

    Attributes
    ----------
    activations : tuple of str
        Labels such as "mish" or "elu(a=0.5)", in the order given.
    n_hidden : ndarray of shape (widths,)
        The widths, ascending.
    scores : ndarray of shape (activations, widths, repeats, folds)
        Greater is better. NaN throughout for an activation that failed.
    failures : dict
        The reason for each activation that failed.
    scoring, task : str
        The metric's name, and "classification" or "regression".
    n_rows, n_features : int
        The shape of X.
    n_train, n_test : float
        The mean numbers of rows that a fit trains on and is scored on.
    disjoint_folds : bool
        Whether no row is tested twice in a repeat.
    settings : dict
        The arguments as JSON-able values, with the seed that was used as "random_state".
    """

    activations: tuple[str, ...]
    n_hidden: np.ndarray
    scores: np.ndarray
    failures: dict[str, str] = field(default_factory=dict)
    scoring: str
    task: str
    n_rows: int
    n_features: int
    n_train: float
    n_test: float
    disjoint_folds: bool = True
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def best(self) -> Best:
        """The highest mean score; on a tie the narrowest model, then the first activation.

        As the largest of many noisy means, this score is biased upward.
        """
        means = self._per_setting().mean(axis=2).T
        if np.isnan(means).all():
            reasons = "; ".join(f"{label}: {reason}" for label, reason in self.failures.items())
            raise ValueError(f"Every activation failed. {reasons}")
        width, activation = np.unravel_index(first_best(means.ravel()), means.shape)
        score = float(means[width, activation])
        return Best(self.activations[activation], int(self.n_hidden[width]), score)

    def to_frame(self) -> pd.DataFrame:
        """A row for each fit: activation, n_hidden, repeat, fold, score."""
        repeats, folds = map(range, self.scores.shape[2:])
        return self._frame({"score": self.scores}, repeat=repeats, fold=folds)

    def summary(self) -> pd.DataFrame:
        """A row for each activation and width: activation, n_hidden, mean, std.

        `std` is the sample deviation over all folds of all repeats, not a standard error.
        """
        scores = self._per_setting()
        mean = scores.mean(axis=2)
        with np.errstate(over="ignore"):
            std = scores.std(axis=2, ddof=1) if scores.shape[2] > 1 else np.full_like(mean, np.nan)
        return self._frame({"mean": mean, "std": std})

    def best_estimator(self) -> ELMClassifier | ELMRegressor:
        """An unfitted estimator of the model that won, with the first repeat's hidden layer."""
        if self.settings["protocol"] != "textbook":
            raise ValueError(f"No estimator follows the {self.settings['protocol']} protocol.")
        from fastelm._estimators.elm import ELMClassifier, ELMRegressor

        best = self.best
        activation = as_activation(best.activation)
        estimator = ELMClassifier if self.task == "classification" else ELMRegressor
        return estimator(
            n_hidden=best.n_hidden,
            activation=activation.name if activation.name == best.activation else activation,
            alpha=self.settings["alpha"],
            fit_intercept=False,
            scale=self.settings["scale"],
            weight_scale=self.settings["weight_scale"],
            random_state=self.settings["random_state"],
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the mean score against the width, for each activation, and return the axes."""
        from fastelm._figures.plots import plot_sweep

        return plot_sweep(self, ax)

    def __repr__(self) -> str:
        counts = "{} activations x {} widths x {} repeats x {} folds".format(*self.scores.shape)
        if len(self.failures) == len(self.activations):
            return f"<SweepResult: {counts}; all failed>"
        activation, n_hidden, score = self.best
        winner = f"{activation} at n_hidden={n_hidden}, {self.scoring} {score:.4g}"
        return f"<SweepResult: {counts}; best is {winner}>"

    def _per_setting(self) -> np.ndarray:
        return self.scores.reshape(*self.scores.shape[:2], -1)

    def _frame(self, columns: dict[str, np.ndarray], **inner_axes: range) -> pd.DataFrame:
        axes = {"activation": list(self.activations), "n_hidden": self.n_hidden, **inner_axes}
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        flat = {name: values.ravel() for name, values in columns.items()}
        return pd.DataFrame(flat, index=index).reset_index()
