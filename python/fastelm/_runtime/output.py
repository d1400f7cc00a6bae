"""Write files so that a failure or a slip of the hand destroys nothing."""

import errno
import os
import secrets
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

# These name a stream that is already open, even when the shell has pointed it at a file.
_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_OPEN_FILES = "/proc/self/fd"
# These end a process without an exception, and so without any cleaning up. Windows has no SIGHUP.
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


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
        named = error.filename2 or error.filename
        if error.errno is None or named not in (None, str(draft), str(target)):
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
    nameless = _nameless_file(target.parent)
    with _removed_at_the_end(draft, [] if nameless else _ENDING_SIGNALS):
        with nameless or draft.open("xb") as file:
            descriptor = file.fileno()
            if target.exists():
                os.chmod(descriptor if nameless else draft, target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(descriptor)
            if nameless:  # given a descriptor, os.link follows the link in /proc to the file
                os.link(f"{_OPEN_FILES}/{descriptor}", draft, src_dir_fd=descriptor)
        draft.replace(target)


def _nameless_file(folder: Path) -> BinaryIO | None:
    """A file that vanishes with the process, however that ends, if the file system has such."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def _removed_at_the_end(draft: Path, signals: Iterable[int]) -> Iterator[None]:
    """Remove `draft` after the block, or before one of the `signals` ends the process within it.

    A signal that the program handles or ignores is left to the program. The others end the process
    just as they would have.
    """

    def remove() -> None:
        with suppress(OSError):
            draft.unlink()

    def remove_and_end(number: int, _: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with ExitStack() as stack:
        for number in signals:
            if signal.getsignal(number) is signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may set a handler
                    stack.callback(signal.signal, number, signal.signal(number, remove_and_end))
        stack.callback(remove)
        yield
