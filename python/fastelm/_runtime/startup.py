"""What `import fastelm` does: load the core, find the public names, and say what is missing."""

import ast
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

# The packages that are installed under another name than they are imported by.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "bs4": "beautifulsoup4", "dateutil": "python-dateutil"}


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
        core = import_module("fastelm._core")
    finally:
        if left_to_us:
            del os.environ["GOMP_SPINCOUNT"]
    # cmake/openmp.cmake leaves this file if the compiler had no OpenMP.
    if (note := Path(str(core.__file__)).with_name("build_warning.txt")).exists():
        warnings.warn(note.read_text("utf-8"), RuntimeWarning, stacklevel=3)


@contextmanager
def naming_missing_package(purpose: str) -> Iterator[None]:
    """Around imports that need more than the lean install: the error says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "fastelm").partition(".")[0]
        if module == "fastelm":
            raise
        package = _DISTRIBUTIONS.get(module, module)
        advice = f"run `pip install {package}`"
        if module != "onnx":
            advice += ", or install fastelm again without --no-deps to get all that it uses"
        raise ModuleNotFoundError(
            f"{purpose} needs {package}, which is not installed; {advice}", name=module
        ) from None
