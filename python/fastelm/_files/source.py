"""A file's bytes, decompressed within the limits, and their text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from bs4 import UnicodeDammit

from fastelm._files import limits

_CHUNK = 2**24
_LINE_END = re.compile(r"\r\n?|\n")
_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}


def read_bytes(path: Path) -> bytes:
    """Return the content of a file or a pipe."""
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as stream:
        return stream.read() if path.is_file() else b"".join(bounded_chunks(stream))


def bounded_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream of unknown length, and stop as soon as it passes the limits."""
    total = 0
    while chunk := stream.read(_CHUNK):
        total += len(chunk)
        limits.check_bytes(total)
        yield chunk


def decompress(data: bytes) -> bytes:
    """Undo gzip, bzip2 or xz, whatever the file is called."""
    for magic, module in _COMPRESSIONS.items():
        if re.match(magic, data):
            try:
                # Measure first, so that a small file with a huge content never fills memory.
                size = sum(map(len, bounded_chunks(module.open(io.BytesIO(data)))))
                return module.open(io.BytesIO(data)).read(size)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise ValueError(
                    f"the compressed file is damaged or cut short ({error}); copy it again"
                ) from None
    return data


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    given = [encoding] if encoding else []
    text = UnicodeDammit(data, given, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return text.unicode_markup or "", text.original_encoding or "utf-8"


def lines_of(text: str) -> Iterator[str]:
    """Yield lines with their ends, a block at a time, since StringIO takes 4 bytes a character."""
    start = 0
    while start < len(text):
        end = _LINE_END.search(text, start + 2**16)
        stop = end.end() if end else len(text)
        limits.check_line(stop - start - 2**16)
        yield from io.StringIO(text[start:stop], newline="")
        start = stop
