"""Checks of X, y and weights, in the manner that scikit-learn expects of an estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_X_y
from sklearn.utils.validation import validate_data

from fastelm import _core
from fastelm._backend.types import Floats, Matrix, TableLike, is_frame
from fastelm._backend.validation import (
    as_float_array,
    canonical_csr,
    check_weights,
    dense,
    refuse_masked,
    require_some_weight,
    shared_array,
)
from fastelm._model.collecting import collected
from fastelm._model.kept import Batch
from fastelm._model.ranges import encoded_numbers
from fastelm._model.rows import (
    Rows,
    n_rows_of,
    refuse_stray_class_weights,
    with_absent_rows_replaced,
)
from fastelm._model.targets import Meaning, Targets, are_whole_numbers, encode_labels
from fastelm._model.wild import without_wild_targets
from fastelm._runtime.team import team
from fastelm._tables import Encoding, Table, as_table
from fastelm._tables.frames import is_raw_table

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_FEW_CELLS = 4096  # which cost less to copy than NumPy takes to start a sum


def check_numbers(estimator: BaseEstimator, X: TableLike, *, reset: bool) -> Matrix:
    """X as a finite float array or CSR matrix, with its feature names recorded or compared."""
    refuse_masked(X := shared_array(X, "X"), "X")
    if not reset and _is_ready(estimator, X):
        return X
    # Knowing this spares scikit-learn a second pass over X.
    finite = isinstance(X, np.ndarray) and X.dtype in _FLOATS and not _may_have_gaps(X)
    if isinstance(X, np.ndarray) and X.dtype.kind == "f" and not finite and np.isnan(X).any():
        advice = ", or pass X as a DataFrame, whose gaps are encoded"
        advice = "" if estimator.__fastelm_as_given__ else advice
        raise ValueError(f"X contains NaN. Fill those cells{advice}")
    X = validate_data(
        estimator, X, accept_sparse="csr", dtype=_FLOATS, reset=reset, ensure_all_finite=not finite
    )
    return canonical_csr(X) if sparse.issparse(X) else np.require(X, requirements="A")


def encoded(estimator: BaseEstimator, X: TableLike, encoding: Encoding) -> Matrix:
    """The matrix of new rows.

    A model that was fitted in Python to plain numbers follows scikit-learn, and wants its columns
    in their old order. Any other finds them by name.
    """
    if estimator.__fastelm_as_given__:
        return check_numbers(estimator, X, reset=False)
    if encoding.plain and not encoding.targets:
        if not _needs_encoder(estimator, X):
            X = check_numbers(estimator, X, reset=False)
        else:
            _compare_names(estimator, X)
    return encoding.apply(shared_array(X, "X"), any_form=True)


def record_inputs(estimator: BaseEstimator, encoding: Encoding) -> None:
    estimator.n_features_in_ = len(encoding.inputs)
    if encoding.header:
        estimator.feature_names_in_ = np.array(encoding.inputs, object)


def record_classes(estimator: BaseEstimator, classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise ValueError("y has only one class; a classifier needs at least two")
    refuse_stray_class_weights(estimator.class_weight, classes)
    estimator.classes_ = classes


def training_rows(
    estimator: BaseEstimator, given: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Rows, Meaning]:
    """Check the arguments of `fit`, and record the features and classes in the estimator."""
    (X, targets, weights), meaning = checked_batch(estimator, given, y, sample_weight, None)
    names = getattr(estimator, "feature_names_in_", None)
    if not estimator.__fastelm_as_given__:
        weights = without_wild_targets(targets, weights)
    require_some_weight(weights)
    if estimator.__fastelm_as_given__:
        encoding = Encoding.of_numbers(X.shape[1] if names is None else names)
    elif isinstance(X, Table):
        encoding, X = Encoding.learn_and_apply(X, weights, estimator.__fastelm_codes__)
        record_inputs(estimator, encoding)
    else:
        with team(estimator.n_threads) as t:
            encoding, X = encoded_numbers(X, weights, names, t)
    if meaning.classifies:
        record_classes(estimator, meaning.labels(targets.n_outputs))
    return Rows(X, targets, weights, encoding), meaning.of_rows(targets, weights)


def checked_batch(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, earlier: Encoding | None
) -> tuple[Batch, Meaning]:
    """Check the first rows, or more for an `earlier` encoding. Their classes are just their own."""
    X, y, sample_weight = collected(X, y=y, sample_weight=sample_weight)
    if sample_weight is not None and (n_rows := n_rows_of(X)):
        weights = check_weights(sample_weight, n_rows)
        X, y = with_absent_rows_replaced(X, weights), with_absent_rows_replaced(y, weights)
    refuse_masked(y, "y")
    plain = earlier is None or (earlier.plain and not earlier.targets)
    numbers = plain and not _needs_encoder(estimator, X)
    if earlier is not None and plain and not numbers:
        _compare_names(estimator, X)
    X = check_numbers(estimator, X, reset=earlier is None) if numbers else as_table(X)
    n_rows = X.shape[0]
    targets, meaning = _checked_targets(estimator, y, n_rows)
    return Batch(X, targets, check_weights(sample_weight, n_rows)), meaning


def _checked_targets(estimator: BaseEstimator, y: Any, n_rows: int) -> tuple[Targets, Meaning]:
    classifies = isinstance(estimator, ClassifierMixin)
    multilabel = estimator.__fastelm_multilabel__ and _has_several_columns(y)
    several = multilabel or not classifies
    integers = getattr(getattr(y, "dtype", None), "kind", "") in ("i", "u")
    if classifies and integers and not sparse.issparse(y):
        y = np.asarray(y)  # scikit-learn makes floats of pandas' Int64, in which long labels merge
    if not _are_ready_targets(y, n_rows, several):
        _, y = check_X_y(np.zeros((n_rows, 1)), y, multi_output=several, estimator=estimator)
    if multilabel:
        if estimator.class_weight is not None:
            raise ValueError(
                "class_weight needs one class for each row, but y is a matrix of labels; "
                "weigh the rows by sample_weight instead"
            )
        return Targets(_label_signs(dense(y))), Meaning(multilabel=True)
    if classifies:
        targets = Targets(*check_labels(y))
        return targets, Meaning(targets.classes)
    y = as_float_array(y, "y", ndim=(1, 2))
    return Targets(np.ascontiguousarray(y).reshape(len(y), -1)), Meaning(one_target=y.ndim == 1)


def _has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def _label_signs(y: np.ndarray) -> Floats:
    present = y == 1
    if not (present | (y == 0)).all():
        raise ValueError(
            "y has several columns, so each is a label, and must hold only 0 and 1; "
            "for several targets with classes of their own, fit a model to each"
        )
    return np.ascontiguousarray(np.where(present, 1.0, -1.0))


def check_labels(y: ArrayLike, name: str = "y") -> tuple[NDArray[np.int64], np.ndarray]:
    """A code for each label, and the sorted classes that the codes index."""
    codes, classes = encode_labels(y, name)
    if classes.dtype.kind == "f" and not are_whole_numbers(classes):
        raise ValueError(
            f"Unknown label type: continuous. {name} has fractions, as targets of a regression do; "
            "use a regressor, or pass the labels as text"
        )
    return codes.astype(np.int64, copy=False), classes


def _compare_names(estimator: BaseEstimator, X: TableLike) -> None:
    if is_frame(X) and not isinstance(X, Table):
        validate_data(estimator, X, reset=False, skip_check_array=True)


def _needs_encoder(estimator: BaseEstimator, X: TableLike) -> bool:
    if estimator.__fastelm_as_given__:
        return False
    return estimator.__fastelm_raw_arrays__ or is_raw_table(X)


def _is_ready(estimator: BaseEstimator, X: TableLike) -> bool:
    """Whether X can skip scikit-learn's checks, which take longer than one row's arithmetic."""
    return (
        type(X) is np.ndarray
        and X.dtype in _FLOATS
        and X.shape[1:] == (estimator.n_features_in_,)
        and len(X) > 0
        and X.flags.aligned
        and not hasattr(estimator, "feature_names_in_")
        and not _may_have_gaps(X)
    )


def _are_ready_targets(y: Any, n_rows: int, several: bool) -> bool:
    """The same of y, which may have `several` columns."""
    return (
        type(y) is np.ndarray
        and 1 <= y.ndim <= 1 + several
        and len(y) == n_rows
        and y.size > 0
        and (y.dtype.kind in "biuU" or (y.dtype in _FLOATS and not _may_have_gaps(y)))
    )


def _may_have_gaps(X: np.ndarray) -> bool:
    if X.size <= _FEW_CELLS and X.flags.aligned:
        return not _core.all_finite(X.ravel())
    with np.errstate(all="ignore"):
        return not np.isfinite(X.sum())
