"""The hidden layer alone, as a scikit-learn transformer."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm._backend.activation import ActivationLike, as_activation, takes_slopes
from fastelm._backend.layer import RandomStateLike, as_seed, hidden
from fastelm._backend.types import Floats, TableLike
from fastelm._estimators.base import Estimator, with_parameters
from fastelm._estimators.data import check_numbers, encoded, record_inputs
from fastelm._model.features import FeatureMap, Recipe
from fastelm._model.fitted import read_encoding, write_encoding
from fastelm._model.record import Record
from fastelm._model.scaling import Scaler
from fastelm._runtime.team import team
from fastelm._tables import Encoding
from fastelm._tables.frames import is_raw_table


@with_parameters
class RandomLayer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Random features H = f(X W + b), (N, L), for any model to build on. X is not scaled.

    Parameters
    ----------
    n_hidden, activation, weight_scale, init, random_state, n_threads
        As for `ELMClassifier`.

    Attributes
    ----------
    input_weights_ : ndarray of shape (d, L)
    biases_ : ndarray of shape (L,)

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> fastelm.RandomLayer(20, "tanh", random_state=0).fit_transform(np.eye(3)).shape
    (3, 20)
    """

    n_hidden: int = 500
    activation: ActivationLike = "mish"
    _: KW_ONLY
    weight_scale: float | str = 1.0
    init: str = "uniform"
    random_state: RandomStateLike = None
    n_threads: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def input_weights_(self) -> Floats:
        return self.__fastelm_parts__()[0].layer.weights

    @property
    def biases_(self) -> Floats:
        return self.__fastelm_parts__()[0].layer.biases

    @property
    def _n_features_out(self) -> int:
        return len(self.biases_)

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Draw a layer for the features of X, (N, d). A raw frame is encoded first."""
        with self._draft() as draft:
            if is_raw_table(X):
                draft._encoding = Encoding.learn(X)
                record_inputs(draft, draft._encoding)
            else:
                width = check_numbers(draft, X, reset=True).shape[1]
                names = getattr(draft, "feature_names_in_", None)
                draft._encoding = Encoding.of_numbers(width if names is None else names)
            activation, seed = as_activation(self.activation), as_seed(self.random_state)
            recipe = Recipe(self.n_hidden, activation, self.weight_scale, seed, self.init)
            draft._features = recipe.draw(Scaler.fixed(draft._encoding.n_outputs))
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """H, (N, L): dense also for a sparse X, and in the float type of X."""
        features, encoding = self.__fastelm_parts__()
        X, layer = encoded(self, X, encoding), features.layer
        if isinstance(X, np.ndarray):
            W, b = (a.astype(X.dtype, copy=False) for a in (layer.weights, layer.biases))
            slopes = layer.slopes if takes_slopes(layer.activation) else None
            return hidden(X, W, b, layer.activation, slopes=slopes, n_threads=self.n_threads)
        with team(self.n_threads) as t:  # this reads only the rows of W that X's entries need
            return features.matrix(X, t).astype(X.dtype, copy=False)

    def __fastelm_parts__(self) -> tuple[FeatureMap, Encoding]:
        check_is_fitted(self)
        return self._features, self._encoding

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        self._features.write(record)
        write_encoding(self._encoding, record)

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        estimator, features = super().__fastelm_read__(record), FeatureMap.read(record)
        estimator._features = features
        estimator._encoding = read_encoding(record, features)
        record_inputs(estimator, estimator._encoding)
        return estimator
