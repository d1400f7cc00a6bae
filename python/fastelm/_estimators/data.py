"""Checks of X, y and weights, and the forms in which the core takes them."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from fastelm._arrays.validation import as_float_array
from fastelm._model.targets import are_whole_numbers, encode_labels

Estimator = TypeVar("Estimator", bound=BaseEstimator)

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Rows(NamedTuple):
    """Checked training rows: X (N, d), class codes (N,) or targets (N, M), and weights (N,)."""

    X: Any
    targets: NDArray[Any]
    weights: NDArray[np.float64]


@contextmanager
def all_or_nothing(estimator: Estimator, *, afresh: bool) -> Iterator[Estimator]:
    """Yield a copy to fit, whose state replaces the estimator's in one step if all goes well.

    The copy shares its arrays with the estimator, so they are to be replaced and never written to.
    """
    draft = copy.copy(estimator)
    for name in list(vars(draft)) if afresh else []:
        if name.endswith("_") or name in getattr(draft, "_private_state", ()):
            delattr(draft, name)
    yield draft
    estimator.__dict__ = draft.__dict__


def check_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """X as a finite float array or CSR matrix, with its feature names recorded or compared."""
    _refuse_masked(X)
    return _usable(validate_data(estimator, X, accept_sparse="csr", dtype=FLOATS, reset=reset))


def check_pair(estimator: BaseEstimator, X: Any, y: Any, *, reset: bool, **options: Any) -> Any:
    """`check_features`, and y as an array with a row for each row of X."""
    _refuse_masked(X)
    X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=FLOATS, reset=reset, **options)
    return _usable(X), y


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


def check_labels(y: Any, name: str = "y") -> tuple[NDArray[np.int64], NDArray[Any]]:
    """A code for each label, and the sorted classes that the codes index."""
    codes, classes = encode_labels(y, name)
    if classes.dtype.kind == "f" and not are_whole_numbers(classes):
        raise ValueError(
            f"Unknown label type: continuous. {name} has fractions, as targets of a regression do; "
            "use ELMRegressor, or pass the labels as text"
        )
    return codes.astype(np.int64, copy=False), classes


def check_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_float_array(sample_weight, "sample_weight", ndim=(0, 1))
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if weights.min() < 0:
        raise ValueError("sample_weight has negative values; a weight must be at least zero")
    return weights * np.ones(n_rows)


def require_some_weight(weights: NDArray[np.float64]) -> None:
    if not weights.any():
        raise ValueError("every row has a weight of zero; give at least one a positive weight")


def class_factors(class_weight: Any, classes: NDArray[Any], rows: Rows) -> NDArray[np.float64]:
    """The factor on the weights of each class. "balanced" gives each the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(rows.targets, rows.weights, len(classes))
        present = totals > 0
        return np.divide(totals.sum(), present.sum() * totals, out=present * 1.0, where=present)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be 'balanced', a dict or None, not {class_weight!r}")
    factors = as_float_array([class_weight.get(label, 1) for label in classes], "class_weight", 1)
    if factors.min() < 0:
        raise ValueError("class_weight has negative values; a weight must be at least zero")
    return factors


def refuse_stray_class_weights(class_weight: Any, classes: NDArray[Any]) -> None:
    """A key that is no class, beside a class that has no key, is taken for a misspelling."""
    if isinstance(class_weight, dict):
        keys, labels = set(class_weight), set(classes)
        if keys - labels and labels - keys:
            raise ValueError(
                f"class_weight names {list(keys - labels)}, but the classes are {classes.tolist()}"
            )
