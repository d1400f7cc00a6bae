"""ELMClassifier and ELMRegressor, and the `partial_fit` that the readouts share with them."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fastelm._backend.activation import ActivationLike
from fastelm._backend.layer import RandomStateLike
from fastelm._backend.types import ClassWeight, TableLike
from fastelm._backend.validation import check_flag, shared_array
from fastelm._estimators.base import Classifier, Regressor, with_parameters
from fastelm._estimators.data import check_labels
from fastelm._estimators.readout import ExposedLayers
from fastelm._estimators.single import SingleELM
from fastelm._model.fitted import Model
from fastelm._model.given import GIVEN
from fastelm._model.kept import Batch
from fastelm._model.record import Record
from fastelm._model.rows import refuse_stray_class_weights
from fastelm._model.targets import Meaning, Targets
from fastelm._model.training import Training
from fastelm._runtime.team import team


def _places_among(classes: np.ndarray, labels: np.ndarray) -> NDArray[np.int64] | None:
    """Of labels that are all among the sorted classes, and of their kind; else None."""
    if not len(classes) or classes.dtype.kind != labels.dtype.kind or labels.dtype == object:
        return None
    places = classes.searchsorted(labels).astype(np.int64, copy=False)
    return places if classes.take(places, mode="clip").tolist() == labels.tolist() else None


class SingleClassifier(Classifier, SingleELM):
    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of any size to the rows seen so far. If it is refused, nothing changes.

        Each new label adds a class, also after `fit` or `load`. Once `classes` has been given,
        other labels are refused.
        """
        if isinstance(self.class_weight, str):
            raise ValueError(
                "partial_fit cannot know the class totals that class_weight='balanced' needs; "
                "pass a dict of weights"
            )
        first = not self.__sklearn_is_fitted__()
        with self._draft(afresh=False) as draft:
            if draft._skips(X, sample_weight):
                return self
            rows, meaning = draft._batch(X, y, sample_weight)
            if first:
                draft._classes_may_grow = True
            elif meaning.multilabel != draft._stream.training.meaning.multilabel:
                raise ValueError(
                    "y must be a matrix of labels in every batch, or in none; "
                    "call fit to start afresh"
                )
            classes = shared_array(classes, "classes")
            if not (classes is None or draft._classes_may_grow or meaning.multilabel):
                classes = None if np.array_equal(classes, draft.classes_) else classes
            named = None if classes is None else check_labels(np.asarray(classes), "classes")[1]
            if meaning.multilabel:
                draft._number_labels(rows.targets.n_outputs, named)
            else:
                rows = rows._replace(targets=draft._among_classes(rows.targets, named))
                meaning = Meaning(draft.classes_)
            draft._add_batch(rows, meaning)
        return self

    def _number_labels(self, n_labels: int, named: np.ndarray | None) -> None:
        self.classes_: np.ndarray = np.arange(n_labels)
        if named is not None and len(named) != n_labels:
            raise ValueError(f"classes names {len(named)} labels, but y has {n_labels} columns")

    def _among_classes(self, targets: Targets, named: np.ndarray | None) -> Targets:
        """A batch's targets under the model's classes, which grow by its own or the `named`."""
        labels = np.asarray(targets.classes)
        if not hasattr(self, "classes_"):
            self.classes_ = labels[:0]
        if named is not None:
            self._fix_classes(named)
        if (known := _places_among(self.classes_, labels)) is not None:
            return Targets(known[targets.values], self.classes_)
        if self._classes_may_grow:
            self._grow_classes(labels)
            places = self.classes_.searchsorted(labels)
        else:
            places = pd.Index(self.classes_).get_indexer(labels)
        if places.min() < 0:
            raise ValueError(
                f"y has the labels {labels[places < 0].tolist()}, which are not among the classes "
                f"{self.classes_.tolist()} that `classes` fixed; list all there, or never pass it"
            )
        return Targets(places.astype(np.int64)[targets.values], self.classes_)

    def _fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Training, Model]:
        self._classes_may_grow = True
        return super()._fit(X, y, sample_weight)

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        record.fields["classes_may_grow"] = self._classes_may_grow

    def _take_model(self, model: Model, record: Record) -> None:
        super()._take_model(model, record)
        self._classes_may_grow = check_flag(record.fields["classes_may_grow"], "classes_may_grow")

    def _fix_classes(self, named: np.ndarray) -> None:
        if self._classes_may_grow:
            self._grow_classes(named)
            refuse_stray_class_weights(self.class_weight, named)
        if not np.array_equal(named, self.classes_):
            raise ValueError(
                f"classes={named.tolist()} differs from the model's, {self.classes_.tolist()}; "
                "leave it out, or call fit to start afresh"
            )
        self._classes_may_grow = False

    def _grow_classes(self, labels: np.ndarray) -> None:
        known: np.ndarray = self.classes_
        if len(known) and isinstance(known[0], str) != isinstance(labels[0], str):
            raise ValueError(
                f"the labels {labels.tolist()} are unlike the classes {known.tolist()}"
            )
        classes = np.union1d(known, labels)
        if len(classes) == len(known):  # 1.0 is no reason to make floats of the classes
            return
        self.classes_ = classes
        if len(known):  # there have been rows
            with team(self.n_threads) as t:
                self._stream = self._stream.with_classes(self.classes_, t)


class SingleRegressor(Regressor, SingleELM):
    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of any size to the rows seen so far. If it is refused, nothing changes."""
        with self._draft(afresh=False) as draft:
            if not draft._skips(X, sample_weight):
                draft._add_batch(*draft._batch(X, y, sample_weight))
        return self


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
