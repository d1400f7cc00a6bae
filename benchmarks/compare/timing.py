"""Timers, and the description of what they ran on."""

import math
import platform
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version

import fastelm

Call = Callable[[], object]
SPINNING = 0.12  # about the seconds for which OpenBLAS's threads stay busy after a call


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_of(
    calls: Mapping[str, Call], budget: float = 2, rounds: int = 1, pause: float = 0
) -> dict[str, float]:
    """The least time of each call. They take turns, so that a noisy spell slows them all.

    A `pause` before each lets the threads of the one before stop spinning.
    """
    best, deadline = dict.fromkeys(calls, math.inf), time.perf_counter() + budget
    while rounds > 0 or time.perf_counter() < deadline:
        for name, call in calls.items():
            time.sleep(pause)
            best[name] = min(best[name], seconds(call))
        rounds -= 1
    return best


def machine() -> str:
    build = ", ".join(f"{name} {value}" for name, value in fastelm.build_info().items())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    return f"{platform.machine()}: fastelm {build}; {libraries}"
