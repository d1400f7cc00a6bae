"""Kernel ELM, as an ordinary ridge regression on whitened kernel neurons.

With centres C, the model is k(x, C) A + c, and its penalty is alpha tr(A' K A) with K = k(C, C).
Factor K = R'R and write B = R A. The model is then (k(x, C) R^-1) B + c under the penalty
alpha |B|^2, which the one ridge solver fits, with its leave-one-out choice of alpha and its
calibration. If every row is a centre, this is the exact A = (K + alpha / w)^-1 (T - c), and the
whitened training rows are just the columns of R. Otherwise it is Nystrom's approximation.

The factorisation pivots, and drops each centre that the others represent to rounding.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.validation import check_count, check_flag
from fastelm._model.evidence import keep_copies_together
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.kernels import Kernel, KernelNeurons
from fastelm._model.neurons import DirectLinks
from fastelm._model.rows import Rows, require_some_weight
from fastelm._model.scaling import Scaler
from fastelm._model.settings import check_alpha
from fastelm._model.targets import Outputs, Targets
from fastelm._runtime.resources import require_memory

_EPSILON = np.finfo(np.float64).eps
_VALUES_PER_BLOCK = 1 << 20

_Matrix = NDArray[np.float64]


class _Centres(NamedTuple):
    rows: NDArray[np.int64]  # of X, all distinct
    weights: _Matrix  # the total of each one's copies
    places: NDArray[np.int64] | None  # the centre that each row equals, if every row has one


@dataclass(frozen=True, eq=False)
class _Whitened(KernelNeurons):
    """k(x, C) R^-1. They serve for fitting, and no fitted model holds them."""

    triangle: _Matrix

    def core(self) -> _core.Neurons:
        return _core.whitened_neurons(super().core(), self.triangle)


@dataclass(frozen=True)
class KernelRidge:
    """The checked settings of a kernel ELM. `gamma` is the user's, and may be a rule's name."""

    kernel: Kernel
    gamma: float | str | None
    alpha: float | None
    n_centers: int | None
    fit_intercept: bool
    scale: str | None
    seed: int

    @classmethod
    def of(cls, estimator: Any, seed: int) -> KernelRidge:
        gamma, n_centers = estimator.gamma, estimator.n_centers
        if isinstance(gamma, str) and gamma not in ("scale", "auto"):
            raise ValueError(f"gamma must be 'scale', 'auto' or a number, not {gamma!r}")
        number = 1.0 if isinstance(gamma, str | None) else gamma
        return cls(
            Kernel.checked(estimator.kernel, number, estimator.degree, estimator.coef0),
            gamma,
            check_alpha(estimator.alpha),
            None if n_centers is None else check_count(n_centers, "n_centers"),
            check_flag(estimator.fit_intercept, "fit_intercept"),
            estimator.scale,
            0 if n_centers is None else seed,  # nothing is left to chance where all rows are taken
        )

    def fit(self, rows: Rows, meaning: Outputs, team: _core.Team) -> Model:
        require_some_weight(rows.weights)
        centres, scaler = self._centres(rows, team), rows.scaler(self.scale, team)
        _require_memory(rows, centres)
        neurons = KernelNeurons(
            self.kernel._replace(gamma=self._gamma(rows, scaler)),
            scaler.transform(rows.X[centres.rows]),
        )
        solve = self._nystrom if centres.places is None else self._exact
        kept, readout = solve(scaler, neurons, rows, centres, team)
        return Model(FeatureMap(scaler, (kept,)), readout, meaning, rows.encoding)

    def _nystrom(
        self,
        scaler: Scaler,
        neurons: KernelNeurons,
        rows: Rows,
        centres: _Centres,
        team: _core.Team,
    ) -> tuple[KernelNeurons, Readout]:
        R, order, _ = self._factor(FeatureMap(scaler, (neurons,)), rows, centres, team)
        kept = replace(neurons, centres=neurons.centres[order[: len(R)]])
        whitened = _Whitened(kept.kernel, kept.centres, np.asfortranarray(R[:, : len(R)]))
        examples = rows.core(FeatureMap(scaler, (whitened,)))
        return kept, self._ridge(rows, examples, R, self.alpha, team)

    def _exact(
        self,
        scaler: Scaler,
        neurons: KernelNeurons,
        rows: Rows,
        centres: _Centres,
        team: _core.Team,
    ) -> tuple[KernelNeurons, Readout]:
        features = FeatureMap(scaler, (neurons,))
        R, order, shift = self._factor(features, rows, centres, team)
        kept = replace(neurons, centres=neurons.centres[order[: len(R)]])
        whitened = rows._replace(X=R.T[np.argsort(order)[centres.places]])
        examples = whitened.core(FeatureMap(Scaler.fixed(len(R)), (DirectLinks(len(R)),)))
        if self.alpha is None:
            readout = self._ridge(rows, examples, R, None, team)
            if self.fit_intercept and np.count_nonzero(rows.weights) > len(centres.rows):
                # With repeated rows the search decomposes the features' Gram matrix, which centring
                # makes singular. A tiny penalty then loses digits in a direction that new rows see.
                # The solver checks a given penalty for that, so the chosen one is solved again.
                again = self._ridge(rows, examples, R, readout.alpha, team)
                readout = replace(readout, weights=again.weights, intercept=again.intercept)
            return kept, replace(readout, alpha=readout.alpha + shift)
        if self.alpha >= shift:
            readout = self._ridge(rows, examples, R, self.alpha - shift, team)
            return kept, replace(readout, alpha=self.alpha)
        # No ridge has this model, so one with a larger penalty gives just the probabilities.
        readout = self._ridge(rows, examples, R, self.alpha, team)
        weights, intercept = self._solve_indefinite(features, rows, centres, team)
        return neurons, replace(readout, weights=weights, intercept=intercept)

    def _factor(
        self, features: FeatureMap, rows: Rows, centres: _Centres, team: _core.Team
    ) -> tuple[_Matrix, NDArray[np.int64], float]:
        """R, (rank, n), the order of the centres in which K + shift / w = R'R, and that shift."""
        K = features.matrix(rows.X, team, centres.rows, order="F")
        shift = 0.0 if self.kernel.is_semidefinite else self._make_definite(K, centres.weights)
        if not K.diagonal().max() > 0:
            K[0, 0] = 1  # the kernel is zero on all rows; one centre stays, and has no effect
        least_pivot = np.sqrt(len(K) * _EPSILON * K.diagonal().max())
        rank, order = _core.pivoted_cholesky(team, K, least_pivot)
        return np.tril(K[:rank].T).T, order, shift

    def _ridge(
        self,
        rows: Rows,
        examples: _core.TrainingRows,
        R: _Matrix,
        alpha: float | None,
        team: _core.Team,
    ) -> Readout:
        """Fit B to the whitened `examples`, and return A = R^-1 B.

        Near copies are sought among the user's rows, since whitening draws them apart.
        """
        classifies = rows.targets.classes is not None
        task = _core.Task(classifies, self.fit_intercept, calibrates=classifies)
        keep_copies_together(examples, rows, len(R), alpha, team)
        readout = Readout.of(_core.fit(team, examples, _core.Penalty(alpha, 0), task)[0])
        weights = scipy.linalg.solve_triangular(R[:, : len(R)], readout.weights, check_finite=False)
        return replace(readout, weights=np.ascontiguousarray(weights))

    def _centres(self, rows: Rows, team: _core.Team) -> _Centres:
        """The distinct rows with the least hashes, whatever their order and their repeats."""
        # The core hashes a row together with its target, which here is the seed.
        salted = rows._replace(
            targets=Targets(np.full((len(rows.weights), 1), self.seed % 2**53, float))
        )
        keys = _core.row_keys(team, salted.core(FeatureMap(Scaler.fixed(rows.X.shape[1]), ())))
        counted = np.flatnonzero(rows.weights)
        _, first, copies = np.unique(keys[counted], return_index=True, return_inverse=True)
        chosen, totals = counted[first], np.bincount(copies, rows.weights[counted]).astype(float)
        if self.n_centers is not None and self.n_centers < len(chosen):
            return _Centres(chosen[: self.n_centers], totals[: self.n_centers], None)
        places = np.zeros(len(keys), np.int64)  # any will do for a row of weight zero
        places[counted] = copies
        return _Centres(chosen, totals, places)

    def _gamma(self, rows: Rows, scaler: Scaler) -> float:
        n_features: int = rows.X.shape[1]
        if self.gamma == "scale":
            variance = _variance_of_all_values(rows, scaler)
            return 1 / (n_features * variance) if variance > 0 else 1.0
        if self.gamma == "auto" or (self.gamma is None and self.kernel.name != "chi2"):
            return 1 / n_features
        return self.kernel.gamma

    def _make_definite(self, K: _Matrix, weights: _Matrix) -> float:
        """Add s / w to the diagonal of K, for about the least s that serves, and return s.

        K + alpha / w is the new K plus (alpha - s) / w. So the exact model, and its leave-one-out
        errors, are those of the new K under a penalty that is less by s.
        """
        if self.fit_intercept and K.mean() < 0:
            # A constant changes no exact model with an intercept, and spares most of the shift.
            K += 2 * np.abs(K).max()
        roots = np.sqrt(weights)
        eigenvalues = scipy.linalg.eigvalsh(roots[:, None] * K * roots, overwrite_a=True)
        shift = 1.001 * max(-eigenvalues[0], 0) + 1e-9 * np.abs(eigenvalues).max()
        K[np.diag_indices_from(K)] += shift / weights
        return float(shift)

    def _solve_indefinite(
        self, features: FeatureMap, rows: Rows, centres: _Centres, team: _core.Team
    ) -> tuple[_Matrix, _Matrix]:
        """The exact A and c where K + alpha / w is indefinite, so that they minimise nothing."""
        assert self.alpha is not None
        assert centres.places is not None
        n = len(centres.rows)
        system, means = np.zeros((n + 1, n + 1)), np.zeros((n + 1, rows.targets.n_outputs))
        system[:n, :n] = features.matrix(rows.X, team, centres.rows)
        system[range(n), range(n)] += self.alpha / centres.weights
        system[n, :n] = system[:n, n] = self.fit_intercept
        shares = rows.weights / centres.weights[centres.places]
        np.add.at(means, centres.places, shares[:, None] * rows.targets.matrix())
        solution = scipy.linalg.lstsq(system, means, overwrite_a=True, lapack_driver="gelsy")[0]
        return np.ascontiguousarray(solution[:n]), solution[n].copy()


def _variance_of_all_values(rows: Rows, scaler: Scaler) -> float:
    """`X.var()` of the scaled X, with weighted rows."""
    counted = np.flatnonzero(rows.weights)
    n_blocks = min(len(counted) * rows.X.shape[1] // _VALUES_PER_BLOCK + 1, len(counted))
    blocks = (scaler.transform(rows.X[block]) for block in np.array_split(counted, n_blocks))
    means, variances = np.hstack([[block.mean(1), block.var(1)] for block in blocks])
    weights = rows.weights[counted]
    between = (means - np.average(means, weights=weights)) ** 2
    return float(np.average(variances + between, weights=weights))


def _require_memory(rows: Rows, centres: _Centres) -> None:
    (n_rows, n_features), count = rows.X.shape, len(centres.rows)
    exact = centres.places is not None
    shape = _core.FitShape(n_rows, 3 * n_features + count, count, rows.targets.n_outputs, True)
    require_memory(
        _core.fit_bytes(shape) + 8 * n_rows * count * exact,
        f"a kernel ELM with {count:,} centres",
        "set n_centers, to 2000 say, to take only some of the rows" if exact else "lower n_centers",
    )
