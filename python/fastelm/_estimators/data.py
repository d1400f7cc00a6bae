"""Checks of X, y and weights, in the manner that scikit-learn expects of an estimator."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from fastelm._arrays.validation import as_float_array
from fastelm._model.rows import Rows, check_weights, refuse_stray_class_weights
from fastelm._model.targets import Outputs, Targets, are_whole_numbers, encode_labels

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def check_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as a finite float array or CSR matrix, with its feature names recorded or compared."""
    if not reset and _is_ready(estimator, X):
        return X
    _refuse_masked(X)
    return _usable(validate_data(estimator, X, accept_sparse="csr", dtype=_FLOATS, reset=reset))


def training_rows(estimator: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Outputs]:
    """Check the arguments of `fit`, and record the features and classes in the estimator."""
    rows, meaning = batch_rows(estimator, X, y, sample_weight, reset=True)
    if meaning.classes is not None:
        if len(meaning.classes) < 2:
            raise ValueError("y has only one class; a classifier needs at least two")
        refuse_stray_class_weights(estimator.class_weight, meaning.classes)
        estimator.classes_ = meaning.classes
    return rows, meaning


def batch_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool
) -> tuple[Rows, Outputs]:
    """Check some rows. Their classes, if any, are just those that they hold."""
    _refuse_masked(X)
    classifies = is_classifier(estimator)
    X, y = validate_data(
        estimator,
        X,
        y,
        accept_sparse="csr",
        dtype=_FLOATS,
        reset=reset,
        multi_output=not classifies,
    )
    if classifies:
        targets = Targets(*check_labels(y))
    else:
        y = as_float_array(y, "y", ndim=(1, 2))
        targets = Targets(np.ascontiguousarray(y).reshape(len(y), -1))
    rows = Rows(_usable(X), targets, check_weights(sample_weight, len(y)))
    return rows, Outputs(targets.classes, one_target=not classifies and y.ndim == 1)


def check_labels(y: Any, name: str = "y") -> tuple[NDArray[np.int64], NDArray[Any]]:
    """A code for each label, and the sorted classes that the codes index."""
    codes, classes = encode_labels(y, name)
    if classes.dtype.kind == "f" and not are_whole_numbers(classes):
        raise ValueError(
            f"Unknown label type: continuous. {name} has fractions, as targets of a regression do; "
            "use a regressor, or pass the labels as text"
        )
    return codes.astype(np.int64, copy=False), classes


def _is_ready(estimator: Any, X: Any) -> bool:
    """Whether X can skip scikit-learn's checks, which take longer than one row's arithmetic."""
    return (
        type(X) is np.ndarray
        and X.dtype in _FLOATS
        and X.shape[1:] == (estimator.n_features_in_,)
        and 0 < len(X) < 1000
        and X.flags.aligned
        and "feature_names_in_" not in vars(estimator)
        and math.isfinite(np.abs(X).max())
    )


def _refuse_masked(X: Any) -> None:
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError("X has masked elements; fill or drop them")


def _usable(X: Any) -> Any:
    if not sparse.issparse(X):
        return np.require(X, requirements="A")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
