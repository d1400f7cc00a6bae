"""The checked settings of a sweep, apart from the data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastelm._arrays.activation import Activation, activations, as_activation
from fastelm._arrays.layer import as_seed, resolve_weight_scale
from fastelm._arrays.validation import check_count, check_penalty, check_sizes
from fastelm._model.scaling import check_scale
from fastelm._selection.metrics import describe
from fastelm._selection.splits import check_cv
from fastelm._sweep.protocol import TEXTBOOK, Protocol


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """`cv` is a number of folds, a splitter or a list of (train, test) pairs."""

    activations: tuple[Activation, ...]
    sizes: np.ndarray
    cv: Any
    n_repeats: int
    alpha: float
    scale: str | None
    scale_per_fold: bool
    weight_scale: float | str
    scoring: Any
    seed: int
    protocol: Protocol

    @classmethod
    def checked(
        cls,
        activation: Any,
        n_hidden: Any,
        *,
        cv: Any = 10,
        n_repeats: int = 1,
        alpha: float = 0.0,
        scale: str | None = "standard",
        scale_per_fold: bool = False,
        weight_scale: float | str = 1.0,
        scoring: Any = None,
        random_state: Any = None,
        protocol: Protocol = TEXTBOOK,
    ) -> Design:
        """Check and normalise the arguments of `sweep`."""
        if isinstance(alpha, str):
            raise ValueError(
                f"alpha must be a number in a sweep, not {alpha!r}. "
                "ELMClassifierCV and ELMRegressorCV can choose the penalty."
            )
        factor = resolve_weight_scale(weight_scale, n_features=1)
        return cls(
            activations=_check_activations(activation),
            sizes=check_sizes(n_hidden),
            cv=check_cv(cv),
            n_repeats=check_count(n_repeats, "n_repeats"),
            alpha=check_penalty(alpha),
            scale=check_scale(scale),
            scale_per_fold=bool(scale_per_fold),
            weight_scale=weight_scale if isinstance(weight_scale, str) else factor,
            scoring=scoring,
            seed=as_seed(random_state),
            protocol=protocol,
        )

    def repeat_seed(self, repeat: int) -> int:
        """The seed of a repeat's weights and folds.

        The first is the seed itself, so an estimator with that seed has the first repeat's layer.
        """
        if repeat == 0:
            return self.seed
        return int(np.random.SeedSequence([self.seed, repeat]).generate_state(1)[0])

    def settings(self) -> dict[str, Any]:
        """The arguments as JSON-able values, under the names that `sweep` gives them."""
        return {
            "activation": [str(activation) for activation in self.activations],
            "n_hidden": self.sizes.tolist(),
            "cv": self.cv if isinstance(self.cv, int) else _describe_splits(self.cv),
            "n_repeats": self.n_repeats,
            "alpha": self.alpha,
            "scale": self.scale,
            "scale_per_fold": self.scale_per_fold,
            "weight_scale": self.weight_scale,
            "random_state": self.seed,
            "protocol": self.protocol.name,
        }


def _describe_splits(cv: Any) -> str:
    return f"{len(cv)} given splits" if isinstance(cv, list) else describe(cv)


def _check_activations(activation: Any) -> tuple[Activation, ...]:
    if isinstance(activation, str) and activation.lower() == "all":
        activation = activations()
    elif isinstance(activation, str) or not isinstance(activation, Iterable):
        activation = [activation]
    by_label = {str(each): each for each in map(as_activation, activation)}
    if not by_label:
        raise ValueError("activation is empty: give a name, a list of names or 'all'.")
    return tuple(by_label.values())
