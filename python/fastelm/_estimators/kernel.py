"""KernelELMClassifier and KernelELMRegressor."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Self

from numpy.typing import ArrayLike

from fastelm import _core
from fastelm._backend.layer import RandomStateLike, as_seed
from fastelm._backend.types import ClassWeight, Floats, TableLike
from fastelm._backend.validation import check_count, check_flag, user_matrix
from fastelm._estimators.base import Classifier, Regressor, with_parameters
from fastelm._estimators.data import training_rows
from fastelm._estimators.readout import ExposedReadout
from fastelm._model.copies import sources_of
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, Readout
from fastelm._model.kernels import Kernel, KernelNeurons
from fastelm._model.record import Record, require
from fastelm._model.rows import Rows
from fastelm._model.scaling import Scaler, core_scale
from fastelm._model.settings import check_alpha, check_target_alphas
from fastelm._model.targets import Meaning
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team


class KernelELM(ExposedReadout):
    """What the two estimators share. The core's models/kernel/model.hpp has the method."""

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X, (N, d), dense or sparse, and y. If it fails, nothing changes."""
        with self._draft() as draft:
            rows, meaning = training_rows(draft, X, y, sample_weight)
            draft._model = self._fitted(
                rows.weighted(rows.class_factors(self.class_weight)), meaning
            )
        return self

    def _fitted(self, rows: Rows, meaning: Meaning) -> Model:
        kernel = Kernel.checked(self.kernel, self._gamma(rows.X.shape[1]), self.degree, self.coef0)
        settings = self._settings(kernel, len(rows.weights))
        with team(self.n_threads) as t:
            fitted = _core.fit_kernel(
                t,
                user_matrix(rows.X),
                rows.targets.values.T,
                rows.targets.n_outputs,
                rows.weights,
                sources_of(rows.encoding),
                rows.indicators,
                settings,
                _require_memory,
            )
        scaler = Scaler(self.scale, fitted.scaler.offset, fitted.scaler.spread)
        neurons = KernelNeurons(kernel._replace(gamma=fitted.gamma), fitted.centres.T)
        readout = Readout.of(fitted.readout)
        return Model(FeatureMap(scaler, (neurons,)), readout, meaning, rows.encoding)

    def _gamma(self, n_features: int) -> object:
        """The number that `gamma` stands for. For "scale" it holds the place of the core's."""
        if self.gamma is None:  # as in `pairwise_kernels`
            return 1.0 if self.kernel == "chi2" else 1 / n_features
        if not isinstance(self.gamma, str):
            return self.gamma
        if self.gamma not in ("scale", "auto"):
            raise ValueError(f"gamma must be 'scale', 'auto' or a number, not {self.gamma!r}")
        return 1 / n_features

    def _settings(self, kernel: Kernel, n_rows: int) -> _core.KernelSettings:
        alphas = check_target_alphas(self.alpha) or [check_alpha(self.alpha)]
        most = self.n_centers
        return _core.KernelSettings(
            kind=kernel.kind,
            gamma=None if self.gamma == "scale" else kernel.gamma,
            degree=kernel.degree,
            coef0=kernel.coef0,
            alphas=[alpha for alpha in alphas if alpha is not None],
            most_centres=None if most is None else min(check_count(most, "n_centers"), n_rows),
            fit_intercept=check_flag(self.fit_intercept, "fit_intercept"),
            scale=core_scale(self.scale),
            seed=as_seed(self.random_state) % 2**64,
        )

    def _take_model(self, model: Model, record: Record) -> None:
        kinds = [group.kind for group in model.features.groups]
        require(kinds == [KernelNeurons.kind], "its neurons are not a kernel's")
        super()._take_model(model, record)

    @property
    def _neurons(self) -> KernelNeurons:
        [neurons] = self.__fastelm_model__().features.groups
        assert isinstance(neurons, KernelNeurons)
        return neurons

    @property
    def centers_(self) -> Floats:
        return self._neurons.centres

    @property
    def gamma_(self) -> float:
        return self._neurons.kernel.gamma


def _require_memory(n_centres: int, exact: bool, n_bytes: float) -> None:
    require_memory(
        n_bytes,
        f"a kernel ELM with {n_centres:,} centres",
        "set n_centers, to 2000 say, to take only some of the rows" if exact else "lower n_centers",
    )


@with_parameters
class _Parameters:
    kernel: str = "rbf"
    _: KW_ONLY
    gamma: float | str | None = "scale"
    degree: int = 3
    coef0: float = 1.0
    alpha: float | str = "auto"
    n_centers: int | None = None
    fit_intercept: bool = True
    scale: str | None = "standard"
    random_state: RandomStateLike = None
    n_threads: int | None = None


@with_parameters
class KernelELMClassifier(Classifier, KernelELM, _Parameters):
    """An Extreme Learning Machine whose hidden layer is a kernel, which is kernel ridge regression.

    With scaled training rows X, one-hot targets T and row weights w, the outputs for a row x are::

        k(x, X) A + c,    where (k(X, X) + alpha diag(1 / w)) A = T - c.

    Time grows as N^3 and memory as N^2. With `n_centers`, they grow as N and not at all.

    Parameters
    ----------
    kernel : "rbf", "laplacian", "linear", "poly", "sigmoid", "cosine", "chi2" or "additive_chi2"
        As in `sklearn.metrics.pairwise_kernels`, applied to the scaled features.
    gamma : float, "scale" or "auto"
        As in `SVC`: "scale" is 1 / (d var(X)) of the scaled X, and "auto" is 1 / d.
    degree : int
        Of "poly".
    coef0 : float
        Of "poly" and "sigmoid".
    alpha : float or "auto"
        The ridge penalty, 1 / C in the ELM papers. "auto" takes the one of least leave-one-out
        error.
    n_centers : int, optional
        Centre the kernel on this many distinct rows, drawn at random, and fit to all rows (the
        Nystrom method). By default every row is a centre, and the model is exact.
    fit_intercept : bool
        Whether c is fitted. It is never penalised.
    scale, class_weight, n_threads
        As for `ELMClassifier`.
    random_state : int, Generator, RandomState or None
        Chooses the `n_centers` rows.

    Attributes
    ----------
    centers_ : ndarray of shape (L, d)
        Scaled rows. Those that the others represent to rounding are left out.
    output_weights_ : ndarray of shape (L, K)
        A, with a row for each centre.
    intercept_ : ndarray of shape (K,)
    alpha_, gamma_ : float
        The values in force.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> model = fastelm.KernelELMClassifier("rbf", gamma=0.5).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    ['Iris-setosa']
    """

    _: KW_ONLY
    class_weight: ClassWeight = None


@with_parameters
class KernelELMRegressor(Regressor, KernelELM, _Parameters):
    """A kernel Extreme Learning Machine for one or several numeric targets.

    The parameters and attributes are those of `KernelELMClassifier`, without the classes. For
    one-dimensional y, `output_weights_` is (L,) and `intercept_` a float. Of several targets, each
    gets its own automatic penalty, so `alpha_` is then (M,). `alpha` takes such an array too.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = fastelm.KernelELMRegressor(n_centers=20, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """
