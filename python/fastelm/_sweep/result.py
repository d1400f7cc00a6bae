"""The scores of a sweep, and the ways to read them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fastelm._backend.activation import Activation, ActivationLike, as_activation, spelt_out
from fastelm._backend.types import ClassWeight, Json
from fastelm._selection.ranking import first_best, ranked
from fastelm._selection.splits import Split
from fastelm._selection.synonyms import function_label, synonyms
from fastelm._sweep.grid import AXIS_PLURALS, Grid, WeightScale, setting_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastelm._estimators.elm import ELMClassifier, ELMRegressor
    from fastelm._sweep.figures.curves import Curves

_MODEL_SETTINGS = ("fit_intercept", "scale", "init", "direct_links", "random_state")


class Best(NamedTuple):
    """The activation and setting with the highest mean score, and that score."""

    activation: str
    n_hidden: int
    score: float
    alpha: float
    weight_scale: WeightScale
    dropout: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweepResult:
    """The held-out score of every activation, setting, repeat and fold.

    Attributes
    ----------
    activations : tuple of str
        Labels such as "mish" or "elu(a=0.5)", in the order given.
    n_hidden : ndarray of shape (widths,)
        The widths, ascending.
    alphas, dropouts : ndarray
        The ridge penalties and the rates of dropout, ascending.
    weight_scales : tuple
        The numbers ascending, and then "auto".
    scores : ndarray of shape (activations, widths, repeats, folds)
        Greater is better. NaN throughout for an activation that failed. Several penalties, weight
        scales or rates of dropout add an axis each, in that order, after the widths.
    other_scores : dict
        The like array for each metric after the first, by its name.
    train_metrics : dict
        With `return_train_score`, the like array for every metric on the training rows.
    constant_scores : ndarray of shape (repeats, folds)
        The scores of the training rows' mean, or of their commonest class.
    failures : dict
        The reason for each activation that failed.
    failed_scales : dict
        The same by (activation, weight scale), where the activation has scores at another scale.
    scoring, task : str
        The first metric's name, and "classification" or "regression".
    n_rows, n_features : int
        The shape of X once it is encoded. None from a store of version 1.
    n_train, n_test : float
        The mean numbers of rows that a fit trains on and is scored on.
    n_copies : int
        The rows that followed a copy of theirs into its fold.
    commonest_share : float
        The commonest class's share of the rows' weight, if every row is tested; otherwise 0.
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
    commonest_share: float = 0.0
    disjoint_folds: bool = True
    settings: Json = field(default_factory=dict)
    alphas: np.ndarray = field(default_factory=lambda: np.zeros(1))
    weight_scales: tuple[WeightScale, ...] = (1.0,)
    dropouts: np.ndarray = field(default_factory=lambda: np.zeros(1))
    other_scores: dict[str, np.ndarray] = field(default_factory=dict)
    train_metrics: dict[str, np.ndarray] = field(default_factory=dict)
    failed_scales: dict[tuple[str, WeightScale], str] = field(default_factory=dict)
    constant_scores: np.ndarray = field(default_factory=lambda: np.empty(0))
    _splits: Sequence[Sequence[Split]] = ()
    _functions: dict[str, Activation] = field(default_factory=dict)  # the custom ones, by label
    _class_weight: ClassWeight = None

    @property
    def metrics(self) -> dict[str, np.ndarray]:
        """The scores by each metric's name. The first ranks."""
        return {self.scoring: self.scores, **self.other_scores}

    @property
    def train_scores(self) -> np.ndarray | None:
        """Like `scores`, on each fit's training rows. None without `return_train_score`."""
        return self.train_metrics.get(self.scoring)

    @property
    def best(self) -> Best:
        """The highest mean; on a tie the narrowest, the most penalised, then the first named.

        As the largest of many noisy means, this score is biased upward: see `expected_score`.
        """
        grid = grid_of(self)
        means = grid.by_preference(self._means())
        if np.isnan(means).all():
            reasons = "; ".join(f"{label}: {reason}" for label, reason in self.failures.items())
            raise ValueError(f"Every activation failed. {reasons}")
        place, row = divmod(int(first_best(means.T.ravel())), len(means))
        [setting] = grid.settings().iloc[[place]].to_dict("records")
        return Best(self.activations[row], score=float(means[row, place]), **setting)

    @property
    def expected_score(self) -> float:
        """What the winner should score on new rows, which `best.score` overstates.

        Each fold is scored at the activation and setting that are best on the other folds of its
        repeat. It is NaN if there was a choice and no folds to make it on: a single test set, or
        test sets that overlap.
        """
        scores = cross_selected_scores(self)
        return math.nan if scores is None else float(scores.mean())

    def to_frame(self) -> pd.DataFrame:
        """A row for each fit: activation, n_hidden, repeat, fold, score.

        Several values of `alpha`, `weight_scale` or `dropout` add a column of that name, and
        `return_train_score` adds `train_score`. Several metrics add a column each.
        """
        repeats, folds = map(range, self.scores.shape[-2:])
        columns = {"score": self.scores, **self._further_columns()}
        return self._frame(columns, repeat=repeats, fold=folds)

    def summary(self) -> pd.DataFrame:
        """A row for each activation and setting: activation, n_hidden, mean, std.

        `std` is the sample deviation over all folds of all repeats, not a standard error. Further
        columns are as in `to_frame`, with means for scores.
        """
        n_fits = math.prod(self.scores.shape[-2:])
        scores = self.scores.reshape(-1, n_fits)
        mean = scores.mean(axis=1)
        with np.errstate(over="ignore"):
            std = scores.std(axis=1, ddof=1) if n_fits > 1 else np.full_like(mean, np.nan)
        further = self._further_columns().items()
        means = {name: each.reshape(-1, n_fits).mean(axis=1) for name, each in further}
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
        settings |= {name: getattr(best, name) for name in Grid._fields}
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
        Each has its own best penalty, weight scale and dropout.
        """
        from fastelm._sweep.figures.curves import N_COLOURED, plot_curves

        curves = ranked_curves(self, activations)
        n_coloured = N_COLOURED if activations is None else len(curves.names)
        return plot_curves(curves, _axes(ax), n_coloured)

    def plot_surface(
        self,
        ax: Axes | None = None,
        activation: ActivationLike | None = None,
        against: str | None = None,
    ) -> Axes:
        """Draw the mean score of an activation, by default the best, over the width and `against`.

        That is "alpha", "weight_scale" or "dropout", by default the first with several values. The
        other two are at their best.
        """
        from fastelm._sweep.figures.surface import plot_surface

        grid, others = grid_of(self), Grid._fields[1:]
        against = against or [*grid.axes, "alpha"][1]
        if against not in others:
            raise ValueError(f"against must be one of {', '.join(others)}, not {against!r}.")
        label, axis = ranked_curves(self, activation).names[0], Grid._fields.index(against)
        mean = self._means()[self.activations.index(label)]
        best = grid.cell(first_best(grid.by_preference(mean)))
        plane = mean[tuple(slice(None) if k in (0, axis) else at for k, at in enumerate(best))]
        axes = {"n_hidden": grid.n_hidden, against: grid[axis]}
        return plot_surface(plane, axes, (best[0], best[axis]), (label, self.scoring), _axes(ax))

    def __repr__(self) -> str:
        shown = grid_of(self).axes
        axes = ["activations", *map(AXIS_PLURALS.get, shown), "repeats", "folds"]
        counts = " x ".join(f"{n} {axis}" for n, axis in zip(self.scores.shape, axes, strict=True))
        if len(self.failures) == len(self.activations):
            return f"<SweepResult: {counts}; all failed>"
        best = self.best
        setting = ", ".join(f"{name}={setting_text(getattr(best, name))}" for name in shown)
        scores = f"{self.scoring} {best.score:.4g}, expected {self.expected_score:.4g}"
        return f"<SweepResult: {counts}; best is {best.activation} at {setting}, {scores}>"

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

    def _fits(self) -> np.ndarray:
        """The scores as (activations, every axis of the grid, fits)."""
        return self.scores.reshape(len(self.scores), *grid_of(self).shape, -1)

    def _means(self) -> np.ndarray:
        return self._fits().mean(axis=-1)

    def _further_columns(self) -> dict[str, np.ndarray]:
        columns = {} if self.train_scores is None else {"train_score": self.train_scores}
        if self.other_scores:
            columns |= self.metrics | {f"train_{k}": each for k, each in self.train_metrics.items()}
        return columns

    def _frame(self, columns: dict[str, np.ndarray], **inner_axes: range) -> pd.DataFrame:
        axes: dict[str, Any] = {"activation": self.activations, **grid_of(self).axes, **inner_axes}
        index = pd.MultiIndex.from_product(list(map(list, axes.values())), names=list(axes))
        flat = {name: values.ravel() for name, values in columns.items()}
        return pd.DataFrame(flat, index=index).reset_index()


def grid_of(result: SweepResult) -> Grid:
    return Grid(result.n_hidden, result.alphas, result.weight_scales, result.dropouts)


def by_setting(result: SweepResult, scores: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(names, settings, repeats, folds), with the settings in the order of `Grid.settings`."""
    rows = [result.activations.index(name) for name in names]
    flat = scores.reshape(len(scores), -1, *scores.shape[-2:])
    return flat[np.ix_(np.array(rows, int), grid_of(result).preferred)]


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
    """A curve for each function that has scores, or for those `chosen`, at its best setting."""
    from fastelm._selection.statistics import curves
    from fastelm._sweep.figures.curves import Curves

    labels = synonyms(result.activations if chosen is None else _labels_of(chosen, result))
    fits = result._fits()[[result.activations.index(label) for label in labels]]
    grid = grid_of(result)
    by_preference = grid.by_preference(fits.mean(axis=-1))
    ran = np.flatnonzero(np.isfinite(by_preference).any(axis=1))
    if not len(ran):
        raise ValueError("There is nothing to plot: no activation has a score. See `failures`.")
    places = first_best(by_preference[ran])
    order = ranked(by_preference[ran, places], -places)
    _, alpha, scale, rate = grid.cell(places[order])
    mean, std = curves(fits[ran[order], :, alpha, scale, rate])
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


def _axes(ax: Axes | None) -> Axes:
    if isinstance(ax, str | list | tuple):
        raise ValueError(f"ax must be Matplotlib axes, not {ax!r}; choose activations by keyword.")
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(8, 4.5), layout="constrained")[1]
