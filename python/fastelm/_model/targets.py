"""What y means: classes or numbers, and the matrix T that an ELM is fitted to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fastelm._backend.validation import as_float_array, check_flag, refuse_masked
from fastelm._model.record import Record, require
from fastelm._model.values import decode_classes, encode_classes

TASKS = ("auto", "classification", "regression")
MAX_AUTO_CLASSES = 20
# Targets fit float32 if it rounds them by at most this share of their range, and their size leaves
# room for output weights that are far smaller or larger.
_FLOAT32_STEP, _FLOAT32_SIZES = 1e-5, (1e-20, 1e20)


@dataclass(frozen=True, eq=False)
class Targets:
    """Class codes, (N,), that index the sorted `classes`; or numbers, (N, M), and no classes."""

    values: np.ndarray
    classes: np.ndarray | None = None

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def n_outputs(self) -> int:
        return self.values.shape[1] if self.classes is None else len(self.classes)

    @cached_property
    def unit(self) -> np.ndarray:
        """A power of two near each target's size, in which squares neither overflow nor vanish."""
        return np.ldexp(0.5, np.frexp(np.abs(self.values).max(axis=0))[1])

    def take(self, rows: np.ndarray | slice) -> Targets:
        return Targets(self.values[rows], self.classes)

    def ends(self, weights: np.ndarray) -> np.ndarray:
        """Each target's least and greatest value in rows with weight, (M, 2); none for classes."""
        if self.classes is not None:
            return np.empty((0, 2))
        values = self.values[weights > 0]
        return np.column_stack([values.min(0, initial=np.inf), values.max(0, initial=-np.inf)])

    def matrix(self) -> np.ndarray:
        """T, (N, M): the numbers, or one column of zeros and ones for each class."""
        if self.classes is None:
            return self.values
        return (self.values[:, None] == np.arange(len(self.classes))).astype(np.float64)

    def as_given(self) -> np.ndarray:
        """y as scikit-learn has it: labels or one target, (N,), or else several, (N, M)."""
        if self.classes is not None:
            return self.classes[self.values]
        return self.values[:, 0] if self.n_outputs == 1 else self.values


@dataclass(frozen=True, eq=False)
class Meaning:
    """What a model's outputs stand for: `classes`, or numbers, whose y may have been (N,).

    `fit_float32` says that float32 keeps enough of the targets' digits. With `multilabel`, each
    output is a label, and is fitted as a number: 1 where a row has the label, and else -1.
    """

    classes: np.ndarray | None = None
    one_target: bool = False
    fit_float32: bool = True
    multilabel: bool = False

    @property
    def classifies(self) -> bool:
        return self.classes is not None or self.multilabel

    def labels(self, n_outputs: int) -> np.ndarray:
        """A classifier's `classes_`. As in scikit-learn, the columns of labels are numbered."""
        return np.arange(n_outputs) if self.classes is None else self.classes

    def of_rows(self, targets: Targets, weights: np.ndarray) -> Meaning:
        """With `fit_float32` as these rows have it, of which some have weight."""
        if self.classifies:
            return self
        return replace(self, fit_float32=fit_float32(*targets.ends(weights).T))

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """Labels or numbers, from outputs (N, M). The first of the largest names the class."""
        if self.classes is not None:
            return self.classes[outputs.argmax(axis=1)]
        if self.multilabel:
            return (outputs > 0).astype(np.int64)
        return outputs[:, 0] if self.one_target else outputs

    def write(self, record: Record) -> None:
        if self.multilabel:
            record.fields["multilabel"] = True
        elif self.classes is None:
            record.fields |= {"one_target": self.one_target, "fit_float32": self.fit_float32}
        else:
            record.fields["classes"] = encode_classes(self.classes)

    @classmethod
    def read(cls, record: Record, n_outputs: int) -> Meaning:
        if "classes" in record.fields:
            classes = decode_classes(record.fields["classes"])
            require(len(classes) == n_outputs, "its classes do not match its outputs")
            return cls(classes)
        if check_flag(record.fields.get("multilabel", False), "multilabel"):
            return cls(multilabel=True)
        one_target = check_flag(record.fields["one_target"], "one_target")
        require(n_outputs == 1 or not one_target, "it has too many outputs")
        return cls(
            None, one_target, check_flag(record.fields.get("fit_float32", True), "fit_float32")
        )


