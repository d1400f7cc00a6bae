"""The ELM as the papers write it, one SVD per fit, and the contract that the sweep keeps."""

import numpy as np
from scipy.linalg import svd

EPS = np.finfo(float).eps


class Refit:
    """beta = pinv(H) T, or the ridge solution."""

    def __init__(self, H, T, alpha=0.0):
        self.H, self.T, self.alpha = H, T, alpha
        try:
            self.U, self.s, self.Vt = svd(H, full_matrices=False)
        except np.linalg.LinAlgError:
            self.U, self.s, self.Vt = svd(H, full_matrices=False, lapack_driver="gesvd")
        self.cutoff = max(H.shape) * EPS * self.s[0]

    def beta(self, cutoff_factor=1.0):
        kept = self.s > cutoff_factor * self.cutoff
        s = self.s[kept, None]
        return self.Vt[kept].T @ (self.U[:, kept].T @ self.T / (s + self.alpha / s))

    def tolerance(self, H_test):
        """How far the sweep's outputs may be from `H_test @ beta()`."""
        beta = self.beta()
        outputs = H_test @ beta
        if not beta.any():
            return 1e-12 * np.abs(self.T).max()
        smallest = self.s[self.s > self.cutoff][-1]
        kappa = self.s[0] / np.hypot(smallest, np.sqrt(self.alpha))
        misfit = np.linalg.norm(self.H @ beta - self.T) / np.linalg.norm(self.s[0] * beta)
        bound = max(1e-5, 100 * EPS * (kappa + kappa**2 * misfit)) * np.abs(outputs).max()
        # Zero unless a singular value is within a factor 100 of the cutoff.
        softness = max(np.abs(H_test @ self.beta(f) - outputs).max() for f in (0.01, 100))
        return max(bound, softness)


def contract_ratios(outputs, H, T, sizes, fold_ids, alpha=0.0, folds=None):
    """Error over tolerance for each size and fold: the contract holds up to 1."""
    folds = np.unique(fold_ids[fold_ids >= 0]) if folds is None else folds
    ratios = np.empty((len(sizes), len(folds)))
    for i, size in enumerate(sizes):
        for j, fold in enumerate(folds):
            test = fold_ids == fold
            fit, H_test = Refit(H[~test, :size], T[~test], alpha), H[test, :size]
            error = np.abs(outputs[i, test] - H_test @ fit.beta()).max()
            ratios[i, j] = error and error / fit.tolerance(H_test)
    return ratios


def matrix_with(shape, rank, condition, rng):
    """A random matrix whose `rank` singular values fall geometrically from 1 to 1 / condition."""
    U, V = (np.linalg.qr(rng.normal(size=(n, rank)))[0] for n in shape)
    return U * np.geomspace(1, 1 / condition, rank) @ V.T
