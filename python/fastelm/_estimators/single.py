"""What ELMClassifier and ELMRegressor share: fitting, streaming, and their fitted attributes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastelm._arrays.layer import as_seed
from fastelm._estimators.data import batch_rows, training_rows
from fastelm._estimators.readout import ExposedReadout
from fastelm._model.blocks import is_spread
from fastelm._model.fitted import Model
from fastelm._model.record import Record
from fastelm._model.rows import Rows
from fastelm._model.settings import Settings
from fastelm._model.targets import Outputs
from fastelm._model.training import Training
from fastelm._model.values import encode_activations
from fastelm._runtime.team import team


class SingleELM(ExposedReadout):
    """Its fitting methods change the estimator, so they are called on a draft."""

    _private_state = ("_model", "_training", "_classes_may_grow")
    _training: Training

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        if is_spread(X):
            from fastelm._estimators.spread import fit_spread  # loads Dask

            self._training, self._model = fit_spread(self, X, y, sample_weight)
            return
        rows, meaning = training_rows(self, X, y, sample_weight)
        settings = Settings.of(self, rows.X.shape[1], as_seed(self.random_state))
        with team(self.n_threads) as t:
            self._training, self._model = Training.fit(settings, self._weighted(rows), meaning, t)

    def _batch(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Outputs]:
        earlier = vars(self).get("_training")
        return batch_rows(self, X, y, sample_weight, earlier and earlier.encoding)

    def _add_batch(self, rows: Rows, meaning: Outputs) -> None:
        earlier, rows = vars(self).get("_training"), self._weighted(rows)
        seed = earlier.settings.seed if earlier else as_seed(self.random_state)
        settings = Settings.of(self, rows.X.shape[1], seed)
        with team(self.n_threads) as t:
            if earlier is None:
                self._training = Training.start(settings, rows, meaning, t)
            else:
                self._training = earlier.extended(settings, rows, t)
        self.__dict__.pop("_model", None)

    def _weighted(self, rows: Rows) -> Rows:
        return rows.weighted(rows.class_factors(vars(self).get("class_weight")))

    def __fastelm_model__(self) -> Model:
        # A solve costs L^3 and a row L^2, so `partial_fit` leaves the solve to the first reader.
        if "_model" not in vars(self):
            check_is_fitted(self)
            with team(self.n_threads) as t:
                self._model = self._training.solve(t)
        return self._model

    def __fastelm_forget__(self) -> None:
        """Drop what only `partial_fit` needs. At thousands of neurons it is most of the model."""
        self._training = replace(self._training, evidence=None)

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        record.fields["params"]["activation"] = encode_activations(self.activation)
        self._training.write(record)

    @classmethod
    def __fastelm_read__(cls, record: Record) -> Self:
        estimator = super().__fastelm_read__(record)
        estimator._training = Training.read(record, estimator._model)
        return estimator

    @property
    def input_weights_(self) -> NDArray[np.float64]:
        return self._training.features.layer.weights

    @input_weights_.setter
    def input_weights_(self, value: Any) -> None:
        self._set_layer(weights=np.ascontiguousarray(value, np.float64))

    @property
    def biases_(self) -> NDArray[np.float64]:
        return self._training.features.layer.biases

    @biases_.setter
    def biases_(self, value: Any) -> None:
        self._set_layer(biases=np.ascontiguousarray(value, np.float64))

    @property
    def layers_(self) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
        return [(layer.weights, layer.biases) for layer in self._training.features.layers]

    @property
    def weight_scale_(self) -> float:
        return self._training.settings.weight_scale

    def _set_layer(self, **arrays: Any) -> None:
        model = self.__fastelm_model__()
        features = model.features.with_layer(replace(model.features.layer, **arrays))
        self._model = replace(model, features=features)
        self._training = replace(self._training, features=self._model.features)