def fit_float32(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether float32 resolves targets that range from `low` to `high`, each (M,)."""
    size, single = np.maximum(-low, high), np.finfo(np.float32)
    in_range = (size == 0) | ((size > _FLOAT32_SIZES[0]) & (size < _FLOAT32_SIZES[1]))
    return bool((in_range & (size * single.eps <= _FLOAT32_STEP * (high - low))).all())


def decision_values(outputs: np.ndarray) -> np.ndarray:
    """scikit-learn's convention: with two classes, one column that is positive for the second."""
    return outputs[:, 1] - outputs[:, 0] if outputs.shape[1] == 2 else outputs


def infer_task(y: ArrayLike) -> str:
    """Classification for text, categories, booleans, and at most 20 whole numbers that repeat."""
    values = _as_array(y)
    if values.ndim == 2:
        return "regression"
    if values.dtype.kind not in "iufc" or str(getattr(y, "dtype", "")) == "category":
        return "classification"
    few = are_whole_numbers(values) and len(np.unique(values)) <= MAX_AUTO_CLASSES
    return "classification" if few and may_be_classes(values) else "regression"


def may_be_amounts(y: ArrayLike) -> bool:
    return _as_array(y).dtype.kind in "biuf"


def may_be_classes(y: ArrayLike) -> bool:
    """Whether y is one column, in which most rows share their value with another."""
    if (values := _as_array(y)).ndim == 2:
        return False
    counts = np.bincount(encode_labels(values, "y")[0])
    return len(counts) <= 2 or int(np.count_nonzero(counts == 1)) <= len(values) / 2


def encode_targets(y: ArrayLike, task: str = "auto") -> Targets:
    """Check y, (N,) or (N, M), and encode it for `task`."""
    if task not in TASKS:
        raise ValueError(f"task must be 'auto', 'classification' or 'regression', not {task!r}.")
    values = _as_array(y)
    if (infer_task(y) if task == "auto" else task) == "regression":
        return Targets(np.ascontiguousarray(as_float_array(values, "y")).reshape(len(values), -1))
    codes, classes = encode_labels(values, "y")
    if len(classes) < 2:
        raise ValueError("y has only one class; classification needs at least two.")
    return Targets(codes, classes)


def encode_labels(labels: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a code for each label, (N,), and the sorted distinct labels that the codes index."""
    values = _as_array(labels, name)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one label for each row, but has shape {values.shape}.")
    if len(values) == 1:  # as a stream often has, and sorting takes long to start
        return np.zeros(1, np.intp), values.copy()
    if values.dtype != object:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    import pandas as pd

    try:
        return pd.factorize(values, sort=True)
    except TypeError as error:
        raise ValueError(f"{name} holds labels that cannot be sorted; make them text.") from error


def are_whole_numbers(values: np.ndarray) -> bool:
    return values.dtype.kind in "iuf" and bool((values == np.trunc(values)).all())


def _as_array(value: ArrayLike, name: str = "y") -> np.ndarray:
    """A 1-D array, or 2-D with several columns, in the narrowest type that holds every entry."""
    if type(value) is np.ndarray and value.ndim == 1 and value.size and value.dtype.kind in "biuU":
        return value
    import pandas as pd  # not at the top, since predicting from a file needs none of it

    refuse_masked(value, name)
    # Left to itself, NumPy would turn ["a", nan] into the two words "a" and "nan".
    values = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(f"{name} must have an entry for each row, but has shape {values.shape}.")
    if values.dtype == object:
        values = pd.Series(values.ravel()).infer_objects().to_numpy().reshape(values.shape)
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
    if missing.any():
        raise ValueError(
            f"{name} has {missing.sum()} missing (NaN) or infinite values, the first in row "
            f"{np.argwhere(missing)[0, 0]}. Leave those rows out."
        )
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
