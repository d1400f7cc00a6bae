"""Write files so that a failure or a slip of the hand destroys nothing."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

# These name a stream that is already open, even when the shell has pointed it at a file.
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


@contextmanager
def whole_file(path: FilePath) -> Iterator[BinaryIO]:
    """Open `path` for writing bytes. It gets all of them or, after any error, stays as it was.

    The bytes go to a draft beside the file, which takes its place and its permissions at the end.
    A symbolic link is followed. A pipe or a device cannot be replaced, so it is written directly.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".fastelm-{secrets.token_hex(8)}.tmp"
    try:
        if is_stream(path):
            with open(path, "ab") as file:
                yield file
        else:
            with _replacing(target, draft) as file:
                yield file
    except OSError as error:
        # An error that names another file comes from the caller's own reading.
        if error.errno is None or error.filename not in (None, str(draft), str(target)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


def write_whole(path: FilePath, contents: bytes | str) -> None:
    """Write bytes, or text as UTF-8 with its line ends unchanged, through `whole_file`."""
    with whole_file(path) as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)


def refuse_overwriting(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    """Raise ValueError if an output is one of the input files, by whatever path or link."""
    sources = [path for path in map(os.path.expanduser, inputs) if os.path.isfile(path)]
    for output in outputs:
        # `new/../in.csv` does not exist yet, but is `in.csv` once the folder `new` is made.
        target = os.path.realpath(output)
        for source in sources:
            if os.path.isfile(target) and os.path.samefile(target, source):
                raise ValueError(
                    f"writing {os.fspath(output)} would destroy the input {source}; "
                    "choose another --out"
                )


def is_stream(path: FilePath) -> bool:
    """Tell whether `path` is a pipe, a device or an open stream, which is written in place."""
    special = os.path.exists(path) and not os.path.isfile(path)
    return special or os.path.abspath(path).startswith(_OPEN_STREAMS)


@contextmanager
def _replacing(target: Path, draft: Path) -> Iterator[BinaryIO]:
    # Renaming over a file needs no permission on the file, so its protection is checked here.
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
