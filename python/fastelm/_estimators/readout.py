"""A fitted model's readout as attributes of its estimator."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm._estimators.base import Predictor


class ExposedReadout(Predictor):
    @property
    def output_weights_(self) -> NDArray[np.float64]:
        model = self.__fastelm_model__()
        return model.readout.weights[:, 0] if model.meaning.one_target else model.readout.weights

    @output_weights_.setter
    def output_weights_(self, value: Any) -> None:
        self._set_readout(weights=np.ascontiguousarray(value, np.float64).reshape(len(value), -1))

    @property
    def intercept_(self) -> Any:
        model = self.__fastelm_model__()
        return (
            model.readout.intercept.item() if model.meaning.one_target else model.readout.intercept
        )

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._set_readout(intercept=np.ascontiguousarray(value, np.float64))

    @property
    def alpha_(self) -> float | NDArray[np.float64]:
        return self.__fastelm_model__().readout.alpha

    def _set_readout(self, **arrays: Any) -> None:
        model = self.__fastelm_model__()
        self._model = replace(model, readout=replace(model.readout, **arrays))
