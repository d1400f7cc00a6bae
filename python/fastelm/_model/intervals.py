"""Prediction intervals by conformal prediction, from the errors of held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._model.record import Record, require

_SUM_ROUNDING = 1e-12  # so that a coverage of 0.9 is met by nine shares of 0.1


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Absolute errors in ascending order, (n,), and the coverage that each gives as a half-width.

    With equal weights the k-th smallest covers k / (n + 1), since a new row's error is as likely to
    take any of the n + 1 places among them. With unequal weights, n is their effective number.
    """

    errors: Floats
    coverages: Floats

    @classmethod
    def of(cls, arrays: _core.ErrorArrays) -> HeldOutErrors:
        residuals, weights = arrays["residuals"], arrays["weights"]
        order = np.argsort(np.abs(residuals), kind="stable")
        shares = weights[order] / weights.sum()
        return cls(np.abs(residuals)[order], np.cumsum(shares) / (1 + shares @ shares))

    def half_width(self, coverage: object) -> float:
        """The least error that gives this coverage. It is infinite if there are too few rows."""
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}")
        place = np.searchsorted(self.coverages, float(coverage) - _SUM_ROUNDING)
        return float(self.errors[place]) if place < len(self.errors) else np.inf

    def write(self, record: Record) -> None:
        record.put(held_out_errors=self.errors, coverages=self.coverages)

    @classmethod
    def read(cls, record: Record) -> HeldOutErrors:
        errors = record.take("held_out_errors", None)
        require((errors >= 0).all(), "held_out_errors is negative")
        return cls(errors, record.take("coverages", len(errors)))
