"""The array functions, each beside its NumPy form, on one thread."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import fastelm

from . import rivals
from .axes import DTYPES, LIBRARIES, N_FEATURES, WIDTHS, grid, three_classes


class Kernels:
    params = grid(["sigmoid", "mish", "gelu"], DTYPES, LIBRARIES)
    param_names = ("activation", "dtype", "library")

    def setup(self, activation: str, dtype: str, library: str) -> None:
        self.z = np.random.default_rng(0).standard_normal(1_000_000, dtype)
        ours = partial(fastelm.activate, activation=activation, n_threads=1)
        self.activate = ours if library == "fastelm" else rivals.ACTIVATIONS[activation]

    def time_activate(self, *_: str) -> None:
        self.activate(self.z)


class HiddenMatrix:
    params = grid(WIDTHS, LIBRARIES)
    param_names = ("width", "library")

    def setup(self, width: int, library: str) -> None:
        threadpool_limits(1)
        self.X, _ = three_classes(2000)
        self.W, self.b = fastelm.random_layer(N_FEATURES, width, 0)
        self.H = fastelm.hidden(self.X, self.W, self.b, "mish")
        self.pinv = partial(fastelm.pinv, n_threads=1) if library == "fastelm" else np.linalg.pinv

    def time_hidden(self, width: int, library: str) -> None:
        if library == "fastelm":
            fastelm.hidden(self.X, self.W, self.b, "mish", n_threads=1)
        else:
            rivals.ACTIVATIONS["mish"](self.X @ self.W + self.b)

    def time_pinv(self, width: int, library: str) -> None:
        self.pinv(self.H)
