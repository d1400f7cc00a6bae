"""Many arrays as one string of bytes, without loss. docs/model-format.md gives the format.

AutoELM's arrays have short mantissas, small indices, zeros and repeats. With the first bytes of all
the numbers together, then the second bytes, and so on, deflate takes out all four.
"""

from __future__ import annotations

import hashlib
import math
import zlib

import numpy as np

from fastelm._backend.types import Json
from fastelm._backend.validation import check_count
from fastelm._model.record import Record, require
from fastelm._runtime.resources import require_memory

_WORD = 8  # the bytes of a number
_TYPES = {"float64": "<f8", "int64": "<i8"}
_BYTES_AT_ONCE = 1 << 22  # so that Ctrl-C is soon answered
_LEVEL = 4  # of deflate. Higher ones take twice as long, to save about 2%.


def packed(record: Record) -> Record:
    """Radial centres stay tensors, so that any reader can check that they are no training rows."""
    layout, tensors, firsts, words = [], {}, dict[tuple[object, ...], str](), []
    # Arrays of one sort stand together, since deflate looks only a short way back.
    for name in sorted(record.tensors, key=lambda name: name.rpartition(".")[2]):
        array = tensors[name] = record.tensors[name]
        if array.dtype.name not in _TYPES:
            continue
        source = None
        if name.endswith("centres"):
            narrow = array.astype(np.float32)
            tensors[name], source = narrow if np.array_equal(narrow, array) else array, name
        elif (
            key := (array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())
        ) in firsts:
            source = firsts[key]
        else:
            firsts[key] = name
            words.append(array.astype(_TYPES[array.dtype.name], copy=False).ravel().view("<u8"))
        if source != name:
            del tensors[name]
        layout.append([name, array.dtype.name, array.shape, source])

    packer, pieces = zlib.compressobj(_LEVEL), []
    for plane in np.concatenate(words).view(np.uint8).reshape(-1, _WORD).T:
        for start in range(0, len(plane), _BYTES_AT_ONCE):
            pieces.append(packer.compress(plane[start : start + _BYTES_AT_ONCE].tobytes()))
    tensors["packed"] = np.frombuffer(b"".join([*pieces, packer.flush()]), np.uint8)
    return Record(record.fields | {"packed": layout}, tensors)


def unpacked(record: Record) -> Record:
    fields: Json = dict(record.fields)
    layout, tensors = fields.pop("packed"), dict(record.tensors)
    sizes = [math.prod(check_count(n, "a shape", 0) for n in shape) for _, _, shape, _ in layout]
    require_memory(3 * _WORD * sum(sizes), "the model's arrays", "free some memory")
    length = _WORD * sum(size for size, row in zip(sizes, layout, strict=True) if row[3] is None)
    planes = zlib.decompressobj().decompress(tensors.pop("packed").data, length + 1)
    require(len(planes) == length, "its packed arrays do not match their shapes")
    words = np.frombuffer(planes, np.uint8).reshape(_WORD, -1).T

    for (name, dtype, shape, source), size in zip(layout, sizes, strict=True):
        if source is None:
            array, words = words[:size].copy().view(_TYPES[dtype]), words[size:]
        else:
            array = tensors[source]
        tensors[name] = array.astype(np.dtype(_TYPES[dtype]).name, copy=False).reshape(shape)
    return Record(fields, tensors)
