"""The estimators."""

import numpy as np

import fastelm
from fastelm._tools.bench.jobs import models
from fastelm._tools.bench.jobs.job import SEED, Job, classes, features

from .common import THREADS, _OfJob, grid, once, skip_unless


class Fit(_OfJob):
    params = grid([(500, 100), (1000, 3000), (50_000, 500)], THREADS)
    param_names = ("shape", "threads")

    def job(self, shape: tuple[int, int]) -> Job:
        return models.fit(*shape)


class Predict(_OfJob):
    params = grid(THREADS)
    param_names = ("threads",)

    def job(self) -> Job:
        return models.predict(50_000, 1000)


class PredictOneRow(_OfJob):
    params = grid([1])
    param_names = ("threads",)
    calls = 1000

    def job(self) -> Job:
        return models.predict(1, 500)


class RowByRow(_OfJob):
    params = grid([1])
    param_names = ("threads",)

    def job(self) -> Job:
        return models.row_by_row(64, 500)


class Readout(_OfJob):
    params = grid([(4000, 500), (1000, 4000)], THREADS[-1:])
    param_names = ("shape", "threads")

    def job(self, shape: tuple[int, int]) -> Job:
        skip_unless(hasattr(fastelm, "ReadoutClassifier"))
        return models.readout(*shape)


class KernelELM(_OfJob):
    params = grid([500, 2000], THREADS)
    param_names = ("rows", "threads")

    def job(self, n_rows: int) -> Job:
        return models.kernel_elm(n_rows)


class AutoELM(_OfJob):
    params = grid([500, 10_000], THREADS)
    param_names = ("rows", "threads")
    repeat = (1, 5, 3.0)

    def job(self, n_rows: int) -> Job:
        return models.auto_elm(n_rows, 20)


class Defaults:
    """The classifiers as they come, which also choose a penalty and calibrate their outputs."""

    params = grid(["ELMClassifier", "KernelELMClassifier", "ELMClassifierCV", "AutoELMClassifier"])
    param_names = ("estimator",)
    repeat = (1, 5, 3.0)

    def setup(self, estimator: str) -> None:
        self.X = features(1000, 20)
        self.y = classes(self.X)
        self.model = once(self.time_fit, estimator)

    def time_fit(self, estimator: str) -> object:
        return getattr(fastelm, estimator)(random_state=SEED).fit(self.X, self.y)

    def time_predict_proba(self, estimator: str) -> None:
        self.model.predict_proba(self.X)


class ManyRows:
    params = grid(["float64", "float32"])
    param_names = ("dtype",)
    repeat = (1, 5, 3.0)

    def setup(self, dtype: str) -> None:
        self.X = once(features, 100_000, 50, dtype)
        self.y = classes(self.X)
        self.model = fastelm.ELMClassifier(500, random_state=SEED)

    def time_fit(self, dtype: str) -> None:
        self.model.fit(self.X, self.y)

    def time_partial_fit_in_ten_batches(self, dtype: str) -> None:
        for X, y in zip(np.split(self.X, 10), np.split(self.y, 10), strict=True):
            self.model.partial_fit(X, y)
        self.model.predict(self.X[:1])  # the first prediction pays for the solve

    def peakmem_fit_and_predict(self, dtype: str) -> None:
        self.model.fit(self.X, self.y).predict(self.X)
