"""KernelELMClassifier and KernelELMRegressor."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastelm._backend.layer import RandomStateLike, as_seed
from fastelm._estimators.base import Classifier, Regressor
from fastelm._estimators.data import training_rows
from fastelm._estimators.readout import ExposedReadout
from fastelm._model.kernel_ridge import KernelRidge
from fastelm._model.kernels import KernelNeurons
from fastelm._model.record import Record, require
from fastelm._runtime.team import team


class KernelELM(ExposedReadout):
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X, (N, d), dense or sparse, and y. If it fails, nothing changes."""
        ridge = KernelRidge.of(self, as_seed(self.random_state))
        with self._draft() as draft:
            rows, meaning = training_rows(draft, X, y, sample_weight)
            rows = rows.weighted(rows.class_factors(vars(self).get("class_weight")))
            with team(self.n_threads) as t:
                draft._model = ridge.fit(rows, meaning, t)
        return self

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        estimator = super().__fastelm_read__(record)
        kinds = [group.kind for group in estimator._model.features.groups]
        require(kinds == [KernelNeurons.kind], "its neurons are not a kernel's")
        return estimator

    @property
    def _neurons(self) -> KernelNeurons:
        [neurons] = self.__fastelm_model__().features.groups
        assert isinstance(neurons, KernelNeurons)
        return neurons

    @property
    def centers_(self) -> NDArray[np.float64]:
        return self._neurons.centres

    @property
    def gamma_(self) -> float:
        return self._neurons.kernel.gamma


class KernelELMClassifier(Classifier, KernelELM):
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

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        alpha: float | str = "auto",
        n_centers: int | None = None,
        fit_intercept: bool = True,
        scale: str | None = "standard",
        class_weight: dict[Any, float] | str | None = None,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.alpha = alpha
        self.n_centers = n_centers
        self.fit_intercept = fit_intercept
        self.scale = scale
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_threads = n_threads


class KernelELMRegressor(Regressor, KernelELM):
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

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | str | None = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        alpha: float | str = "auto",
        n_centers: int | None = None,
        fit_intercept: bool = True,
        scale: str | None = "standard",
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.alpha = alpha
        self.n_centers = n_centers
        self.fit_intercept = fit_intercept
        self.scale = scale
        self.random_state = random_state
        self.n_threads = n_threads
