"""ELMClassifier and ELMRegressor."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from fastelm._arrays.activation import Activation
from fastelm._arrays.layer import RandomStateLike
from fastelm._arrays.validation import as_float_array
from fastelm._estimators.base import BaseELM
from fastelm._estimators.data import (
    Rows,
    all_or_nothing,
    check_labels,
    check_pair,
    check_weights,
    class_factors,
    refuse_stray_class_weights,
)


def labelled_rows(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Rows:
    """Check the arguments of a classifier's `fit`, and record its features and classes."""
    X, y = check_pair(estimator, X, y, reset=True)
    codes, estimator.classes_ = check_labels(y)
    if len(estimator.classes_) < 2:
        raise ValueError("y has only one class; a classifier needs at least two")
    refuse_stray_class_weights(estimator.class_weight, estimator.classes_)
    return Rows(X, codes, check_weights(sample_weight, len(codes)))


def numeric_rows(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
) -> tuple[Rows, bool]:
    """Check the arguments of a regressor's `fit`. Also tells whether y is one-dimensional."""
    X, y = check_pair(estimator, X, y, reset=reset, multi_output=True)
    y = as_float_array(y, "y", ndim=(1, 2))
    targets = np.ascontiguousarray(y).reshape(len(y), -1)
    return Rows(X, targets, check_weights(sample_weight, len(y))), y.ndim == 1


