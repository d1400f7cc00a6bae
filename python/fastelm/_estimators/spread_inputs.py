"""The names under which the sweep imports dask_inputs.py."""

from fastelm._estimators.dask_inputs import (
    Survey,
    Weights,
    encoded_blocks,
    joined_fingerprints,
    learn_encoding,
    summary_of,
    survey_of,
)
from fastelm._estimators.dask_inputs import learn_scaler as spread_scaler

__all__ = [
    "Survey",
    "Weights",
    "encoded_blocks",
    "joined_fingerprints",
    "learn_encoding",
    "spread_scaler",
    "summary_of",
    "survey_of",
]
