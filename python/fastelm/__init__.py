"""Extreme Learning Machines on multicore CPUs.

Names load on first use, so the array functions never pay for scikit-learn, pandas,
Matplotlib or Dask.
"""

from importlib import import_module as _import_module

from fastelm._runtime import startup as _startup
from fastelm._runtime.version import __version__ as __version__

_startup.load_core()

_HOMES = _startup.public_names()
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fastelm' has no attribute {name!r}")
    with _startup.naming_missing_package(f"fastelm.{name}"):
        globals()[name] = value = getattr(_import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
