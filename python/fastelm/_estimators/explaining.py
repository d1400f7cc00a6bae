"""What an AutoELM says about its columns: importances, and explanations of single rows."""

from fastelm._estimators.base import Predictor
from fastelm._model.explanations import Background
from fastelm._model.fitted import Model
from fastelm._model.record import Record


class Explaining(Predictor):
    _background: Background

    def __fastelm_write__(self, record: Record) -> None:
        super().__fastelm_write__(record)
        record.put(feature_importances=self.feature_importances_)
        self._background.write(record)

    def _take_model(self, model: Model, record: Record) -> None:
        super()._take_model(model, record)
        self.feature_importances_ = record.take("feature_importances", len(model.encoding.inputs))
        self._background = Background.read(record, model.features.n_inputs)
