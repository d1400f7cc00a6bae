"""What ELMClassifier and ELMRegressor share: fitting, streaming and computing outputs."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm import _core
from fastelm._arrays.activation import Activation, kernel
from fastelm._arrays.layer import HiddenOverflowError, as_seed, draw_layer, resolve_weight_scale
from fastelm._arrays.validation import core_features
from fastelm._estimators.data import (
    FLOATS,
    Rows,
    check_features,
    require_some_weight,
)
from fastelm._estimators.settings import Settings, fit_bytes, require_fit_memory
from fastelm._model.scaling import Scaler
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team

# A stream's scaling is learnt anew from all its rows until it has this many.
WARM_UP_ROWS = 256
# float32 rounds H by about 1e-7. A model that would magnify that by more, against the spread of
# its targets, predicts in float64 whatever the type of X.
_MOST_AMPLIFICATION = 1e3
_SERIAL_ROWS = 96  # the core's block, which one thread takes
_ONE_THREAD = _core.Team(1, False)
_READOUT = ("output_weights_", "intercept_", "alpha_", "_link", "_float32_safe")


def core_network(
    layer: tuple[NDArray[Any], NDArray[Any], NDArray[Any]], activation: Activation, scaler: Scaler
) -> tuple[Any, ...]:
    """The form in which the core takes (W, b, slopes) and what surrounds them."""
    W, b, slopes = (np.ascontiguousarray(a, np.float64) for a in layer)
    return W.T, b, slopes, kernel(activation), scaler.offset, scaler.spread, scaler.scale == "l2"


def core_rows(
    rows: Rows, n_outputs: int, mask_rate: float, seed: int, first_row: int = 0
) -> tuple[Any, ...]:
    return rows.targets.T, n_outputs, rows.weights, mask_rate, seed % 2**64, first_row


class BaseELM(BaseEstimator):
    """Its fitting methods change the estimator, so they are called on an `all_or_nothing` draft."""

    _classifies: ClassVar[bool]
    _private_state = (
        *_READOUT,
        *("_settings", "_seed", "_slopes", "_scaler", "_evidence", "_first_rows"),
        *("_classes_may_grow", "_one_target"),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _is_fitted(self) -> bool:
        return "input_weights_" in vars(self)

    def _draw_layer(self, settings: Settings, n_features: int) -> None:
        self.weight_scale_ = resolve_weight_scale(self.weight_scale, n_features)
        self._seed = as_seed(self.random_state)
        W, self.biases_, self._slopes = draw_layer(n_features, settings.n_hidden, self._seed)
        W *= self.weight_scale_
        self.input_weights_ = W

    def _network(self) -> tuple[Any, ...]:
        layer = self.input_weights_, self.biases_, self._slopes
        return core_network(layer, self._settings.activation, self._scaler)

    def _task(self) -> tuple[bool, bool, bool]:
        return self._classifies, self._settings.fit_intercept, self._classifies

    def _fit(self, rows: Rows, n_outputs: int) -> None:
        settings = self._settings = Settings.of(self)
        require_some_weight(rows.weights)
        n_bytes = fit_bytes(rows.X.shape, settings.n_hidden, n_outputs, settings.allows_dual)
        require_fit_memory(n_bytes, settings.n_hidden, n_outputs)
        self._draw_layer(settings, rows.X.shape[1])
        self._first_rows: Rows | None = None
        self._evidence: dict[str, Any] | None
        training = core_rows(rows, n_outputs, settings.sampled_dropout, self._seed)
        with team(self.n_threads) as t:
            self._scaler = Scaler.fit(rows.X, settings.scale, t, rows.weights)
            readout, self._evidence = _core.fit(
                t, core_features(rows.X), self._network(), training, settings.penalty, self._task()
            )
        self._store(readout)

    def _add_batch(self, rows: Rows, n_outputs: int) -> None:
        settings, first = Settings.of(self), not self._is_fitted()
        shape = max(settings.n_hidden + 2, 1024), rows.X.shape[1]
        require_fit_memory(
            fit_bytes(shape, settings.n_hidden, n_outputs, False), settings.n_hidden, n_outputs
        )
        if first:
            require_some_weight(rows.weights)
            self._draw_layer(settings, rows.X.shape[1])
        else:
            self._check_continues(settings)
        self._settings = settings

        if first or self._first_rows is not None:
            rows = rows if first else _joined(self._first_rows, rows)
            with team(self.n_threads) as t:
                self._scaler = Scaler.fit(rows.X, settings.scale, t, rows.weights)
            learning = settings.scale in ("standard", "minmax") and len(rows.weights) < WARM_UP_ROWS
            self._first_rows = _kept(rows) if learning else None
            self._evidence = None

        seen = self._evidence["n_rows"] if self._evidence else 0
        training = core_rows(rows, n_outputs, settings.sampled_dropout, self._seed, seen)
        with team(self.n_threads) as t:
            self._evidence = _core.add_batch(
                t, core_features(rows.X), self._network(), training, self._evidence
            )
        for name in _READOUT:
            self.__dict__.pop(name, None)

    def _check_continues(self, settings: Settings) -> None:
        if self._evidence is None:
            raise ValueError(
                "this model was chosen by a search and keeps no summary of its training rows; "
                "fit a clone of it, which partial_fit can then continue"
            )
        changed = [
            name
            for name in ("n_hidden", "activation", "scale", "sampled_dropout")
            if getattr(settings, name) != getattr(self._settings, name)
        ]
        if resolve_weight_scale(self.weight_scale, self.n_features_in_) != self.weight_scale_:
            changed.append("weight_scale")
        if changed:
            raise ValueError(
                f"{' and '.join(changed).replace('_dropout', ' dropout')} cannot change between "
                "batches; set it back, or call fit to start afresh"
            )

    def _store(self, readout: dict[str, Any]) -> None:
        weights, intercept = readout["weights"], readout["intercept"]
        if vars(self).get("_one_target"):
            weights, intercept = weights[:, 0], float(intercept[0])
        safe = readout["amplification"] <= _MOST_AMPLIFICATION
        values = weights, intercept, readout["alpha"], readout["link"], safe
        self.__dict__.update(zip(_READOUT, values, strict=True))

    def __getattr__(self, name: str) -> Any:
        # A solve costs L^3 and a row L^2, so `partial_fit` leaves the solve to the first reader.
        evidence = vars(self).get("_evidence")
        if name not in _READOUT or evidence is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with team(self.n_threads) as t:
            self._store(_core.solve_evidence(t, evidence, self._settings.penalty, self._task()))
        return vars(self)[name]

    def _outputs(self, X: Any) -> tuple[NDArray[np.float64], np.dtype[Any]]:
        """H B + c, (N, M), and the float type of X."""
        if not self._is_fitted():
            check_is_fitted(self, "input_weights_")
        # scikit-learn's checks take longer than one row's arithmetic. A plain array needs only
        # that for NaN and infinity, which the core meets anyway.
        plain = (
            type(X) is np.ndarray
            and X.dtype in FLOATS
            and X.shape[1:] == (self.n_features_in_,)
            and len(X) > 0
            and X.flags.aligned
            and "feature_names_in_" not in vars(self)
        )
        if not plain:
            X = check_features(self, X, reset=False)
        single = X.dtype == np.float32 and self._float32_safe
        try:
            return self._compute(X, single), X.dtype
        except HiddenOverflowError:
            if plain:
                check_features(self, X, reset=False)
            if not single:
                raise
        return self._compute(X, False), X.dtype

    def _compute(self, X: Any, single: bool) -> NDArray[np.float64]:
        weights, intercept = self.output_weights_.T, np.atleast_1d(self.intercept_)
        call = core_features(X), self._network(), np.atleast_2d(weights), intercept, single
        if X.shape[0] <= _SERIAL_ROWS:
            return _core.predict(_ONE_THREAD, *call).T
        require_memory(
            8 * X.shape[0] * (2 * len(intercept) + 1), "the outputs", "predict fewer rows at a time"
        )
        with team(self.n_threads) as t:
            return _core.predict(t, *call).T

    def _probabilities(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        if len(outputs) <= _SERIAL_ROWS:
            return _core.probabilities(_ONE_THREAD, self._link, outputs.T).T
        with team(self.n_threads) as t:
            return _core.probabilities(t, self._link, outputs.T).T


def _kept(rows: Rows) -> Rows:
    """A copy, since a caller may refill its buffers, in the one form that suits any X."""
    return Rows(sparse.csr_array(rows.X, dtype=float, copy=True), *map(np.copy, rows[1:]))


def _joined(kept: Any, batch: Rows) -> Rows:
    if sparse.issparse(batch.X):
        X = sparse.vstack([kept.X, batch.X], format="csr")
    else:
        X = np.vstack([kept.X.toarray(), batch.X])
    return Rows(X, *(np.concatenate(pair) for pair in zip(kept[1:], batch[1:], strict=True)))
