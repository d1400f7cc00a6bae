"""The cross-validated sweep over activations and widths.

A `Design` holds the settings and a `Dataset` the checked data with its folds. The work is cut into
`Unit`s (dataset, activation, repeat), which `run_sweeps` hands to threads or to a cluster.
"""

from fastelm._sweep.api import sweep
from fastelm._sweep.protocol import Protocol
from fastelm._sweep.result import SweepResult

__all__ = ["Protocol", "SweepResult", "sweep"]
