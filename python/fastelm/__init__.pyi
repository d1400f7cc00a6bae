# The public names. Type checkers read this file, and the package loads its names from it.
from fastelm._backend.activation import Activation as Activation
from fastelm._backend.activation import activate as activate
from fastelm._backend.activation import activations as activations
from fastelm._backend.evidence import Evidence as Evidence
from fastelm._backend.info import build_info as build_info
from fastelm._backend.layer import hidden as hidden
from fastelm._backend.layer import random_layer as random_layer
from fastelm._backend.linalg import pinv as pinv
from fastelm._backend.linalg import solve as solve
from fastelm._backend.path import cv_path as cv_path
from fastelm._estimators.auto import AutoELMClassifier as AutoELMClassifier
from fastelm._estimators.auto import AutoELMRegressor as AutoELMRegressor
from fastelm._estimators.cv import ELMClassifierCV as ELMClassifierCV
from fastelm._estimators.cv import ELMRegressorCV as ELMRegressorCV
from fastelm._estimators.elm import ELMClassifier as ELMClassifier
from fastelm._estimators.elm import ELMRegressor as ELMRegressor
from fastelm._estimators.encoder import TableEncoder as TableEncoder
from fastelm._estimators.kernel import KernelELMClassifier as KernelELMClassifier
from fastelm._estimators.kernel import KernelELMRegressor as KernelELMRegressor
from fastelm._estimators.ridge import ReadoutClassifier as ReadoutClassifier
from fastelm._estimators.ridge import ReadoutRegressor as ReadoutRegressor
from fastelm._estimators.storage import load as load
from fastelm._estimators.storage import save as save
from fastelm._estimators.transformer import RandomLayer as RandomLayer
from fastelm._sweep import SweepResult as SweepResult
from fastelm._sweep import sweep as sweep
from fastelm._tools.datasets import load_dataset as load_dataset
from fastelm._tools.datasets.synthetic import make_random_rbf as make_random_rbf
from fastelm._tools.onnx import to_onnx as to_onnx
from fastelm._tools.study import StudyResult as StudyResult
from fastelm._tools.study import load_study as load_study
from fastelm._tools.study import study as study

__version__: str
