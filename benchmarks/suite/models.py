"""Fitting one model and predicting with it, beside NumPy's Cholesky fit."""

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import fastelm

from . import rivals
from .axes import DTYPES, LIBRARIES, THREADS, WIDTHS, grid, three_classes


class Model:
    params = grid(WIDTHS, THREADS, LIBRARIES)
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


class ManyRows:
    params = grid(DTYPES, [1e-3, "auto"])
    param_names = ("dtype", "alpha")
    timeout = 300

    def setup(self, dtype: str, alpha: float | str) -> None:
        self.X, self.y = three_classes(100_000, dtype)
        self.model = fastelm.ELMClassifier(1000, "sigmoid", alpha=alpha, n_threads=1)

    def time_fit(self, *_: object) -> None:
        self.model.fit(self.X, self.y)

    def time_partial_fit_in_ten_batches(self, *_: object) -> None:
        model = clone(self.model)
        for X, y in zip(np.split(self.X, 10), np.split(self.y, 10), strict=True):
            model.partial_fit(X, y)
        model.predict(self.X[:1])  # the first reader pays for the solve


class Search:
    params = grid([5, 50])
    param_names = ("folds",)
    timeout = 300

    def setup(self, folds: int) -> None:
        self.X, self.y = three_classes(2000)
        self.model = fastelm.ELMClassifierCV(cv=folds, random_state=0)

    def time_fit(self, folds: int) -> None:
        self.model.fit(self.X, self.y)


class ManyClasses:
    def setup(self) -> None:
        self.X, self.y = three_classes(20_000)[0], np.arange(20_000) % 500
        self.model = fastelm.ELMClassifier(200, random_state=0)

    def peakmem_fit(self) -> None:
        self.model.fit(self.X, self.y)
