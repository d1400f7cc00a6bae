"""A file's bytes, decompressed within the limits, and their text."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from fastelm._tools.files import limits

_CHUNK = 2**24
_FIRST_BLOCK, _LARGEST_BLOCK = 2**17, 2**22  # bytes of text
_LEAST_LINES, _WIDEST_BLOCK = 200, 2**25  # a block of fewer lines is mostly the cost of its columns
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}


def bounded_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield a stream of unknown length, and stop as soon as it passes the limits."""
    total = 0
    while chunk := stream.read(_CHUNK):
        total += len(chunk)
        limits.check_bytes(total)
        yield chunk


@contextlib.contextmanager
def decompressed(stream: Any, measure: bool) -> Iterator[Any]:
    """Undo gzip, bzip2 or xz, whatever the file is called.

    `measure` checks the size first, so that a small file with a huge content never fills memory.
    """
    start = stream.peek(10)
    module = next((m for magic, m in _COMPRESSIONS.items() if re.match(magic, start)), None)
    if module is None:
        yield stream
        return
    try:
        if measure:
            sum(map(len, bounded_chunks(module.open(stream))))
            stream.seek(0)
        with module.open(stream) as content:
            yield content
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(
            f"the compressed file is damaged or cut short ({error}); copy it again"
        ) from None


def seekable(stream: Any) -> IO[bytes]:
    """Return a stream that can be read in any order, as xlsx and Parquet are."""
    if isinstance(stream, io.BufferedReader) and stream.seekable():
        return stream
    return io.BytesIO(b"".join(bounded_chunks(stream)))


def text_blocks(stream: IO[bytes], given: str | None) -> Iterator[tuple[str, str]]:
    """Yield the text in blocks of whole lines, each with the name of its encoding.

    The first block that is not plain ASCII settles the encoding for the rest of the file.
    """
    size, encoding, length = _FIRST_BLOCK, None, 0
    while data := stream.read(size):
        if b"\0" in data or (b"\n" not in data and b"\r" in data):
            # The byte 10 does not mark the line ends of UTF-16, or of old Macintosh text.
            data += b"".join(bounded_chunks(stream))
        else:
            data += stream.readline(limits.MAX_LINE + 1)
            limits.check_line(length := len(data) - data.rfind(b"\n", 0, -1) - 2)
        if encoding is None and (given or not data.isascii()):
            from bs4 import UnicodeDammit

            found = UnicodeDammit(data, [given] if given else [], user_encodings=_ENCODINGS)
            text, encoding = found.unicode_markup or "", found.original_encoding
        else:
            text = data.decode(encoding or "utf-8", "replace")
        # Files that were joined end to end each bring their own byte-order mark.
        yield text.replace("\ufeff", ""), encoding or "utf-8"
        size = min(4 * size, max(_LARGEST_BLOCK, min(_LEAST_LINES * length, _WIDEST_BLOCK)))


def lines_of(block: str) -> Iterator[str]:
    """Yield lines with their ends. Unlike `splitlines`, this knows only CR and LF."""
    return (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", block))


@contextlib.contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """A damaged file can make a format's library raise nearly anything."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from None
