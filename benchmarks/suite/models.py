"""Fitting one model and predicting with it, beside NumPy's Cholesky fit."""

import numpy as np
from threadpoolctl import threadpool_limits

import fastelm

from . import rivals
from .axes import LIBRARIES, THREADS, WIDTHS, three_classes


class Model:
    params = (WIDTHS, THREADS, LIBRARIES)
    param_names = ("width", "threads", "library")

    def setup(self, width: int, threads: int, library: str) -> None:
        threadpool_limits(threads)
        self.X, self.y = three_classes(20_000)
        self.single = self.X.astype(np.float32)
        self.predict = self.time_fit(width, threads, library)

    def time_fit(self, width: int, threads: int, library: str) -> rivals.Predictor:
        if library == "numpy":
            return rivals.fit_numpy(self.X, self.y, width, "sigmoid", rivals.by_cholesky)
        model = fastelm.ELMClassifier(width, "sigmoid", alpha=1e-3, n_threads=threads)
        return model.fit(self.X, self.y).predict

    def time_predict(self, *_: object) -> None:
        self.predict(self.X)

    def time_predict_float32(self, *_: object) -> None:
        self.predict(self.single)

    def peakmem_fit_and_predict(self, *_: object) -> None:
        self.predict(self.X)  # the peak includes the fit in `setup`
