"""The checked settings of a sweep, apart from the data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from fastelm import _core
from fastelm._backend.activation import Activation, ActivationLike, as_activations, spelt_out
from fastelm._backend.layer import RandomStateLike, as_seed, check_init, resolve_weight_scale
from fastelm._backend.types import ClassWeight, Folding, Json, Scoring
from fastelm._backend.validation import check_count, check_flag, check_penalty, check_sizes
from fastelm._model.features import Recipe
from fastelm._model.scaling import check_scale
from fastelm._model.settings import check_dropout
from fastelm._selection.metrics import describe
from fastelm._selection.splits import check_cv
from fastelm._sweep.grid import WeightScale, in_order
from fastelm._sweep.protocol import TEXTBOOK, Protocol


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """`cv` is a number of folds, a splitter or a list of (train, test) pairs.

    The axes of the grid ascend. `scoring` has an entry for each metric, None for the default.
    A dataset's own design has `fit_intercept` as True or False, and never "auto".

    `as_in_papers` takes X as it is: wild cells stay, copies may be parted, and no fold gets a
    scaling of its own unasked, nor ever its own encoding.
    """

    activations: tuple[Activation, ...]
    sizes: np.ndarray
    cv: Any  # in a dataset's own design, only its description
    n_repeats: int
    alphas: np.ndarray
    fit_intercept: bool | str
    class_weight: ClassWeight
    init: str
    direct_links: bool
    scale: str | None
    scale_per_fold: bool
    weight_scales: tuple[WeightScale, ...]
    dropouts: np.ndarray
    return_train_score: bool
    scoring: tuple[Scoring | None, ...]
    seed: int
    protocol: Protocol
    as_in_papers: bool

    @classmethod
    def checked(
        cls,
        activation: ActivationLike | Iterable[ActivationLike],
        n_hidden: int | Iterable[int],
        *,
        cv: Folding = 10,
        n_repeats: int = 1,
        alpha: float | Iterable[float] = 0.0,
        fit_intercept: bool | str = "auto",
        class_weight: ClassWeight = None,
        init: str = "uniform",
        direct_links: bool = False,
        scale: str | None = "standard",
        scale_per_fold: bool = False,
        weight_scale: WeightScale | Iterable[WeightScale] = 1.0,
        dropout: float | Iterable[float] = 0.0,
        return_train_score: bool = False,
        scoring: Scoring | Sequence[Scoring] | None = None,
        random_state: RandomStateLike = None,
        protocol: Protocol = TEXTBOOK,
        as_in_papers: bool = False,
    ) -> Design:
        """Check and normalise the arguments of `sweep`."""
        return cls(
            activations=_check_activations(activation),
            sizes=check_sizes(n_hidden),
            cv=check_cv(cv),
            n_repeats=check_count(n_repeats, "n_repeats"),
            alphas=_check_alphas(alpha),
            fit_intercept=_check_intercept(fit_intercept),
            class_weight=class_weight,
            init=check_init(init),
            direct_links=check_flag(direct_links, "direct_links"),
            scale=check_scale(scale),
            scale_per_fold=bool(scale_per_fold),
            weight_scales=in_order(map(_check_weight_scale, _listed(weight_scale, "weight_scale"))),
            dropouts=np.unique([check_dropout(each) for each in _listed(dropout, "dropout")]),
            return_train_score=check_flag(return_train_score, "return_train_score"),
            scoring=_check_scoring(scoring),
            seed=as_seed(random_state),
            protocol=protocol,
            as_in_papers=as_in_papers,
        )

    @property
    def penalties(self) -> list[tuple[float, float]]:
        """Each alpha with each rate of dropout."""
        return list(product(self.alphas.tolist(), self.dropouts.tolist()))

    @property
    def sides(self) -> list[_core.Scored]:
        """The rows on which each fit is scored."""
        return [_core.Scored.held_out, *[_core.Scored.training] * self.return_train_score]

    def repeat_seed(self, repeat: int) -> int:
        """The seed of a repeat's weights and folds.

        The first is the seed itself, so an estimator with that seed has the first repeat's layer.
        """
        if repeat == 0:
            return self.seed
        return int(np.random.SeedSequence([self.seed, repeat]).generate_state(1)[0])

    def recipe(self, activation: Activation, weight_scale: WeightScale, repeat: int) -> Recipe:
        """How a repeat's widest layer is drawn."""
        width, seed = int(self.sizes[-1]), self.repeat_seed(repeat)
        return Recipe(width, activation, weight_scale, seed, self.init, self.direct_links)

    def settings(self) -> Json:
        """The arguments as JSON-able values, under the names that `sweep` gives them."""
        return {
            "activation": [str(activation) for activation in self.activations],
            "n_hidden": self.sizes.tolist(),
            "cv": self.cv if isinstance(self.cv, int) else _describe_splits(self.cv),
            "n_repeats": self.n_repeats,
            "alpha": one_or_all(self.alphas.tolist()),
            "fit_intercept": self.fit_intercept,
            "class_weight": _describe_class_weight(self.class_weight),
            "init": self.init,
            "direct_links": self.direct_links,
            "scale": self.scale,
            "scale_per_fold": self.scale_per_fold,
            "weight_scale": one_or_all(self.weight_scales),
            "dropout": one_or_all(self.dropouts.tolist()),
            "return_train_score": self.return_train_score,
            "random_state": self.seed,
            "protocol": self.protocol.name,
        }


