from typing import TypedDict

from fastelm._core.runtime import _Matrix

class ErrorArrays(TypedDict):
    residuals: _Matrix
    weights: _Matrix
