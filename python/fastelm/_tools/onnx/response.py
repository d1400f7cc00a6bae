"""From the readout's outputs to the means of numeric targets."""

from fastelm._model.response import Response
from fastelm._tools.onnx.graph import Tensor


def responded(outputs: Tensor, response: Response | None) -> Tensor:
    return outputs
