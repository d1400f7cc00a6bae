"""A fitted model's weights as attributes of its estimator."""

from fastelm._backend.types import Floats
from fastelm._estimators.base import Predictor


class ExposedReadout(Predictor):
    @property
    def output_weights_(self) -> Floats:
        model = self.__fastelm_model__()
        return model.readout.weights[:, 0] if model.meaning.one_target else model.readout.weights

    @property
    def intercept_(self) -> float | Floats:
        model = self.__fastelm_model__()
        return (
            model.readout.intercept.item() if model.meaning.one_target else model.readout.intercept
        )

    @property
    def alpha_(self) -> float | Floats:
        return self.__fastelm_model__().readout.alpha


class ExposedLayers(ExposedReadout):
    @property
    def layers_(self) -> list[tuple[Floats, Floats]]:
        return [(layer.weights, layer.biases) for layer in self.__fastelm_model__().features.layers]

    @property
    def input_weights_(self) -> Floats:
        return self.layers_[0][0]

    @property
    def biases_(self) -> Floats:
        return self.layers_[0][1]
