"""ELMClassifier and ELMRegressor."""

from __future__ import annotations

from dataclasses import KW_ONLY

from numpy.typing import ArrayLike

from fastelm._backend.activation import ActivationLike
from fastelm._backend.layer import RandomStateLike
from fastelm._backend.types import ClassWeight
from fastelm._estimators.base import with_parameters
from fastelm._estimators.classes import SingleClassifier
from fastelm._estimators.readout import ExposedLayers
from fastelm._estimators.single import SingleELM, SingleRegressor
from fastelm._model.fitted import Model
from fastelm._model.given import GIVEN
from fastelm._model.kept import Batch
from fastelm._model.record import Record
from fastelm._model.targets import Meaning


class _Layered(ExposedLayers, SingleELM):
    @property
    def weight_scale_(self) -> float:
        return self._solved()[0].settings.weight_scale

    def _add_batch(self, batch: Batch, meaning: Meaning) -> None:
        super()._add_batch(batch, meaning)
        if not isinstance(self.init, str) and not self._stream.training.encoding.plain:
            self._solved()  # it may encode the table anew, and a misfit has to refuse this batch

    def _take_model(self, model: Model, record: Record) -> None:
        super()._take_model(model, record)
        if record.fields["params"].get("init") == GIVEN:
            layer = model.features.layer
            self.set_params(init=(layer.weights.copy(), layer.biases.copy()))


@with_parameters
class _Parameters:
    n_hidden: int = 500
    activation: ActivationLike = "mish"
    _: KW_ONLY
    alpha: float | str = "auto"
    fit_intercept: bool = True
    dropout: float = 0.0
    dropout_method: str = "expected"
    scale: str | None = "standard"
    weight_scale: float | str = 1.0
    init: str | tuple[ArrayLike, ArrayLike | None] = "uniform"
    direct_links: bool = False
    depth: int = 1
    forgetting: float = 1.0
    random_state: RandomStateLike = None
    n_threads: int | None = None


@with_parameters
class ELMClassifier(SingleClassifier, _Layered, _Parameters):
    """An Extreme Learning Machine: a random hidden layer, and output weights by least squares.

    With H = f(scaled(X) W + b), (N, L), one-hot targets T, (N, K), and row weights w,
    it minimises::

        sum_i w_i |H_i B + c - T_i|^2 + alpha |B|^2

    over B and c, and predicts the class of the largest output. `alpha=0, fit_intercept=False` is
    the classic B = pinv(H) T.

    Parameters
    ----------
    n_hidden : int
        The number of neurons, L.
    activation : str, Activation or callable
        A callable is a function of a NumPy array; see `Activation.custom`.
    alpha : float or "auto"
        The ridge penalty. "auto" takes the one of least leave-one-out error.
    fit_intercept : bool
        Whether c is fitted. It is never penalised.
    dropout : float in [0, 1)
        The probability of dropping a hidden output in training.
    dropout_method : "expected" or "sampled"
        Average the loss over all masks exactly, or draw one mask for each row.
    scale : "standard", "minmax", "robust", "l2" or None
        The scaling of the features, learnt from the training rows.
    weight_scale : float or "auto"
        The factor on W. "auto" gives X W a variance of 1: for uniform weights, sqrt(3 / d).
    init : "uniform", "normal", "orthogonal" or (W, b)
        How W and b are drawn; see `random_layer`. Or a layer of your own, W (d, L) and b (L,) or
        None, which is copied and used as given: it sets the width in the place of `n_hidden`, and
        `weight_scale` must stay 1. `scale` still acts on X; with None, H is f(X W + b).
    direct_links : bool
        Whether H begins with the scaled X itself, which makes the model an RVFL network.
    depth : int
        The number of random layers, each of `n_hidden` neurons and feeding the next. H holds the
        last one's outputs, or with direct links those of all.
    forgetting : float in (0, 1]
        `partial_fit` multiplies a row's weight by this for each later row. `fit` does not.
    class_weight : dict, "balanced" or None
        Factors on the row weights, by class.
    random_state : int, Generator, RandomState or None
        An integer gives the layer of `random_layer`, and fixes the masks.
    n_threads : int, optional
        By default, every core that the process may use. It never changes a result.

    Attributes
    ----------
    input_weights_ : ndarray of shape (d, L)
        W, with `weight_scale_` applied. It acts on the scaled features.
    biases_ : ndarray of shape (L,)
    layers_ : list of (W, b)
        Those of each of the `depth` layers.
    output_weights_ : ndarray of shape (L, K)
        With direct links it has d + depth L rows: first the features', then each layer's.
    intercept_ : ndarray of shape (K,)
    alpha_, weight_scale_ : float
        The values in force.
    classes_ : ndarray of shape (K,)
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> model = fastelm.ELMClassifier(50, random_state=0).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    ['Iris-setosa']
    """

    _: KW_ONLY
    class_weight: ClassWeight = None


@with_parameters
class ELMRegressor(SingleRegressor, _Layered, _Parameters):
    """An Extreme Learning Machine for one or several numeric targets.

    With H = f(scaled(X) W + b), (N, L), targets y, (N,) or (N, M), and row weights w,
    it minimises::

        sum_i w_i |H_i B + c - y_i|^2 + alpha |B|^2

    The parameters and attributes are those of `ELMClassifier`, without the classes.
    `output_weights_` is (L, M) and `intercept_` (M,); for one-dimensional y, (L,) and a float.
    "auto" chooses a penalty for each target. With several, `alpha_` is (M,), and `alpha` takes it.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = fastelm.ELMRegressor(50, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2)
    array([1.])
    """
