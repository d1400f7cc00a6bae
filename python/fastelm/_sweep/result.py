"""The scores of a sweep, and the ways to read them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from fastelm._backend.activation import Activation, ActivationLike, as_activation, spelt_out
from fastelm._backend.types import ClassWeight, Json
from fastelm._selection.ranking import first_best, ranked
from fastelm._selection.splits import Split
from fastelm._selection.synonyms import function_label, synonyms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastelm._estimators.elm import ELMClassifier, ELMRegressor
    from fastelm._sweep.figures.curves import Curves

_MODEL_SETTINGS = ("fit_intercept", "scale", "weight_scale", "init", "direct_links", "random_state")


class Best(NamedTuple):
    """The activation, width and penalty with the highest mean score, and that score."""

    activation: str
    n_hidden: int
    score: float
    alpha: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweepResult:
    """The held-out score of every activation, width, penalty, repeat and fold.

    Attributes
    ----------
    activations : tuple of str
        Labels such as "mish" or "elu(a=0.5)", in the order given.
    n_hidden : ndarray of shape (widths,)
        The widths, ascending.
    alphas : ndarray of shape (penalties,)
        The ridge penalties, ascending.
    scores : ndarray of shape (activations, widths, repeats, folds)
        Greater is better. NaN throughout for an activation that failed. Several penalties add an
        axis after the widths.
    other_scores : dict
        The like array for each metric after the first, by its name.
    constant_scores : ndarray of shape (repeats, folds)
        The scores of the training rows' mean, or of their commonest class.
    failures : dict
        The reason for each activation that failed.
    scoring, task : str
        The first metric's name, and "classification" or "regression".
    n_rows, n_features : int
        The shape of X once it is encoded. None from a store of version 1.
    n_train, n_test : float
        The mean numbers of rows that a fit trains on and is scored on.
    n_copies : int
        The rows that followed a copy of theirs into its fold.
    disjoint_folds : bool
        Whether no row is tested twice in a repeat.
    settings : dict
        The arguments as JSON-able values, with the seed that was used as "random_state".

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("breast_cancer")
    >>> result = fastelm.sweep(X, y, ["mish", "relu"], [2, 10, 20], cv=5, random_state=0)
    >>> result.scores.shape
    (2, 3, 1, 5)
    >>> result.best_estimator().fit(X, y).predict(X[:1]).tolist()
    ['M']
    """

    activations: tuple[str, ...]
    n_hidden: np.ndarray
    scores: np.ndarray
    failures: dict[str, str] = field(default_factory=dict)
    scoring: str
    task: str
    n_rows: int | None
    n_features: int | None
    n_train: float
    n_test: float
    n_copies: int = 0
    disjoint_folds: bool = True
    settings: Json = field(default_factory=dict)
    alphas: np.ndarray = field(default_factory=lambda: np.zeros(1))
    other_scores: dict[str, np.ndarray] = field(default_factory=dict)
    constant_scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    _splits: Sequence[Sequence[Split]] = ()
    _functions: dict[str, Activation] = field(default_factory=dict)  # the custom ones, by label
    _class_weight: ClassWeight = None

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The scores by each metric's name. The first ranks."""
        return {self.scoring: self.scores, **self.other_scores}

    @property
    def best(self) -> Best:
        """The highest mean; on a tie the narrowest, the most penalised, then the first named.

        As the largest of many noisy means, this score is biased upward: see `expected_score`.
        """
        means = self._fits(self.scores).mean(axis=3)
        if np.isnan(means).all():
            reasons = "; ".join(f"{label}: {reason}" for label, reason in self.failures.items())
            raise ValueError(f"Every activation failed. {reasons}")
        activation, width, penalty = _best_cell(means)
        score = float(means[activation, width, penalty])
        n_hidden, alpha = int(self.n_hidden[width]), float(self.alphas[penalty])
        return Best(self.activations[activation], n_hidden, score, alpha)

    @property
    def expected_score(self) -> float:
        """What the winner should score on new rows, which `best.score` overstates.

        Each fold is scored at the activation, width and penalty that are best on the other folds
        of its repeat. It is NaN if there was a choice and no folds to make it on: a single test
        set, or test sets that overlap.
        """
        scores = cross_selected_scores(self)
        return math.nan if scores is None else float(scores.mean())

    def to_frame(self) -> pd.DataFrame:
        """A row for each fit: activation, n_hidden, repeat, fold, score.

        Several penalties add the column `alpha`, and several metrics a column each.
        """
        repeats, folds = map(range, self.scores.shape[-2:])
        named = self.metrics if self.other_scores else {}
        return self._frame({"score": self.scores, **named}, repeat=repeats, fold=folds)

    def summary(self) -> pd.DataFrame:
        """A row for each activation and width: activation, n_hidden, mean, std.

        `std` is the sample deviation over all folds of all repeats, not a standard error. Several
        penalties add the column `alpha`, and several metrics a column of means each.
        """
        scores = self._fits(self.scores)
        mean = scores.mean(axis=3)
        with np.errstate(over="ignore"):
            std = scores.std(axis=3, ddof=1) if scores.shape[3] > 1 else np.full_like(mean, np.nan)
        named = self.metrics if self.other_scores else {}
        means = {name: self._fits(each).mean(axis=3) for name, each in named.items()}
        return self._frame({"mean": mean, "std": std, **means})

    def folds(self, repeat: int | None = None) -> list[tuple[np.ndarray, np.ndarray]]:
        """The (train, test) row numbers of one repeat or of all, in the order of the scores.

        As the `cv` of scikit-learn's `cross_val_score`, they pair another method with these fits.
        """
        if not self._splits or self.n_rows is None:
            raise ValueError(
                "This store did not keep its folds. Call `study` on the same folder and data: it "
                "fits nothing again, and its result has them."
            )
        if repeat is not None and repeat not in range(len(self._splits)):
            raise ValueError(f"repeat must be from 0 to {len(self._splits) - 1}, not {repeat!r}.")
        repeats = self._splits if repeat is None else [self._splits[repeat]]
        return [pair for splits in repeats for split in splits for pair in split.pairs(self.n_rows)]

    def best_estimator(self) -> ELMClassifier | ELMRegressor:
        """An unfitted estimator of the model that won, with the first repeat's hidden layer.

        Give its `fit` the sweep's `sample_weight`, if there was one.
        """
        if self.settings["protocol"] != "textbook":
            raise ValueError(f"No estimator follows the {self.settings['protocol']} protocol.")
        from fastelm._estimators.elm import ELMClassifier, ELMRegressor

        best = self.best
        settings = {name: self.settings[name] for name in _MODEL_SETTINGS if name in self.settings}
        settings |= {"n_hidden": best.n_hidden, "alpha": best.alpha}
        settings["activation"] = self._activation_called(best.activation)
        if self.task == "classification":
            return ELMClassifier(class_weight=self._class_weight, **settings)
        return ELMRegressor(**settings)

    def plot(
        self,
        ax: Axes | None = None,
        activations: ActivationLike | Iterable[ActivationLike] | None = None,
    ) -> Axes:
        """Draw the mean score against the width, and return the axes.

        The six best are in colour and the others grey, unless `activations` chooses what to draw.
        Each has its own best penalty.
        """
        from fastelm._sweep.figures.curves import N_COLOURED, plot_curves

        curves = ranked_curves(self, activations)
        n_coloured = N_COLOURED if activations is None else len(curves.names)
        return plot_curves(curves, _axes(ax), n_coloured)

    def plot_surface(
        self, ax: Axes | None = None, activation: ActivationLike | None = None
    ) -> Axes:
        """Draw the mean score of an activation, by default the best, over widths and penalties."""
        from fastelm._sweep.figures.surface import plot_surface

        label = ranked_curves(self, activation).names[0]
        mean = self._fits(self.scores)[self.activations.index(label)].mean(axis=2)
        best = _best_cell(mean[None])[1:]
        return plot_surface(
            mean, self.n_hidden, self.alphas, best, (label, self.scoring), _axes(ax)
        )

    def __repr__(self) -> str:
        penalties = ["penalties"] if len(self.alphas) > 1 else []
        axes = ["activations", "widths", *penalties, "repeats", "folds"]
        counts = " x ".join(f"{n} {axis}" for n, axis in zip(self.scores.shape, axes, strict=True))
        if len(self.failures) == len(self.activations):
            return f"<SweepResult: {counts}; all failed>"
        best = self.best
        penalty = f", alpha={best.alpha:g}" if len(self.alphas) > 1 else ""
        winner = f"{best.activation} at n_hidden={best.n_hidden}{penalty}"
        scores = f"{self.scoring} {best.score:.4g}, expected {self.expected_score:.4g}"
        return f"<SweepResult: {counts}; best is {winner}, {scores}>"

    def _activation_called(self, label: str) -> str | Activation:
        if label in self._functions:
            return self._functions[label]
        try:
            activation = as_activation(label)
        except ValueError:
            raise ValueError(
                f"The best activation, {label!r}, is a custom function, and a store holds no code. "
                "Call `study` on the same folder with the function: it fits nothing again."
            ) from None
        return activation.name if activation.name == label else activation

    def _fits(self, scores: np.ndarray) -> np.ndarray:
        """A view as (activations, widths, penalties, fits)."""
        return scores.reshape(*scores.shape[:2], len(self.alphas), -1)

    def _frame(self, columns: dict[str, np.ndarray], **inner_axes: range) -> pd.DataFrame:
        axes: dict[str, Iterable[object]] = {
            "activation": list(self.activations),
            "n_hidden": self.n_hidden,
        }
        if len(self.alphas) > 1:
            axes["alpha"] = self.alphas
        axes |= inner_axes
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        flat = {name: values.ravel() for name, values in columns.items()}
        return pd.DataFrame(flat, index=index).reset_index()


