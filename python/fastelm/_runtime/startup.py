"""What `import fastelm` does: load the core, and find where the public names live."""

import ast
import os
from importlib import import_module
from pathlib import Path


def public_names() -> dict[str, str]:
    """The module of each name that `__init__.pyi` exports."""
    stub = ast.parse((Path(__file__).parents[1] / "__init__.pyi").read_bytes())
    imports = (line for line in stub.body if isinstance(line, ast.ImportFrom))
    return {alias.name: str(line.module) for line in imports for alias in line.names}


def load_core() -> None:
    """The core brings the OpenMP runtime, which reads its settings only then."""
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
