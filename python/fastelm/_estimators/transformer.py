"""The hidden layer alone, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm import _core
from fastelm._arrays.activation import Activation, as_activation
from fastelm._arrays.layer import RandomStateLike, draw_layer, hidden_matrix, resolve_weight_scale
from fastelm._arrays.validation import core_features
from fastelm._estimators.base import core_network
from fastelm._estimators.data import all_or_nothing, check_features
from fastelm._model.scaling import Scaler
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team


class RandomLayer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Random features H = f(X W + b), (N, L), for any model to build on. X is not scaled.

    Parameters
    ----------
    n_hidden, activation, weight_scale, random_state, n_threads
        As for `ELMClassifier`.

    Attributes
    ----------
    input_weights_ : ndarray of shape (d, L)
    biases_ : ndarray of shape (L,)
    """

    def __init__(
        self,
        n_hidden: int = 500,
        activation: str | Activation = "mish",
        *,
        weight_scale: float | str = 1.0,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.weight_scale = weight_scale
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.biases_)

    def fit(self, X: Any, y: object = None) -> Self:
        """Draw a layer for the features of X, (N, d). Its values, and y, are not used."""
        with all_or_nothing(self, afresh=True) as draft:
            n_features = check_features(draft, X, reset=True).shape[1]
            draft._activation = as_activation(self.activation)
            factor = resolve_weight_scale(self.weight_scale, n_features)
            W, draft.biases_, draft._slopes = draw_layer(
                n_features, self.n_hidden, self.random_state
            )
            W *= factor
            draft.input_weights_ = W
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """H, (N, L): dense also for a sparse X, and in the float type of X."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        W, b, slopes = layer = self.input_weights_, self.biases_, self._slopes
        with team(self.n_threads) as t:
            if isinstance(X, np.ndarray):
                return hidden_matrix(X, W, b, self._activation, slopes, t)
            require_memory(
                12 * X.shape[0] * len(b), "the hidden outputs", "pass fewer rows at a time"
            )
            network = core_network(layer, self._activation, Scaler.fit(X, None, t))
            return _core.hidden_outputs(t, core_features(X), network).T.astype(X.dtype, copy=False)
