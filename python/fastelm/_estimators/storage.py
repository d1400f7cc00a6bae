"""`save` and `load`: the safetensors file around a model's description and arrays."""

import json
import os
import secrets
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

import fastelm
from fastelm._estimators.description import Tensors, describe, rebuild
from fastelm._runtime.resources import require_memory

FORMAT = "fastelm-model"
VERSION = 1


def checksum(description: str, tensors: Tensors) -> str:
    """CRC-32 of the description, and then of each tensor's little-endian bytes in order of name."""
    crc = zlib.crc32(description.encode())
    for name in sorted(tensors):
        array = tensors[name]
        crc = zlib.crc32(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data, crc)
    return f"{crc:08x}"


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted fastelm estimator to one data-only file, which `load` reads.

    The file is complete or absent: a failure leaves whatever was at `path` as it was. It holds all
    that `partial_fit` needs, and so the hidden outputs and targets of some training rows.
    """
    fields, tensors = describe(model)
    description = json.dumps(fields)
    metadata = {
        "format": FORMAT,
        "format_version": str(VERSION),
        "written_by": f"fastelm {fastelm.__version__}",
        "model": description,
        "crc32": checksum(description, tensors),
    }
    require_memory(2 * sum(t.nbytes for t in tensors.values()), "saving", "free some memory")
    contents = safetensors.numpy.save(tensors, metadata)
    target = Path(path).resolve()
    draft = target.with_name(f".fastelm-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that `save` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a fastelm model, or from a newer format.
    """
    with open(path, "rb") as file:  # for Python's own errors about paths
        size = os.fstat(file.fileno()).st_size
    name = os.fspath(path)
    try:
        with safe_open(name, framework="numpy") as stored:
            metadata = stored.metadata() or {}
            _check_format(metadata, name)
            require_memory(size, f"loading {name}", "free some memory")
            tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError, AttributeError, OSError) as error:
        raise ValueError(
            f"{name} is truncated, damaged or not a fastelm model ({error}); "
            "load reads the files that fastelm.save writes"
        ) from None
    try:
        if checksum(metadata["model"], tensors) != metadata["crc32"]:
            raise ValueError("its contents do not match their checksum")
        return rebuild(json.loads(metadata["model"]), tensors)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{name} is a damaged or inconsistent model: {reason[:300]}; "
            "restore it from a copy, or save the model again"
        ) from None


def _check_format(metadata: dict[str, str], name: str) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{name} is a safetensors file, but not a fastelm model")
    version = metadata.get("format_version", "")
    if not (version.isdecimal() and len(version) < 10 and int(version) > 0):
        raise ValueError(f"{name} is damaged: its format version is {version[:20]!r}")
    if int(version) > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than the version {VERSION} that "
            f"fastelm {fastelm.__version__} reads; upgrade fastelm"
        )
