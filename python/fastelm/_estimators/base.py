"""What the estimators share: their place in a file, and predicting from a fitted `Model`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from inspect import get_annotations
from typing import ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm._backend.types import ClassWeight, Floats, Matrix, TableLike
from fastelm._estimators.data import encoded, record_inputs
from fastelm._model.blocks import is_on_dask
from fastelm._model.collecting import collected_beside
from fastelm._model.fitted import Model
from fastelm._model.given import GIVEN
from fastelm._model.record import Record, require
from fastelm._model.targets import decision_values
from fastelm._model.values import decode_parameter, encode_activations, encode_parameter
from fastelm._runtime.resources import resolve_threads

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(eq_default=False)
def with_parameters(cls: _Class) -> _Class:
    """Write the `__init__` that scikit-learn asks for, from fields declared as in a dataclass.

    It is that of a dataclass kept aside. Dask would rebuild an estimator that was one itself from
    its fields, and so lose what it has learnt.
    """
    fields = get_annotations(cls)
    body = {name: getattr(cls, name) for name in fields if name != "_"}
    body |= {"__annotations__": fields, "__module__": cls.__module__}
    aside: type = dataclass(type(cls.__name__, (getattr(cls, "_declared", object),), body))
    cls._declared, cls.__init__ = aside, aside.__init__  # type: ignore[attr-defined, misc]
    return cls


class Estimator(BaseEstimator):
    """A subclass extends the two `__fastelm_*__` methods to be saved and loaded."""

    # Whether arrays may hold gaps and text, as frames always may.
    __fastelm_raw_arrays__: ClassVar[bool] = False
    # Whether X must be finite numbers, which like the targets are then used just as they are.
    __fastelm_as_given__: ClassVar[bool] = False
    # Whether a text column also gives its categories' codes, and only the commonest indicators.
    __fastelm_codes__: ClassVar[bool] = False
    # Whether a classifier's y may be a matrix with a column for each label.
    __fastelm_multilabel__: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = self.__fastelm_raw_arrays__
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    @contextmanager
    def _draft(self, *, afresh: bool = True) -> Iterator[Self]:
        """Yield a copy to fit, whose state replaces this one's in one step if all goes well.

        The two share their arrays, so those are to be replaced and never written to.
        """
        draft = object.__new__(type(self))
        draft.__dict__ = self.__dict__.copy()
        for name in list(vars(draft)) if afresh else []:
            if name.endswith("_"):
                delattr(draft, name)
        yield draft
        self.__dict__ = draft.__dict__

    def __fastelm_snapshot__(self) -> Self:
        """The estimator as it is now, which stays whole while another thread fits this one."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__  # a draft replaces that, and does not change it
        return snapshot

    def __fastelm_write__(self, record: Record) -> None:
        check_is_fitted(self)
        params = self.get_params(deep=False)
        if isinstance(params.get("cv"), list | tuple):  # indices into rows that the file lacks
            params["cv"] = None
        if isinstance(params.get("init"), list | tuple):
            params["init"] = GIVEN
        record.fields["kind"] = type(self).__name__
        record.fields["params"] = {name: encode_parameter(value) for name, value in params.items()}
        if "activation" in params:
            record.fields["params"]["activation"] = encode_activations(self.activation)

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        return cls._with_arguments(record)

    @classmethod
    def _with_arguments(cls, record: Record) -> Self:
        estimator = cls(**{k: decode_parameter(v) for k, v in record.fields["params"].items()})
        resolve_threads(estimator.n_threads)
        return estimator


class Predictor(Estimator):
    """An estimator whose fit leaves a `Model` in `_model`."""

    class_weight: ClassWeight = None  # a regressor has no such parameter
    _model: Model

    def __fastelm_model__(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._model

    def _model_for_outputs(self, X: TableLike) -> Model:
        """The model, or one that is quicker to come by and gives X the same outputs."""
        return self.__fastelm_model__()

    def _answers(
        self, method: Callable[[Model, Matrix, int | None], np.ndarray], X: TableLike
    ) -> np.ndarray:
        """The model's answer for each row. Dask's rows stay put, and only the answers come here."""
        now = self.__fastelm_snapshot__()
        needs_link = method is Model.probabilities
        model = now.__fastelm_model__() if needs_link else now._model_for_outputs(X)
        if not is_on_dask(X):
            return method(model, encoded(now, X, model.encoding), self.n_threads)
        from fastelm._model.dask_blocks import computed
        from fastelm._model.pairing import Partitions  # loads Dask

        rows = Partitions.of(X, "X")
        if rows is not X and not rows.has_own_order:  # `score` passes rows that it has paired
            warnings.warn(
                "Dask has shuffled the rows of X, and may order them otherwise each time, so these "
                "answers need not line up with any column that you compute. persist() the frame "
                "first, or use score, or predict inside map_partitions",
                stacklevel=3,
            )
        return np.concatenate(computed(rows.mapped(partial(now._answers, method)).pieces))

    def _take_model(self, model: Model, record: Record) -> None:
        """Keep a loaded model, and whatever else the record holds for this kind of estimator."""
        self._model = model

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        self.__fastelm_model__().write(record)

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        estimator, model = super().__fastelm_read__(record), Model.read(record)
        meaning = model.meaning
        fits = meaning.classifies == issubclass(cls, Classifier)
        require(
            fits and meaning.multilabel <= cls.__fastelm_multilabel__, "its task is not its kind's"
        )
        if meaning.classifies:
            estimator.classes_ = meaning.labels(len(model.readout.intercept))
        estimator._take_model(model, record)
        record_inputs(estimator, model.encoding)
        return estimator


class Classifier(ClassifierMixin, Predictor):
    def decision_function(self, X: TableLike) -> Floats:
        """The outputs, (N, K); with two classes, the second less the first, (N,)."""
        return decision_values(self._answers(Model.outputs, X))

    def predict(self, X: TableLike) -> np.ndarray:
        """The class of the largest output for each row of X, (N,); on a tie, the first."""
        return self._answers(Model.predict, X)

    def predict_proba(self, X: TableLike) -> Floats:
        """Probabilities, (N, K), calibrated on held-out outputs. The largest is `predict`'s."""
        return self._answers(Model.probabilities, X)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows whose class is predicted, by weight."""
        return super().score(*collected_beside(X, y=y, sample_weight=sample_weight))


class Regressor(RegressorMixin, Predictor):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: TableLike) -> np.ndarray:
        """The outputs for X, (N, d), shaped like the y of `fit` and in the float type of X."""
        return self._answers(Model.predict, X)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the targets."""
        return super().score(*collected_beside(X, y=y, sample_weight=sample_weight))
