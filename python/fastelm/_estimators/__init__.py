"""The scikit-learn estimators, and their files. They validate, call the core and store."""

from fastelm._estimators.cv import ELMClassifierCV, ELMRegressorCV
from fastelm._estimators.elm import ELMClassifier, ELMRegressor
from fastelm._estimators.storage import load, save
from fastelm._estimators.transformer import RandomLayer

__all__ = [
    "ELMClassifier",
    "ELMClassifierCV",
    "ELMRegressor",
    "ELMRegressorCV",
    "RandomLayer",
    "load",
    "save",
]
