"""The machine and the software that a run was made on. Neither names the user or the host."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

import fastelm

_MODEL_NUMBERS = "cpu family", "model", "CPU implementer", "CPU part"  # in /proc/cpuinfo
# These change which kernels run, or how threads wait and where.
_SETTINGS = re.compile(
    r"FASTELM_ISA|NPY_DISABLE_CPU_FEATURES|OPENBLAS_CORETYPE|GOMP_SPINCOUNT|"
    r"OMP_(NUM_THREADS|PLACES|PROC_BIND|WAIT_POLICY)"
)


def machine() -> dict[str, str]:
    logical, physical = psutil.cpu_count(), psutil.cpu_count(logical=False)
    usable = fastelm.build_info()["threads"]
    return {
        "processor": _processor(),
        "cores": f"{logical} logical, {physical or 'unknown'} physical, {usable} usable",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
    }


def software() -> dict[str, str]:
    build = fastelm.build_info()
    packages = [f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn")]
    settings = [
        f"{name}={value}" for name, value in os.environ.items() if _SETTINGS.fullmatch(name)
    ]
    return {
        "fastelm": build["version"],
        "compiler": f"{build['compiler']}, {'with' if build['openmp'] else 'without'} OpenMP",
        "instruction set": build["instruction_set"],
        "BLAS": build["blas"],
        "Python": ", ".join([platform.python_version(), *packages]),
        "settings": " ".join(sorted(settings)) or "none",
    }


def _processor() -> str:
    """A virtual machine often gives only a brand, and an Arm one only numbers, so those follow."""
    if sys.platform == "darwin":
        return subprocess.check_output(
            ["sysctl", "-n", "machdep.cpu.brand_string"], text=True
        ).strip()
    facts = {}
    with suppress(OSError):
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
        facts = dict(re.findall(r"^(.+?)\s*: (.*)$", first, re.MULTILINE))
    name = facts.get("model name") or platform.processor() or platform.machine()
    return ", ".join([name, *(f"{key} {facts[key]}" for key in _MODEL_NUMBERS if key in facts)])