def by_setting(result: SweepResult, scores: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(names, settings, repeats, folds): widths ascending, and in each penalties descending."""
    chosen = result._fits(scores)[[result.activations.index(name) for name in names], :, ::-1]
    return chosen.reshape(len(names), len(result.n_hidden) * len(result.alphas), *scores.shape[-2:])


def cross_selected_scores(result: SweepResult) -> np.ndarray | None:
    """The scores, (repeats, folds), of which `expected_score` is the mean; None if it is NaN."""
    from fastelm._selection.statistics import cross_selected

    fits = by_setting(result, result.scores, result.activations).swapaxes(0, 1)  # as `best` prefers
    fits, n_folds = fits[np.isfinite(fits).all(axis=(2, 3))], _folds_without_overlap(result)
    if len(fits) and (fits == fits[0]).all():
        return fits[0]
    if n_folds < 2 or not len(fits):
        return None
    return cross_selected(fits.reshape(1, len(fits), -1, n_folds)).reshape(fits.shape[1:])


def _folds_without_overlap(result: SweepResult) -> int:
    """The length of the runs of folds in which no row is tested twice; 0 if there are none."""
    if result.disjoint_folds:
        return result.scores.shape[-1]
    splits = [split for splits in result._splits for split in splits]
    lengths = {len(split.test_sizes) * split.is_partition for split in splits}
    return lengths.pop() if len(lengths) == 1 else 0


def ranked_curves(
    result: SweepResult, chosen: ActivationLike | Iterable[ActivationLike] | None = None
) -> Curves:
    """A curve for each function that has scores, or for those `chosen`, at its best penalty."""
    from fastelm._selection.statistics import curves
    from fastelm._sweep.figures.curves import Curves

    labels = synonyms(result.activations if chosen is None else _labels_of(chosen, result))
    fits = result._fits(result.scores)[[result.activations.index(label) for label in labels]]
    means = fits.mean(axis=3)
    ran = np.flatnonzero(np.isfinite(means).any(axis=(1, 2)))
    if not len(ran):
        raise ValueError("There is nothing to plot: no activation has a score. See `failures`.")
    _, widths, penalties = np.transpose([_best_cell(means[[row]]) for row in ran])
    order = ranked(means[ran, widths, penalties], -widths, penalties)
    mean, std = curves(fits[ran[order], :, penalties[order]])
    names = [list(labels)[row] for row in ran[order]]
    return Curves(names, result.n_hidden, mean, std, result.scoring, result.n_train)


def _labels_of(chosen: ActivationLike | Iterable[ActivationLike], result: SweepResult) -> list[str]:
    """The result's own label for each chosen activation, which may go by another of its names."""
    known = {function_label(label): label for label in reversed(result.activations)}
    labels = []
    for each in spelt_out(chosen):
        name = each if isinstance(each, str) else str(as_activation(each))
        if function_label(name) not in known:
            raise ValueError(
                f"{name!r} was not swept; choose from {', '.join(result.activations)}."
            )
        labels.append(name if name in result.activations else known[function_label(name)])
    if not labels:
        raise ValueError(f"No activation was chosen; choose from {', '.join(result.activations)}.")
    return labels


def _best_cell(means: np.ndarray) -> tuple[int, int, int]:
    """The place of the best of `means`, (activations, widths, penalties), by `best`'s tie rule."""
    preferred = means[:, :, ::-1].transpose(1, 2, 0)
    cell = np.unravel_index(first_best(preferred.ravel()), preferred.shape)
    width, from_largest, activation = map(int, cell)
    return activation, width, means.shape[2] - 1 - from_largest


def _axes(ax: Axes | None) -> Axes:
    if isinstance(ax, str | list | tuple):
        raise ValueError(f"ax must be Matplotlib axes, not {ax!r}; choose activations by keyword.")
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
