"""From the readout's outputs to the means of numeric targets."""

import numpy as np

from fastelm._model.response import Response
from fastelm._tools.onnx.graph import Tensor


def responded(outputs: Tensor, response: Response | None) -> Tensor:
    if response is None:
        return outputs
    floor, cap, softness = response.terms
    if not softness.any():
        return outputs.clip(floor, cap)
    distance = abs(outputs - floor) / np.where(softness > 0, softness, 1)
    bend = ((-distance).op("Exp") + 1).op("Log")
    return (outputs.at_least(floor) + softness * bend).at_most(cap)
