"""What the plain ELMs and the readouts share: fitting, streaming, and their place in a file."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fastelm._backend.layer import as_seed
from fastelm._backend.types import TableLike
from fastelm._backend.validation import check_weights, require_some_weight
from fastelm._estimators.base import Regressor
from fastelm._estimators.data import checked_batch, record_inputs, training_rows
from fastelm._estimators.readout import ExposedReadout
from fastelm._model.blocks import is_on_dask
from fastelm._model.collecting import collected
from fastelm._model.fitted import Model
from fastelm._model.growth import constant_cells, left_out
from fastelm._model.kept import Batch, new_columns
from fastelm._model.record import Record
from fastelm._model.rows import Rows, n_rows_of
from fastelm._model.settings import Settings, check_forgetting
from fastelm._model.stream import Stream
from fastelm._model.stream_record import read_stream, write_stream
from fastelm._model.targets import Meaning
from fastelm._model.training import Training
from fastelm._runtime.team import team
from fastelm._tables import Encoding, as_table


class SingleELM(ExposedReadout):
    """Its private fitting methods change the estimator, so they are called on a draft."""

    _stream: Stream
    _checked: tuple[tuple[object, ...], Settings | None] = (), None

    def __fastelm_model__(self) -> Model:
        return self._solved()[1]

    def _model_for_outputs(self, X: TableLike) -> Model:
        return self._fitted_stream().model_for_outputs(X, self.n_threads)

    def _solved(self) -> tuple[Training, Model]:
        return self._fitted_stream().solved(self.n_threads)

    def _fitted_stream(self) -> Stream:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._stream

    def fit(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to a raw frame or a matrix X, and y: (N,), or for several targets (N, M).

        A failure changes nothing.
        """
        with self._draft() as draft:
            draft._stream = Stream.after(*draft._fit(X, y, sample_weight))
            settings = draft._stream.training.settings
            if not isinstance(settings.init, str):  # later batches need not read the caller's W
                draft._checked = draft._arguments(), settings
        return self

    def _arguments(self) -> tuple[object, ...]:
        return tuple(map(vars(self).get, self._declared.__dataclass_fields__))

    def _fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Training, Model]:
        if is_on_dask(X):
            from fastelm._estimators.dask_fit import fit_on_dask  # loads Dask

            return fit_on_dask(self, X, y, sample_weight)
        rows, meaning = training_rows(self, X, y, sample_weight)
        settings = Settings.of(self, rows.X.shape[1], as_seed(self.random_state))
        weighted = self._weighted(rows)
        require_some_weight(weighted.weights)
        settings.require_memory(
            len(rows.weights), rows.X.shape[1], rows.targets.n_outputs, in_parts=False
        )
        with team(self.n_threads) as t:
            training, model = Training.start(settings, weighted, meaning, t).fitted_to(weighted, t)
        if names := left_out(rows.encoding):
            constants = constant_cells(as_table(X)[rows.weights > 0], names)
            training = replace(training, constants=constants)
        return training, model

    def _skips(self, X: TableLike, sample_weight: ArrayLike | None) -> bool:
        """Pass over a batch in which no row has weight, whatever it holds."""
        n_rows = None if sample_weight is None or is_on_dask(X) else n_rows_of(X)
        if not n_rows or check_weights(sample_weight, n_rows).any():
            return False
        if self.__sklearn_is_fitted__():
            self._stream = self._stream.idled(n_rows, check_forgetting(self.forgetting))
        return True

    def _batch(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Batch, Meaning]:
        if not self.__sklearn_is_fitted__():
            return checked_batch(self, X, y, sample_weight, None)
        X, y, sample_weight = collected(X, y=y, sample_weight=sample_weight)
        if names := new_columns(self._stream.training.encoding, X):
            self._stream = self._stream.with_columns(names)
            record_inputs(self, self._stream.training.encoding)
        return checked_batch(self, X, y, sample_weight, self._stream.training.encoding)

    def _add_batch(self, batch: Batch, meaning: Meaning) -> None:
        earlier: Stream | None = getattr(self, "_stream", None)  # none before the first batch
        params = self._arguments()
        settings = self._settings(params, batch.X.shape[1], earlier)
        scales_weights = isinstance(self.weight_scale, str)
        if self.class_weight is not None:
            batch = batch._replace(
                weights=self._weighted(Rows(*batch, Encoding.of_numbers(1))).weights
            )
        if earlier:
            self._stream = earlier.extended(settings, scales_weights, batch, self.n_threads)
        else:
            require_some_weight(batch.weights)
            names = getattr(self, "feature_names_in_", None)
            with team(self.n_threads) as t:
                self._stream = Stream.start(settings, scales_weights, batch, names, meaning, t)
            record_inputs(self, self._stream.training.encoding)
        self._checked = params, self._stream.training.settings

    def _settings(
        self, params: tuple[object, ...], n_inputs: int, earlier: Stream | None
    ) -> Settings:
        """The checks take longer than a row does, so parameters that passed them are remembered."""
        if earlier is None:
            return Settings.of(self, n_inputs, as_seed(self.random_state))
        known, (checked, found) = earlier.training.settings, self._checked
        listed = isinstance(self.alpha, list | np.ndarray)  # and so may have been changed in place
        if found is known and not listed and all(map(operator.is_, params, checked)):
            return known
        return Settings.of(self, n_inputs, known.seed)

    def _weighted(self, rows: Rows) -> Rows:
        return rows.weighted(rows.class_factors(self.class_weight))

    def __fastelm_forget__(self) -> None:
        """Drop what only `partial_fit` needs. At thousands of neurons it is most of the model."""
        training, model = self._solved()
        self._stream = Stream.after(
            replace(training, evidence=None, backlog=None, constants={}), model
        )

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        write_stream(self._stream, record, self.n_threads)

    def _take_model(self, model: Model, record: Record) -> None:
        self._stream = read_stream(record, model)


class SingleRegressor(Regressor, SingleELM):
    def partial_fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of any size to the rows seen so far. If it is refused, nothing changes."""
        with self._draft(afresh=False) as draft:
            if not draft._skips(X, sample_weight):
                draft._add_batch(*draft._batch(X, y, sample_weight))
        return self
