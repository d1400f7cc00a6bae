"""Extreme Learning Machines on multicore CPUs.

Names load on first use, so the array functions never pay for scikit-learn, pandas,
Matplotlib or Dask.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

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
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'fastelm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastelm.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
