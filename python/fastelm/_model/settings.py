"""The settings of one ELM, checked."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastelm import _core
from fastelm._backend.activation import Activation, as_activation, from_stored_form, stored_form
from fastelm._backend.layer import check_init, resolve_weight_scale
from fastelm._backend.types import Floats
from fastelm._backend.validation import (
    check_count,
    check_flag,
    check_penalties,
    check_penalty,
    check_sizes,
)
from fastelm._model.features import FeatureMap, Recipe
from fastelm._model.given import GIVEN, GivenLayer
from fastelm._model.record import Record, require
from fastelm._model.scaling import check_scale
from fastelm._model.targets import Targets
from fastelm._model.wild import without_wild_targets
from fastelm._runtime.resources import require_memory

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

# What the evidence depends on, so that it cannot change between batches.
_FIXED = (
    "n_hidden",
    "activation",
    "scale",
    "sampled_dropout",
    "weight_scale",
    "init",
    "direct_links",
    "depth",
)
# From this many outputs on, they may be what makes a model too large.
_MANY_OUTPUTS = 1000
# What a file of format version 1 means by leaving them out.
_VERSION_1_SETTINGS = {"init": "uniform", "direct_links": False, "depth": 1, "forgetting": 1.0}


class Settings(NamedTuple):
    n_hidden: int  # 0 for a readout alone
    activation: Activation
    alpha: float | None  # None where it is chosen
    fit_intercept: bool
    expected_dropout: float
    sampled_dropout: float
    scale: str | None
    weight_scale: float
    seed: int
    init: str | GivenLayer
    direct_links: bool
    depth: int
    forgetting: float
    target_alphas: tuple[float, ...] = ()  # if each target has its own; `alpha` is then the least
    alpha_choices: tuple[float, ...] = ()  # in the place of the built-in ones

    @classmethod
    def of(cls, estimator: BaseEstimator, n_features: int, seed: int) -> Settings:
        if estimator.__fastelm_as_given__:
            return cls._of_readout(estimator.alpha, estimator.fit_intercept)
        rate, sampled = check_dropout(estimator.dropout), is_sampled(estimator.dropout_method)
        by_target = check_target_alphas(estimator.alpha)
        n_hidden, weight_scale, init = _check_layer(estimator, n_features)
        return cls(
            n_hidden,
            as_activation(estimator.activation),
            min(by_target) if by_target else check_alpha(estimator.alpha),
            check_flag(estimator.fit_intercept, "fit_intercept"),
            0.0 if sampled else rate,
            rate if sampled else 0.0,
            check_scale(estimator.scale),
            weight_scale,
            seed,
            init,
            *check_variant(estimator.direct_links, estimator.depth),
            check_forgetting(estimator.forgetting),
            by_target,
        )

    @classmethod
    def _of_readout(cls, alpha: object, fit_intercept: object) -> Settings:
        """An ELM with direct links, no neurons and no scaling."""
        alphas = [check_alpha(alpha)] if isinstance(alpha, str) else check_penalties(alpha)[0]
        return cls(
            n_hidden=0,
            activation=as_activation("identity"),
            alpha=alphas[0] if len(alphas) == 1 else None,
            fit_intercept=check_flag(fit_intercept, "fit_intercept"),
            expected_dropout=0.0,
            sampled_dropout=0.0,
            scale=None,
            weight_scale=1.0,
            seed=0,
            init="uniform",
            direct_links=True,
            depth=1,
            forgetting=1.0,
            alpha_choices=check_target_alphas(alphas),
        )

    @property
    def as_given(self) -> bool:
        """Whether it is a readout alone, which takes every cell and target just as it is."""
        return not self.n_hidden

    def tame_weights(self, targets: Targets, weights: Floats, quiet: bool = False) -> Floats:
        """The weights, made zero for the rows whose target this model takes for wild."""
        return weights if self.as_given else without_wild_targets(targets, weights, quiet)

    @property
    def recipe(self) -> Recipe:
        return Recipe(*(getattr(self, name) for name in Recipe._fields))

    @property
    def penalty(self) -> _core.Penalty:
        if self.alpha_choices:
            return _core.Penalty(None, 0.0, choices=self.alpha_choices)
        return _core.Penalty(self.target_alphas or self.alpha, self.expected_dropout)

    def require_memory(self, n_rows: int, n_inputs: int, n_outputs: int, *, in_parts: bool) -> None:
        """Refuse a fit that is too large. Its rows come at once, or in batches or blocks."""
        n_layer_inputs = 0 if self.as_given else n_inputs
        shape = _core.FitShape(n_rows, n_layer_inputs, self.recipe.n_columns(n_inputs), n_outputs)
        shape = shape.in_parts() if in_parts else shape.under([self.penalty], self.sampled_dropout)
        n_bytes = _core.fit_bytes(shape)
        if self.as_given:
            require_memory(n_bytes, f"a readout of {n_inputs:,} features", "use fewer features")
        else:
            require_fit_memory(n_bytes, shape)

    def require_same_features(self, other: Settings) -> None:
        if changed := [name for name in _FIXED if getattr(other, name) != getattr(self, name)]:
            raise ValueError(
                f"{' and '.join(changed).replace('_dropout', ' dropout')} cannot change between "
                "batches; set it back, or call fit to start afresh"
            )

    def write(self, record: Record) -> None:
        init = GIVEN if isinstance(self.init, GivenLayer) else self.init
        record.fields |= self._asdict() | {"activation": stored_form(self.activation), "init": init}

    @classmethod
    def read(cls, record: Record, features: FeatureMap) -> Settings:
        """Those under which the `features` were made."""
        fields = _VERSION_1_SETTINGS | record.fields
        n_hidden = check_count(fields["n_hidden"], "n_hidden", 0)
        layers = features.layers if n_hidden else ()
        require(not layers or n_hidden == layers[0].count, "n_hidden does not match its layer")
        is_given = layers and fields["init"] == GIVEN
        settings = cls(
            n_hidden,
            from_stored_form(fields["activation"]),
            check_alpha("auto" if fields["alpha"] is None else fields["alpha"]),
            check_flag(fields["fit_intercept"], "fit_intercept"),
            check_dropout(fields["expected_dropout"]),
            check_dropout(fields["sampled_dropout"]),
            check_scale(fields["scale"]),
            check_penalty(fields["weight_scale"], "weight_scale"),
            check_count(fields["seed"], "seed", 0),
            GivenLayer(layers[0].weights, layers[0].biases)
            if is_given
            else check_init(fields["init"]),
            *check_variant(fields["direct_links"], fields["depth"]),
            check_forgetting(fields["forgetting"]),
            check_target_alphas(fields.get("target_alphas")),
            check_target_alphas(fields.get("alpha_choices")),
        )
        width = settings.recipe.n_columns(features.n_inputs)
        same = (width, settings.depth) == (features.n_neurons, max(len(layers), 1))
        require(same, "depth or direct_links does not match its neurons")
        return settings


def _check_layer(estimator: BaseEstimator, n_features: int) -> tuple[int, float, str | GivenLayer]:
    """The width, the factor on the weights, and `init`."""
    init, scale = estimator.init, estimator.weight_scale
    if not isinstance(init, tuple | list):
        width = check_sizes(check_count(estimator.n_hidden, "n_hidden")).item()
        return width, resolve_weight_scale(scale, n_features, init), check_init(init)
    if not isinstance(scale, numbers.Real) or scale != 1:
        raise ValueError(
            f"init=(W, b) is used as given, so weight_scale must stay 1, not {scale!r}; "
            "multiply W instead"
        )
    layer = GivenLayer.of(init)
    return len(layer.biases), 1.0, layer


def check_variant(direct_links: object, depth: object) -> tuple[bool, int]:
    """The last two fields of a recipe."""
    return check_flag(direct_links, "direct_links"), check_count(depth, "depth")


def check_forgetting(factor: object) -> float:
    if (
        isinstance(factor, bool)
        or not isinstance(factor, numbers.Real)
        or not 0 < float(factor) <= 1
    ):
        raise ValueError(
            "forgetting, the factor on a row's weight for each later row, must be above 0 and at "
            f"most 1, which forgets nothing; not {factor!r}"
        )
    return float(factor)


def check_alpha(alpha: object) -> float | None:
    if not isinstance(alpha, str):
        return check_penalty(alpha)
    if alpha != "auto":
        raise ValueError(f"alpha must be 'auto' or a number of at least 0, not {alpha!r}")
    return None


def check_target_alphas(alpha: object) -> tuple[float, ...]:
    """A penalty for each of several targets, as `alpha_` has them. Empty for anything else."""
    listed = isinstance(alpha, list | tuple) or (isinstance(alpha, np.ndarray) and alpha.ndim == 1)
    alphas = tuple(cast(Iterable[object], alpha)) if listed else ()
    return tuple(map(check_penalty, alphas)) if len(alphas) > 1 else ()


def check_dropout(rate: object) -> float:
    if not isinstance(rate, numbers.Real) or not 0 <= float(rate) < 1:
        raise ValueError(
            "dropout, the probability of dropping a hidden output, must be at least 0 and below 1, "
            f"not {rate!r}"
        )
    return float(rate)


def is_sampled(method: object) -> bool:
    if not isinstance(method, str) or method not in ("expected", "sampled"):
        raise ValueError(f"dropout_method must be 'expected' or 'sampled', not {method!r}")
    return method == "sampled"


def require_fit_memory(n_bytes: float, shape: _core.FitShape) -> None:
    advice = "lower n_hidden"
    if shape.n_outputs > _MANY_OUTPUTS:
        advice += f", or use fewer than {shape.n_outputs:,} outputs"
    require_memory(n_bytes, f"a model of {shape.n_neurons:,} neurons", advice)