def one_or_all(values: Sequence[Any]) -> Any:
    """An axis as `Design.settings` has it."""
    return list(values) if len(values) > 1 else values[0]


def _listed(values: Any, name: str) -> list[Any]:
    """The values of an axis, which may be given as a single one."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not listed:
        raise ValueError(f"{name} must be a number or a list of them, and this list is empty.")
    return listed


def _check_weight_scale(weight_scale: WeightScale) -> WeightScale:
    factor = resolve_weight_scale(weight_scale, n_features=1)
    return str(weight_scale) if isinstance(weight_scale, str) else factor


def _describe_splits(cv: object) -> str:
    return f"{len(cv)} given splits" if isinstance(cv, list) else describe(cv)


def _check_activations(
    activation: ActivationLike | Iterable[ActivationLike],
) -> tuple[Activation, ...]:
    by_label = {str(each): each for each in as_activations(spelt_out(activation))}
    if not by_label:
        raise ValueError("activation is empty: give a name, a list of names or 'all'.")
    return tuple(by_label.values())


def _describe_class_weight(class_weight: ClassWeight) -> Json | str | None:
    if not isinstance(class_weight, dict):
        return None if class_weight is None else str(class_weight)
    weights = {str(label): check_penalty(w, "class_weight") for label, w in class_weight.items()}
    return dict(sorted(weights.items()))


def _check_intercept(fit_intercept: object) -> bool | str:
    if isinstance(fit_intercept, bool | np.bool_):
        return bool(fit_intercept)
    if isinstance(fit_intercept, str) and fit_intercept == "auto":
        return fit_intercept
    raise ValueError(f"fit_intercept must be True or False, or 'auto', not {fit_intercept!r}.")


def _check_alphas(alpha: float | Iterable[float]) -> np.ndarray:
    alphas = _listed(alpha, "alpha")
    if any(isinstance(each, str) for each in alphas):
        raise ValueError(
            f"alpha must be a number in a sweep, or a list of them, not {alpha!r}. "
            "ELMClassifierCV and ELMRegressorCV can choose the penalty."
        )
    return np.unique([check_penalty(each) for each in alphas])


def _check_scoring(scoring: Scoring | Sequence[Scoring] | None) -> tuple[Scoring | None, ...]:
    if scoring is None:
        return (None,)
    metrics = tuple(scoring) if isinstance(scoring, list | tuple) else (scoring,)
    if not metrics or not all(isinstance(each, str) or callable(each) for each in metrics):
        raise ValueError(
            f"scoring must be a metric's name, a scorer or a list of them, not {scoring!r}."
        )
    names = [each if isinstance(each, str) else describe(each) for each in metrics]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"scoring has two metrics called {repeated[0]}; each needs its own name.")
    return metrics
