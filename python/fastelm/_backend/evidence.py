"""Sums of rows, from which a ridge can be solved and scored after the rows are gone."""

from __future__ import annotations

import threading
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import LinAlgWarning

from fastelm import _core
from fastelm._backend.linalg import check_targets, column_major, finite_result
from fastelm._backend.types import Floats, Sparse
from fastelm._backend.validation import (
    FLOAT64,
    as_float_array,
    as_real_matrix,
    check_flag,
    check_penalties,
    check_weights,
    require_finite,
    user_matrix,
)
from fastelm._runtime.resources import check_threads, require_memory
from fastelm._runtime.team import team

_LESS_MEMORY = "use fewer columns"


class Evidence:
    """All that least squares needs of any number of rows: their sums, and never a row.

    Rows can be added and removed, `a + b` is the evidence of both sets of rows, and it pickles.
    With L columns of H and M of T it holds (L + M)^2 / 2 numbers, always in float64. A refused
    call leaves it as it was, and so does Ctrl-C, unless the call was about to end and is whole.

    Examples
    --------
    Two parties find the line t = 2 h + 1 without sharing a row:

    >>> import fastelm
    >>> ours = fastelm.Evidence().add([[0.0], [1.0]], [1.0, 3.0])
    >>> theirs = fastelm.Evidence().add([[2.0], [3.0]], [5.0, 7.0])
    >>> weights, intercept = (ours + theirs).solve(0, fit_intercept=True)
    >>> print(weights.round(6), intercept.round(6))
    [2.] 1.0

    A list of penalties gives a model for each, which other rows can score:

    >>> theirs.error(*ours.solve([0, 0.5], fit_intercept=True)).round(6)
    array([0.  , 4.25])
    """

    def __init__(self, *, n_threads: int | None = None) -> None:
        self.n_threads = check_threads(n_threads)
        self._sums = _core.RunningSums()
        self._is_flat = True  # whether every T was a vector
        self._lock = threading.Lock()

    @property
    def n_rows(self) -> int:
        """How many rows of positive weight it stands for."""
        return self._sums.n_rows

    @property
    def n_features(self) -> int:
        """The columns of H, or 0 while it is empty."""
        return self._sums.n_neurons

    @property
    def n_outputs(self) -> int:
        """The columns of the widest T, or 0 while it is empty."""
        return self._sums.n_outputs

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights."""
        return self._sums.weight

    def add(
        self, H: ArrayLike | Sparse, T: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add the rows H (N, L), with the targets T (N, M) or (N,). H may be sparse.

        T may have more columns than before, as for new classes, and the earlier rows count as
        zero in those. It may not have fewer.
        """
        return self._change(H, T, sample_weight, removes=False)

    def remove(
        self, H: ArrayLike | Sparse, T: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take out rows, given as they were added. T may be as narrow as it was then.

        It is refused if no rows could have the sums that would be left. That check costs about as
        much as one `solve`, so remove many rows at once. It cannot catch every row that was never
        added: among many rows, an ordinary one leaves valid sums.
        """
        return self._change(H, T, sample_weight, removes=True)

    def _change(
        self, H: ArrayLike | Sparse, T: ArrayLike, sample_weight: ArrayLike | None, removes: bool
    ) -> Self:
        rows = as_real_matrix(H, "H")
        if isinstance(rows, np.ndarray):
            require_finite(rows, "H")
        n_rows, n_features = rows.shape
        given = check_targets(T, n_rows)
        targets = column_major(given)
        weights = None if sample_weight is None else check_weights(sample_weight, n_rows)
        with self._lock, team(self.n_threads) as t:
            sums, was_empty, width = self._sums, self.n_rows == 0, targets.shape[1]
            if not was_empty and (width > self.n_outputs if removes else width < self.n_outputs):
                advice = "give T as it was added" if removes else "pad T with columns of zeros"
                raise ValueError(
                    f"T has {width} columns, but the evidence has {self.n_outputs}; {advice}, so "
                    "that each class keeps its column"
                )
            n_bytes = sums.change_bytes(n_features + width, n_rows, removes, t.threads)
            require_memory(n_bytes, f"the evidence of {n_features + width:,} columns", _LESS_MEMORY)
            if removes:
                sums.remove(t, user_matrix(rows), targets, weights)
            else:
                sums.add(t, user_matrix(rows), targets, weights)
                self._is_flat = given.ndim == 1 and (self._is_flat or was_empty)
        return self

    def __add__(self, other: Evidence) -> Evidence:
        if not isinstance(other, Evidence):
            return NotImplemented
        total = Evidence(n_threads=self.n_threads)
        for part in self, other:
            with part._lock, team(self.n_threads) as t:
                require_memory(total._sums.merge_bytes(part._sums), "the merge", _LESS_MEMORY)
                total._sums.merge(t, part._sums)
                total._is_flat &= part._is_flat or part.n_rows == 0
        return total

    def __radd__(self, other: int) -> Evidence:
        """`sum` starts from 0."""
        return self + Evidence() if isinstance(other, int) and other == 0 else NotImplemented

    def solve(self, alpha: ArrayLike, fit_intercept: bool = False) -> tuple[Floats, Floats]:
        """The `weights` (L, M) and `intercept` (M,) of least weighted squared error plus
        `alpha |weights|^2`.

        A list of penalties adds a first axis to both, and shares one decomposition. If T was a
        vector, they have no last axis. Without `fit_intercept` the intercept is zero.

        Where H lacks full rank, the weights are those of least norm. Sums cannot show directions
        of H that are about a million times weaker than its columns, and a penalty that does not
        cover those leaves them out. If H fades into them gradually, a `LinAlgWarning` says so.
        """
        penalties, listed = check_penalties(alpha)
        fit_intercept = check_flag(fit_intercept, "fit_intercept")
        with self._lock, team(self.n_threads) as t:
            self._check_usable()
            what = f"solving for {self.n_features:,} columns"
            require_bytes = partial(require_memory, what=what, advice=_LESS_MEMORY)
            weights, intercept, unresolved = self._sums.solve(
                t, penalties, fit_intercept, require_bytes
            )
            listing = (len(penalties),) if listed else ()
            outputs = self._output_axes()[0]
        if unresolved:
            warnings.warn(
                f"sums cannot resolve this H at alpha={max(unresolved):g} or below, so the weights "
                "leave out its weakest directions; raise alpha, or pass the rows to fastelm.solve",
                LinAlgWarning,
                stacklevel=2,
            )
        weights = finite_result(weights, FLOAT64, "a weight").T.reshape(*listing, *outputs, -1)
        intercept = finite_result(intercept, FLOAT64, "an intercept").reshape(listing + outputs)
        return weights.mT if outputs else weights, intercept[()]

    def error(self, weights: ArrayLike, intercept: ArrayLike) -> float | Floats:
        """The weighted mean of `(H @ weights + intercept - T)^2` over its rows and outputs.

        The results of a list of penalties give an error for each. One that is too small for the
        sums to show, about 1e-15 of the targets' variance, is given as their rounding.
        """
        weights = as_float_array(weights, "weights", ndim=(1, 2, 3))
        intercept = as_float_array(intercept, "intercept")
        with self._lock, team(self.n_threads) as t:
            self._check_usable()
            listed, outputs = self._axes_of(weights.shape)
            try:
                intercept = np.broadcast_to(intercept, listed + outputs)
            except ValueError:
                raise ValueError(
                    f"intercept has shape {intercept.shape}, but weights of shape {weights.shape} "
                    f"need {listed + outputs}"
                ) from None
            stacked = weights.reshape(-1, self.n_features, self.n_outputs)
            side_by_side = column_major(stacked.mT.reshape(-1, self.n_features).T)
            errors = self._sums.errors(t, side_by_side, intercept.flatten())
        errors = finite_result(errors, FLOAT64, "the error")
        return errors if listed else float(errors[0])

    def _output_axes(self) -> list[tuple[int, ...]]:
        """The shapes that one row's targets may have. The first is how they were given."""
        if self.n_outputs > 1:
            return [(self.n_outputs,)]
        return [(), (1,)] if self._is_flat else [(1,), ()]

    def _axes_of(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The axes of some weights before that of the features, and after it."""
        forms = self._output_axes()
        for outputs in forms:
            for n_listed in 0, 1:
                if shape[n_listed:] == (self.n_features, *outputs):
                    return shape[:n_listed], outputs
        raise ValueError(
            f"weights has shape {shape}, but the evidence needs {(self.n_features, *forms[0])}, "
            "or several of those along a first axis"
        )

    def _check_usable(self) -> None:
        if self.n_rows == 0:
            raise ValueError("the evidence is empty; add rows of positive weight first")
        if self._sums.is_swamped:
            warnings.warn(
                "rows far larger than the rest were removed, and their rounding swamps the sums "
                "that are left; add the remaining rows to a new Evidence",
                LinAlgWarning,
                stacklevel=3,
            )

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"n_threads": self.n_threads, "is_flat": self._is_flat, **self._sums.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.n_threads, self._is_flat = state["n_threads"], state["is_flat"]
        self._sums, self._lock = _core.RunningSums(state), threading.Lock()

    def __repr__(self) -> str:
        return (
            f"<Evidence of {self.n_rows:,} rows, {self.n_features:,} features and "
            f"{self.n_outputs:,} outputs>"
        )
