"""Sweeps over several datasets, which can be resumed and spread over a cluster."""

from fastelm._tools.study.api import run_study, study
from fastelm._tools.study.load import load_study
from fastelm._tools.study.result import StudyResult

__all__ = ["StudyResult", "load_study", "run_study", "study"]
