"""What an AutoELM says about its columns: importances, and explanations of single rows."""

from __future__ import annotations

import warnings

import pandas as pd

from fastelm._backend.types import TableLike
from fastelm._estimators.base import Predictor
from fastelm._model.explanations import Background
from fastelm._model.fitted import Model
from fastelm._model.record import Record


class Explaining(Predictor):
    _background: Background

    def explain(self, X: TableLike) -> pd.DataFrame:
        """Each row's prediction, split among the columns by their Shapley values.

        Returns
        -------
        DataFrame, (N, d + 1)
            It has the index of X, a column for each of those of `fit`, and "base", which is about
            the mean answer for the training rows. A row adds up to its prediction, or to the
            log-odds of the second of two classes. With more, that is the predicted class.
        """
        now = self.__fastelm_snapshot__()
        encoding = now.__fastelm_model__().encoding
        values = now._answers(now._background.explain, X)
        index, names, base = None, encoding.inputs, "base"
        if isinstance(X, pd.DataFrame):
            index, names = X.index, names if encoding.header else list(X.columns)
        while base in names:
            base += "_"
        if base != "base":
            warnings.warn(f"X has a column 'base', so the base is named {base!r}", stacklevel=2)
        return pd.DataFrame(values, index, [*names, base], copy=False)

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        record.put(feature_importances=self.feature_importances_)
        self._background.write(record)

    def _take_model(self, model: Model, record: Record) -> None:
        super()._take_model(model, record)
        self.feature_importances_ = record.take("feature_importances", len(model.encoding.inputs))
        self._background = Background.read(record, model.features.n_inputs)
