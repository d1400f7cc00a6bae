"""Sweeps over several datasets, which can be resumed and spread over a cluster."""

from fastelm._study.api import run_study, study
from fastelm._study.load import load_study
from fastelm._study.result import StudyResult
from fastelm._sweep import Protocol

__all__ = ["Protocol", "StudyResult", "load_study", "run_study", "study"]
