"""Kernel ELM, as an ordinary ridge regression on whitened kernel neurons.

With centres C, the model is k(x, C) A + c, and its penalty is alpha tr(A' K A) with K = k(C, C).
Factor K = R'R and write B = R A. The model is then (k(x, C) R^-1) B + c under the penalty
alpha |B|^2, which the one ridge solver fits, with its leave-one-out choice of alpha and its
calibration. If every row is a centre, this is the exact A = (K + alpha / w)^-1 (T - c), and the
whitened training rows are just the columns of R. Otherwise it is Nystrom's approximation.

kernel_centres.py chooses C and factors K.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.validation import check_count, check_flag
from fastelm._model.evidence import keep_copies_together
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.kernel_centres import Centres, Factor
from fastelm._model.kernels import Kernel, KernelNeurons
from fastelm._model.neurons import DirectLinks
from fastelm._model.rows import Rows, require_some_weight
from fastelm._model.scaling import Scaler
from fastelm._model.settings import check_alpha, check_target_alphas
from fastelm._model.targets import Outputs
from fastelm._runtime.resources import require_memory

_VALUES_PER_BLOCK = 1 << 20
# An indefinite kernel's shift is a penalty already. A further one below this share of it hardly
# changes the model, and only costs digits.
_LEAST_SHARE_OF_SHIFT = 1e-4

_Matrix = NDArray[np.float64]
_Alpha = float | NDArray[np.float64]  # one penalty, or one for each target
_Whitening = Callable[[Rows], _core.TrainingRows]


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
    alpha: _Alpha | None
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
        by_target = check_target_alphas(estimator.alpha)
        return cls(
            Kernel.checked(estimator.kernel, number, estimator.degree, estimator.coef0),
            gamma,
            np.array(by_target) if by_target else check_alpha(estimator.alpha),
            None if n_centers is None else check_count(n_centers, "n_centers"),
            check_flag(estimator.fit_intercept, "fit_intercept"),
            estimator.scale,
            0 if n_centers is None else seed,  # nothing is left to chance where all rows are taken
        )

    def fit(self, rows: Rows, meaning: Outputs, team: _core.Team) -> Model:
        require_some_weight(rows.weights)
        # Only alpha / w matters, so an automatic penalty is sought for weights of at most 1.
        heaviest = float(rows.weights.max()) if self.alpha is None else 1.0
        rows = rows._replace(weights=rows.weights / heaviest)
        scaler = rows.scaler(self.scale, team)
        means, variances = _moments_of_each_row(rows, scaler)
        kernel = self.kernel._replace(gamma=self._gamma(rows, means, variances))
        sizes = kernel.log_sizes(rows.X.shape[1] * (means**2 + variances))
        centres = Centres.of(rows, sizes, self.n_centers, self.seed, team)
        _require_memory(rows, centres)
        neurons = KernelNeurons(kernel, scaler.transform(rows.X[centres.rows]))
        solve = self._nystrom if centres.places is None else self._exact
        kept, readout = solve(scaler, neurons, rows, centres, team)
        readout = replace(readout, alpha=readout.alpha * heaviest)
        return Model(FeatureMap(scaler, (kept,)), readout, meaning, rows.encoding)

    def _nystrom(
        self, scaler: Scaler, neurons: KernelNeurons, rows: Rows, centres: Centres, team: _core.Team
    ) -> tuple[KernelNeurons, Readout]:
        factor, _ = self._factor(FeatureMap(scaler, (neurons,)), rows, centres, team)
        kept = replace(neurons, centres=neurons.centres[factor.kept])
        features = FeatureMap(scaler, (_Whitened(kept.kernel, kept.centres, factor.triangle()),))

        def whiten(some: Rows) -> _core.TrainingRows:
            return some.core(features, some.target_ends)

        if self.alpha is None:
            return kept, self._tuned(rows, whiten, factor, centres, team)
        return kept, self._ridge(rows, whiten, factor, self.alpha, team)

    def _exact(
        self, scaler: Scaler, neurons: KernelNeurons, rows: Rows, centres: Centres, team: _core.Team
    ) -> tuple[KernelNeurons, Readout]:
        assert centres.places is not None
        features = FeatureMap(scaler, (neurons,))
        factor, shift = self._factor(features, rows, centres, team)
        kept = replace(neurons, centres=neurons.centres[factor.kept])
        whitened = factor.features_of(centres.places)
        # These features have no units, and so are sampled as standardised ones are.
        as_they_are = FeatureMap(Scaler.fixed(kept.count, "standard"), (DirectLinks(kept.count),))

        def whiten(some: Rows) -> _core.TrainingRows:
            return some._replace(X=whitened).core(as_they_are, some.target_ends)

        if self.alpha is None:
            readout = self._tuned(rows, whiten, factor, centres, team)
            if np.min(readout.alpha) < (least := _LEAST_SHARE_OF_SHIFT * shift):
                raised = np.maximum(readout.alpha, least)
                readout = self._ridge(rows, whiten, factor, raised, team)
            return kept, replace(readout, alpha=readout.alpha + shift)
        if np.min(self.alpha) >= shift:
            readout = self._ridge(rows, whiten, factor, self.alpha - shift, team)
            return kept, replace(readout, alpha=self.alpha)
        # K + alpha / w is indefinite, which no ridge is, so its equations are solved as they stand.
        # Probabilities need a ridge's held-out outputs, and take those at alpha + shift.
        readout = self._ridge(rows, whiten, factor, self.alpha, team)
        weights, intercept = self._solve_indefinite(features, rows, centres, team)
        return neurons, replace(readout, weights=weights, intercept=intercept)

    def _factor(
        self, features: FeatureMap, rows: Rows, centres: Centres, team: _core.Team
    ) -> tuple[Factor, float]:
        """The factor of K + shift / w, and that shift."""
        K = features.matrix(rows.X, team, centres.rows, order="F")
        shift = 0.0 if self.kernel.is_semidefinite else self._make_definite(K, centres.weights)
        return Factor.of(K, centres.large[centres.rows], team), shift

    def _tuned(
        self, rows: Rows, whiten: _Whitening, factor: Factor, centres: Centres, team: _core.Team
    ) -> Readout:
        """The ridge whose penalty has the least leave-one-out error on the ordinary rows.

        A large row's error is an extrapolation, and would outweigh those of all the others.
        """
        readout = self._ridge(rows.weighted(~centres.large), whiten, factor, None, team)
        # With repeated rows the search decomposes the features' Gram matrix, which centring makes
        # singular. A tiny penalty then loses digits in a direction that new rows see. The solver
        # checks a given penalty for that, so the chosen one is solved again.
        repeats = centres.places is not None and np.count_nonzero(rows.weights) > len(centres.rows)
        if centres.large.any() or (repeats and self.fit_intercept):
            again = self._ridge(rows, whiten, factor, readout.alpha, team)
            return replace(again, link=readout.link)
        return readout

    def _ridge(
        self, rows: Rows, whiten: _Whitening, factor: Factor, alpha: _Alpha | None, team: _core.Team
    ) -> Readout:
        """Fit B to the whitened rows, and return A = R^-1 B.

        Related rows are sought among the user's rows, since whitening draws them apart.
        """
        examples, classifies = whiten(rows), rows.targets.classes is not None
        task = _core.Task(classifies, self.fit_intercept, calibrates=classifies)
        least = None if alpha is None else float(np.min(alpha))
        keep_copies_together(examples, rows, least, team)
        penalty = _core.Penalty(np.asarray(alpha).tolist(), 0)
        readout = Readout.of(_core.fit(team, examples, penalty, task)[0])
        A = scipy.linalg.solve_triangular(factor.triangle(), readout.weights, check_finite=False)
        return replace(readout, weights=np.ascontiguousarray(A))

    def _gamma(self, rows: Rows, means: _Matrix, variances: _Matrix) -> float:
        n_features: int = rows.X.shape[1]
        if self.gamma == "scale":  # by `X.var()`, with weighted rows
            shares = rows.weights / rows.weights.max()
            between = (means - np.average(means, weights=shares)) ** 2
            variance = float(np.average(variances + between, weights=shares))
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
        self, features: FeatureMap, rows: Rows, centres: Centres, team: _core.Team
    ) -> tuple[_Matrix, _Matrix]:
        """The exact A and c where K + alpha / w is indefinite, so that they minimise nothing."""
        assert self.alpha is not None
        assert centres.places is not None
        n = len(centres.rows)
        system, means = np.zeros((n + 1, n + 1)), np.zeros((n + 1, rows.targets.n_outputs))
        system[:n, :n] = features.matrix(rows.X, team, centres.rows)
        system[n, :n] = system[:n, n] = self.fit_intercept
        shares = rows.weights / centres.weights[centres.places]
        np.add.at(means, centres.places, shares[:, None] * rows.targets.matrix())
        alphas, solution = np.broadcast_to(self.alpha, means.shape[1]), np.empty_like(means)
        for alpha in np.unique(alphas):
            penalised, own = (
                system + np.diag(np.append(alpha / centres.weights, 0)),
                alphas == alpha,
            )
            solution[:, own] = scipy.linalg.lstsq(penalised, means[:, own], lapack_driver="gelsy")[
                0
            ]
        return solution[:n].copy(), solution[n].copy()


def _moments_of_each_row(rows: Rows, scaler: Scaler) -> _Matrix:
    """The mean and the variance of each scaled row's values, (2, N). Absent rows get zeros."""
    present, moments = np.flatnonzero(rows.weights), np.zeros((2, len(rows.weights)))
    n_blocks = min(len(present) * rows.X.shape[1] // _VALUES_PER_BLOCK + 1, len(present))
    for block in np.array_split(present, n_blocks):
        scaled = scaler.transform(rows.X[block])
        moments[:, block] = scaled.mean(axis=1), scaled.var(axis=1)
    return moments


def _require_memory(rows: Rows, centres: Centres) -> None:
    (n_rows, n_features), count = rows.X.shape, len(centres.rows)
    exact = centres.places is not None
    shape = _core.FitShape(n_rows, 3 * n_features + count, count, rows.targets.n_outputs, True)
    require_memory(
        _core.fit_bytes(shape) + 8 * n_rows * count * exact,
        f"a kernel ELM with {count:,} centres",
        "set n_centers, to 2000 say, to take only some of the rows" if exact else "lower n_centers",
    )
