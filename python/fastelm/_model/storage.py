"""The safetensors file around a model's record. docs/model-format.md gives the format."""

import json
import os
import zlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from fastelm._backend.types import Json
from fastelm._backend.validation import check_count
from fastelm._model.fitted import Model
from fastelm._model.packing import packed, unpacked
from fastelm._model.record import Record
from fastelm._model.scaling import Scaler
from fastelm._model.warped import WarpedNeurons
from fastelm._runtime.output import write_whole
from fastelm._runtime.resources import require_memory
from fastelm._runtime.version import __version__

FORMAT = "fastelm-model"
VERSION = 3
# A safetensors header may take 100 MB, and quoting can double a text. A description that is longer
# than this, as that of a million columns is, goes into a tensor instead. So does a packed record's.
_LONGEST_IN_HEADER = 10**7
_PARSED_PER_BYTE = 5  # about the memory that JSON takes once it is parsed

Built = TypeVar("Built")


def checksum(description: str, tensors: dict[str, np.ndarray]) -> str:
    """CRC-32 of the description, and then of each tensor's little-endian bytes in order of name."""
    crc = zlib.crc32(description.encode())
    for name in sorted(tensors):
        array = tensors[name]
        crc = zlib.crc32(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data, crc)
    return f"{crc:08x}"


def write_file(record: Record, path: str | os.PathLike[str]) -> None:
    require_memory(3 * sum(t.nbytes for t in record.tensors.values()), "saving", "free some memory")
    packs = any(group["kind"] == WarpedNeurons.kind for group in record.fields.get("neurons", ()))
    record = packed(record) if packs else record
    description, tensors = json.dumps(record.fields), record.tensors
    if packs or len(description) > _LONGEST_IN_HEADER:
        deflated = np.frombuffer(zlib.compress(description.encode(), level=1), np.uint8)
        tensors = tensors | {"description": deflated}
        description = json.dumps({"description_bytes": len(description)})
    metadata = {
        "format": FORMAT,
        "format_version": str(VERSION),
        "written_by": f"fastelm {__version__}",
        "model": description,
        "crc32": checksum(description, tensors),
    }
    write_whole(path, safetensors.numpy.save(tensors, metadata))


def load_model(path: str | os.PathLike[str]) -> Model:
    """The fitted model in a file, without the estimator around it, and so without scikit-learn."""
    kind, model = read_file(path, lambda record: (record.fields["kind"], read_model(record)))
    if model is None:
        raise ValueError(f"{os.fspath(path)} holds a {str(kind)[:40]}, which does not predict")
    return model


def read_model(record: Record) -> Model | None:
    """None for an estimator that does not predict."""
    chosen = record.part(record.fields.get("best", record.fields))
    return Model.read(chosen) if "output_weights" in record.tensors else None


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file says that it is a model, of any version."""
    try:
        with safe_open(os.fspath(path), framework="numpy") as stored:
            return (stored.metadata() or {}).get("format") == FORMAT
    except (SafetensorError, OSError):
        return False


def read_file(path: str | os.PathLike[str], build: Callable[[Record], Built]) -> Built:
    """What `build` makes of the file's record. Any fault in either raises ValueError."""
    with open(path, "rb") as file:  # for Python's own errors about paths
        size = os.fstat(file.fileno()).st_size
    name = os.fspath(path)
    try:
        with safe_open(name, framework="numpy") as stored:
            metadata = stored.metadata() or {}
            version = _format_version(metadata, name)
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
        record = Record(json.loads(metadata["model"]), tensors)
        if "description_bytes" in record.fields:
            record.fields = _long_description(record)
        if "packed" in record.fields:
            record = unpacked(record)
        if version == 1:
            _upgrade_version_1(record)
        if version <= 2:
            _upgrade_version_2(record)
        return build(record)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        zlib.error,
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(
            f"{name} is a damaged or inconsistent model: {reason[:300]}; "
            "restore it from a copy, or save the model again"
        ) from None


def _long_description(record: Record) -> Json:
    length = check_count(record.fields["description_bytes"], "description_bytes")
    require_memory(_PARSED_PER_BYTE * length, "the model's description", "free some memory")
    deflated = record.take("description", None, dtype=np.uint8)
    return json.loads(zlib.decompressobj().decompress(deflated.data, length))


def _upgrade_version_1(record: Record) -> None:
    """Version 1 had always one layer, no scaling in a RandomLayer, and seldom an encoding."""
    fields = record.fields.get("best", record.fields)
    fields["neurons"] = [{"kind": "layer", "activation": fields["activation"]}]
    if fields["kind"] == "RandomLayer":
        Scaler.fixed(len(record.take("input_weights", None, None))).write(record)
    # `columns` is the column record of `fastelm fit`, or else any data of the user's own.
    columns = record.fields.get("columns")
    is_record = isinstance(columns, dict) and {"version", "features"} <= columns.keys()
    fields["encoding"] = columns if is_record else None


def _upgrade_version_2(record: Record) -> None:
    """There `fit` fixed the classes just as `classes=` did, and only a short stream tells which."""
    fields = record.fields.get("best", record.fields)
    if fields.get("classes_may_grow") is False and "n_first_rows" not in fields:
        fields["classes_may_grow"] = None


def _format_version(metadata: dict[str, str], name: str) -> int:
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{name} is a safetensors file, but not a fastelm model")
    version = metadata.get("format_version", "")
    if not (version.isdecimal() and len(version) < 10 and int(version) > 0):
        raise ValueError(f"{name} is damaged: its format version is {version[:20]!r}")
    if int(version) > VERSION:
        raise ValueError(
            f"{name} has format version {version}, which is newer than the version {VERSION} that "
            f"fastelm {__version__} reads; upgrade fastelm"
        )
    return int(version)
