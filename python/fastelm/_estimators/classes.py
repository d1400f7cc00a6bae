"""The `partial_fit` of a single classifier, whose classes may grow from batch to batch."""

from __future__ import annotations

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fastelm._backend.types import TableLike
from fastelm._backend.validation import check_flag, shared_array
from fastelm._estimators.base import Classifier
from fastelm._estimators.data import check_labels
from fastelm._estimators.single import SingleELM
from fastelm._model.fitted import Model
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
    # None after loading an old file that does not tell. Then only `classes=` adds to them.
    _classes_may_grow: bool | None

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
                # Many callers repeat them with each row, and checking them takes longer than that.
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
            advice = "that `classes` fixed; list all there, or never pass it"
            if self._classes_may_grow is None:
                advice = "of its older file; to add them, pass `classes` with the old and the new"
            raise ValueError(
                f"y has the labels {labels[places < 0].tolist()}, which are not among the classes "
                f"{self.classes_.tolist()} {advice}"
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
        flag = record.fields["classes_may_grow"]
        self._classes_may_grow = None if flag is None else check_flag(flag, "classes_may_grow")

    def _fix_classes(self, named: np.ndarray) -> None:
        if self._classes_may_grow is not False:
            self._grow_classes(named)
            refuse_stray_class_weights(self.class_weight, self.classes_)
        if not np.array_equal(named, self.classes_):
            raise ValueError(
                f"classes={named.tolist()} differs from the model's, {self.classes_.tolist()}; "
                "leave it out, or call fit to start afresh"
            )
        if self._classes_may_grow:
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
