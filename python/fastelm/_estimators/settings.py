"""The settings of one model, checked, and the memory that fitting it takes."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from fastelm._arrays.activation import Activation, as_activation
from fastelm._arrays.validation import check_count, check_penalty
from fastelm._model.scaling import check_scale
from fastelm._runtime.resources import require_memory

# These three follow the core, for the estimate of memory alone.
_JUDGED_ROWS = 5000
_AUTOMATIC_PENALTIES = 27
_STREAM_BYTES = 128e6


class Settings(NamedTuple):
    n_hidden: int
    activation: Activation
    alpha: float | None  # None for "auto"
    fit_intercept: bool
    expected_dropout: float
    sampled_dropout: float
    scale: str | None

    @classmethod
    def of(cls, estimator: Any) -> "Settings":
        rate, sampled = check_dropout(estimator.dropout), is_sampled(estimator.dropout_method)
        return cls(
            check_count(estimator.n_hidden, "n_hidden"),
            as_activation(estimator.activation),
            check_alpha(estimator.alpha),
            check_flag(estimator.fit_intercept, "fit_intercept"),
            0.0 if sampled else rate,
            rate if sampled else 0.0,
            check_scale(estimator.scale),
        )

    @property
    def penalty(self) -> tuple[float | None, float]:
        return self.alpha, self.expected_dropout

    @property
    def allows_dual(self) -> bool:
        """Whether few rows spare the fit an L x L matrix."""
        return not (self.sampled_dropout or (self.expected_dropout and self.alpha is None))


def check_alpha(alpha: object) -> float | None:
    if not isinstance(alpha, str):
        return check_penalty(alpha)
    if alpha != "auto":
        raise ValueError(f"alpha must be 'auto' or a number of at least 0, not {alpha!r}")
    return None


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


def check_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def fit_bytes(shape: tuple[int, int], n_hidden: int, n_outputs: int, allows_dual: bool) -> float:
    """About the most that a fit to X of this shape holds at once, beyond X and y."""
    n_rows, n_features = shape
    wide = n_rows <= n_hidden + 1
    sample = n_rows if wide else min(n_rows, _JUDGED_ROWS)
    order = n_rows if wide and allows_dual else n_hidden
    elements = (
        (n_features + 5 * sample) * (n_hidden + n_outputs)
        + 7 * order**2
        + 3 * _AUTOMATIC_PENALTIES * n_outputs * (n_hidden + sample)
    )
    return 8.0 * elements + (_STREAM_BYTES if sample < n_rows else 0)


def require_fit_memory(n_bytes: float, n_hidden: int, n_outputs: int) -> None:
    advice = "lower n_hidden" + (f", or use fewer than {n_outputs:,} outputs" * (n_outputs > 1000))
    require_memory(n_bytes, f"a model of {n_hidden:,} neurons", advice)