def decision_values(outputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """scikit-learn's convention: with two classes, one column that is positive for the second."""
    return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs


class ELMClassifier(ClassifierMixin, BaseELM):
    """An Extreme Learning Machine: a random hidden layer, and output weights by least squares.

    With H = f(scaled(X) W + b), (N, L), one-hot targets T, (N, K), and row weights w, it minimises

        sum_i w_i |H_i B + c - T_i|^2 + alpha |B|^2

    over B and c, and predicts the class of the largest output. `alpha=0, fit_intercept=False` is
    the classic B = pinv(H) T.

    Parameters
    ----------
    n_hidden : int
        The number of neurons, L.
    activation : str or Activation
    alpha : float or "auto"
        The ridge penalty. "auto" takes the one of least leave-one-out error.
    fit_intercept : bool
        Whether c is fitted. It is never penalised.
    dropout : float in [0, 1)
        The probability of dropping a hidden output in training.
    dropout_method : "expected" or "sampled"
        Average the loss over all masks exactly, or draw one mask for each row.
    scale : "standard", "minmax", "l2" or None
        The scaling of the features, learnt from the training rows.
    weight_scale : float or "auto"
        The factor on W, which is drawn from U(-1, 1) as b is. "auto" is sqrt(3 / d).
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
    output_weights_ : ndarray of shape (L, K)
    intercept_ : ndarray of shape (K,)
    alpha_, weight_scale_ : float
        The values in force.
    classes_ : ndarray of shape (K,)
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _classifies = True

    def __init__(
        self,
        n_hidden: int = 500,
        activation: str | Activation = "mish",
        *,
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        dropout: float = 0.0,
        dropout_method: str = "expected",
        scale: str | None = "standard",
        weight_scale: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.dropout = dropout
        self.dropout_method = dropout_method
        self.scale = scale
        self.weight_scale = weight_scale
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X, (N, d), dense or sparse, and labels y, (N,). If it fails, nothing changes."""
        with all_or_nothing(self, afresh=True) as draft:
            rows = labelled_rows(draft, X, y, sample_weight)
            draft._classes_may_grow = False
            draft._fit(draft._weighted(rows), len(draft.classes_))
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of any size to the rows seen so far. If it is refused, nothing changes.

        Once `classes` has been given, or after `fit`, other labels are refused. Until then each
        new label adds a class. The scaling is that of the first 256 rows, or of the whole batch
        that brings the stream past them.
        """
        if isinstance(self.class_weight, str):
            raise ValueError(
                "partial_fit cannot know the class totals that class_weight='balanced' needs; "
                "pass a dict of weights"
            )
        first = not self._is_fitted()
        with all_or_nothing(self, afresh=first) as draft:
            X, y = check_pair(draft, X, y, reset=first)
            codes, labels = check_labels(y)
            if first:
                draft.classes_, draft._classes_may_grow = labels[:0], True
            if classes is not None:
                draft._fix_classes(check_labels(np.asarray(classes), "classes")[1])
            elif draft._classes_may_grow:
                draft._grow_classes(labels)
            places = pd.Index(draft.classes_).get_indexer(labels).astype(np.int64)
            if places.min() < 0:
                raise ValueError(
                    f"y has the labels {labels[places < 0].tolist()}, which are not among the "
                    f"classes {draft.classes_.tolist()}; list all in the first call's `classes`"
                )
            rows = Rows(X, places[codes], check_weights(sample_weight, len(codes)))
            draft._add_batch(draft._weighted(rows), len(draft.classes_))
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The outputs, (N, K); with two classes, the second less the first, (N,)."""
        return decision_values(self._outputs(X)[0])

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of the largest output for each row of X, (N,)."""
        winners = self._outputs(X)[0].argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Probabilities, (N, K), calibrated on held-out outputs. The largest is `predict`'s."""
        return self._probabilities(self._outputs(X)[0])

    def _weighted(self, rows: Rows) -> Rows:
        if self.class_weight is None:
            return rows
        factors = class_factors(self.class_weight, self.classes_, rows)
        return rows._replace(weights=rows.weights * factors[rows.targets])

    def _fix_classes(self, named: NDArray[Any]) -> None:
        if self._classes_may_grow:
            self._grow_classes(named)
            refuse_stray_class_weights(self.class_weight, named)
        if not np.array_equal(named, self.classes_):
            raise ValueError(
                f"classes={named.tolist()} differs from the model's, {self.classes_.tolist()}; "
                "leave it out, or call fit to start afresh"
            )
        self._classes_may_grow: bool = False

    def _grow_classes(self, labels: NDArray[Any]) -> None:
        """A new class is a column of T that has been zero so far."""
        known: NDArray[Any] = self.classes_
        if len(known) and isinstance(known[0], str) != isinstance(labels[0], str):
            raise ValueError(
                f"the labels {labels.tolist()} are unlike the classes {known.tolist()}"
            )
        self.classes_: NDArray[Any] = np.union1d(known, labels)
        if not self._is_fitted() or self._evidence is None or len(self.classes_) == len(known):
            return
        places = np.searchsorted(self.classes_, known)
        new = np.searchsorted(known, np.delete(self.classes_, places)) + self._settings.n_hidden
        self._evidence = self._evidence | {
            name: np.ascontiguousarray(np.insert(self._evidence[name], new, 0, axis))
            for name, axis in (("sample", 1), ("mean", 0), ("moments", 0))
        }
        if self._first_rows is not None:
            self._first_rows = self._first_rows._replace(targets=places[self._first_rows.targets])


class ELMRegressor(RegressorMixin, BaseELM):
    """An Extreme Learning Machine for one or several numeric targets.

    With H = f(scaled(X) W + b), (N, L), targets y, (N,) or (N, M), and row weights w, it minimises

        sum_i w_i |H_i B + c - y_i|^2 + alpha |B|^2

    The parameters and attributes are those of `ELMClassifier`, without the classes.
    `output_weights_` is (L, M) and `intercept_` (M,); for one-dimensional y, (L,) and a float.
    "auto" chooses one `alpha` for all targets, each error taken against its target's variance.
    """

    _classifies = False

    def __init__(
        self,
        n_hidden: int = 500,
        activation: str | Activation = "mish",
        *,
        alpha: float | str = "auto",
        fit_intercept: bool = True,
        dropout: float = 0.0,
        dropout_method: str = "expected",
        scale: str | None = "standard",
        weight_scale: float | str = 1.0,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.dropout = dropout
        self.dropout_method = dropout_method
        self.scale = scale
        self.weight_scale = weight_scale
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X, (N, d), dense or sparse, and y, (N,) or (N, M). A failure changes nothing."""
        with all_or_nothing(self, afresh=True) as draft:
            rows, draft._one_target = numeric_rows(draft, X, y, sample_weight)
            draft._fit(rows, rows.targets.shape[1])
        return self

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add a batch of any size to the rows seen so far. If it is refused, nothing changes.

        The scaling is that of the first 256 rows, or of the whole batch that brings the stream
        past them.
        """
        first = not self._is_fitted()
        with all_or_nothing(self, afresh=first) as draft:
            rows, one_target = numeric_rows(draft, X, y, sample_weight, reset=first)
            n_outputs = rows.targets.shape[1]
            if first:
                draft._one_target = one_target
            elif evidence := draft._evidence:
                before = len(evidence["mean"]) - evidence["n_neurons"]
                if n_outputs != before:
                    raise ValueError(f"y has {n_outputs} targets, but the model has {before}")
            draft._add_batch(rows, n_outputs)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The outputs for X, (N, d), shaped like the y of `fit` and in the float type of X."""
        outputs, dtype = self._outputs(X)
        return (outputs[:, 0] if self._one_target else outputs).astype(dtype, copy=False)
