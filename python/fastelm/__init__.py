"""Extreme Learning Machines on multicore CPUs.

Names load on first use, so the array functions never pay for scikit-learn, pandas,
Matplotlib or Dask.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastelm._startup import load_core as _load_core

if TYPE_CHECKING:
    from fastelm._activation import Activation, activate, activations
    from fastelm._datasets import load_dataset
    from fastelm._estimators import (
        ELMClassifier,
        ELMClassifierCV,
        ELMRegressor,
        ELMRegressorCV,
        RandomLayer,
        load,
        save,
    )
    from fastelm._info import build_info
    from fastelm._layer import hidden, random_layer
    from fastelm._linalg import cv_path, pinv, solve
    from fastelm._study import StudyResult, study
    from fastelm._sweep import SweepResult, sweep
    from fastelm._synthetic import make_random_rbf

__version__ = "0.1.0"

_load_core()

_MODULES = {
    "_activation": ["Activation", "activate", "activations"],
    "_layer": ["hidden", "random_layer"],
    "_linalg": ["cv_path", "pinv", "solve"],
    "_info": ["build_info"],
    "_sweep": ["SweepResult", "sweep"],
    "_study": ["StudyResult", "study"],
    "_estimators": [
        "ELMClassifier",
        "ELMClassifierCV",
        "ELMRegressor",
        "ELMRegressorCV",
        "RandomLayer",
        "load",
        "save",
    ],
    "_datasets": ["load_dataset"],
    "_synthetic": ["make_random_rbf"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
# Spelled out, since type checkers evaluate nothing.
__all__ = [
    "Activation",
    "ELMClassifier",
    "ELMClassifierCV",
    "ELMRegressor",
    "ELMRegressorCV",
    "RandomLayer",
    "StudyResult",
    "SweepResult",
    "activate",
    "activations",
    "build_info",
    "cv_path",
    "hidden",
    "load",
    "load_dataset",
    "make_random_rbf",
    "pinv",
    "random_layer",
    "save",
    "solve",
    "study",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'fastelm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastelm.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
