"""From the readout's outputs to the means of numeric targets."""

import numpy as np

from fastelm._backend.types import Floats
from fastelm._model.response import Response
from fastelm._tools.onnx.graph import Tensor


def responded(outputs: Tensor, response: Response | None) -> Tensor:
    if response is None:
        return outputs
    floor, cap, softness = response.terms
    clipped = outputs.clip(floor, cap)
    if not softness.any():
        return clipped

    def bend(bound: Floats) -> Tensor:
        distance = abs(outputs - bound) / np.where(softness > 0, softness, 1)
        return ((-distance).op("Exp") + 1).op("Log")

    return (clipped + softness * (bend(floor) - bend(cap))).clip(floor, cap)
