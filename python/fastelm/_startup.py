"""Loads the core, and with it the OpenMP runtime, which reads its settings only then."""

import os
from importlib import import_module


def load_core() -> None:
    # libgomp's idle threads spin for milliseconds by default. Beside a busy process they then keep
    # the working thread from its core, and small fits take five to ten times as long.
    left_to_us = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if left_to_us:
        os.environ["GOMP_SPINCOUNT"] = "1000"
    try:
        import_module("fastelm._core")
    finally:
        if left_to_us:
            del os.environ["GOMP_SPINCOUNT"]
