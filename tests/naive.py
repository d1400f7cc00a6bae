"""The ELM as the papers write it, one SVD per fit, and the contract that the sweep keeps."""

import numpy as np
from scipy.linalg import svd

import fastelm

EPS = np.finfo(float).eps
# Where singular values lie near the cutoff, the contract's bounds can pass the outputs themselves.
# The tests allow only this share of the largest output for rounding there, and for the cutoff's
# move only this share of the typical output's size in the typical error.
MOST_ROUNDING, MOST_TYPICAL_ERROR = 1e-3, 0.9


class Refit:
    """beta = pinv(H) T, or the ridge solution, on weighted rows and perhaps with an intercept."""

    def __init__(self, H, T, alpha=0.0, intercept=False, weights=None):
        weights = np.ones(len(H)) if weights is None else weights
        roots, size = np.sqrt(weights)[:, None], max(H.shape)
        self.h_mean, self.t_mean = (intercept * weights @ A / weights.sum() for A in (H, T))
        if intercept:  # it fits all that lies along `roots`, which leaves the other directions
            others = np.linalg.qr(roots, "complete")[0][:, 1:].T
            H, T = others @ (roots * (H - self.h_mean)), others @ (roots * (T - self.t_mean))
        elif np.any(weights != 1):
            H, T = roots * H, roots * T
        self.H, self.T, self.alpha = H, T, alpha
        try:
            self.U, self.s, self.Vt = svd(H, full_matrices=False)
        except np.linalg.LinAlgError:
            self.U, self.s, self.Vt = svd(H, full_matrices=False, lapack_driver="gesvd")
        self.norm = np.hypot(self.s.max(initial=0), np.linalg.norm(roots * self.h_mean))
        self.cutoff = size * EPS * self.norm

    def beta(self, cutoff_factor=1.0):
        kept = self.s > cutoff_factor * self.cutoff
        s = self.s[kept, None]
        return self.Vt[kept].T @ (self.U[:, kept].T @ self.T / (s + self.alpha / s))

    def outputs(self, H_test, cutoff_factor=1.0):
        return (H_test - self.h_mean) @ self.beta(cutoff_factor) + self.t_mean

    def condition(self):
        """Of the problem solved: a ridge above the cutoff keeps even the null directions."""
        ridge = np.sqrt(self.alpha)
        kept = self.s[np.maximum(self.s, ridge) > self.cutoff]
        return np.hypot(self.norm, ridge) / np.hypot(kept[-1], ridge)

    def movement(self, H_test, cutoff_factors, size=np.max):
        """The most that the outputs change when the cutoff is multiplied by one of these."""
        outputs = self.outputs(H_test)
        return max(size(np.abs(self.outputs(H_test, f) - outputs)) for f in cutoff_factors)

    def swing(self, H_test):
        """The most that the outputs change on the way, as the cutoff moves 100-fold either way."""
        passed = [0.999 * s for s in self.s / self.cutoff if 0.01 < s < 100]
        return self.movement(H_test, [*passed, 100])

    def tolerance(self, H_test, size=np.max, capped=True):
        """How far the worst output, or a typical one, may be from `outputs(H_test)`."""
        beta = self.beta()
        outputs = self.outputs(H_test)
        if not beta.any():
            return 1e-12 * max(np.abs(self.T).max(initial=0), np.abs(self.t_mean).max())
        kappa = self.condition()
        misfit = np.linalg.norm(self.H @ beta - self.T) / np.linalg.norm(self.norm * beta)
        bound = max(1e-5, 100 * EPS * (kappa + kappa**2 * misfit))
        # The movement is zero unless a singular value is within a factor 100 of the cutoff.
        if not (movement := self.movement(H_test, [0.01, 100], size)):
            return bound * np.abs(outputs).max()
        if not capped:
            return max(bound * np.abs(outputs).max(), self.movement(H_test, [0.01, 100]))
        if size is np.median:
            movement = min(movement, MOST_TYPICAL_ERROR * np.median(np.abs(outputs)))
        return max(min(bound, MOST_ROUNDING) * np.abs(outputs).max(), movement)


def contract_ratios(
    outputs,
    H,
    T,
    sizes,
    fold_ids,
    alpha=0.0,
    folds=None,
    intercept=False,
    weights=None,
    capped=True,
):
    """Error over tolerance for each size and fold: the contract holds up to 1."""
    folds = np.unique(fold_ids[fold_ids >= 0]) if folds is None else folds
    ratios = np.empty((len(sizes), len(folds)))
    for i, size in enumerate(sizes):
        for j, fold in enumerate(folds):
            test = fold_ids == fold
            own = None if weights is None else weights[~test]
            fit, H_test = Refit(H[~test, :size], T[~test], alpha, intercept, own), H[test, :size]
            # One sensitive row can move by more than all the outputs, so the median counts too.
            errors = np.abs(outputs[i, test] - fit.outputs(H_test))
            ratios[i, j] = np.max(
                [
                    f(errors) and f(errors) / fit.tolerance(H_test, f, capped)
                    for f in (np.max, np.median)
                ]
            )
    return ratios


def matrix_with(shape, rank, condition, rng):
    """A random matrix whose `rank` singular values fall geometrically from 1 to 1 / condition."""
    U, V = (np.linalg.qr(rng.normal(size=(n, rank)))[0] for n in shape)
    return U * np.geomspace(1, 1 / condition, rank) @ V.T


def hidden_problem(activation, n_rows=150, n_features=6, width=260, spread=1, seed=0):
    """H for normal features, and T with one column that they explain and one of noise."""
    rng = np.random.default_rng(seed)
    X = spread * rng.normal(size=(n_rows, n_features))
    T = np.column_stack([X[:, 0] > 0, rng.normal(size=n_rows)])
    return fastelm.hidden(X, *fastelm.random_layer(n_features, width, seed), activation), T
