"""Messages for the person at the terminal. They go to standard error, and results do not."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fastelm._runtime.text import terminal_text

# The library's messages name Python arguments.
_FLAGS = {
    "n_hidden": "--sizes",
    "n_repeats": "--repeats",
    "n_threads": "--threads",
    "random_state": "--seed",
    "cv": "--folds",
    "scale_per_fold": "--scale-per-fold",
    "fit_intercept": "--intercept",
    "direct_links": "--direct-links",
    "class_weight": "--class-weight",
    "sample_weight": "--sample-weight",
    "weight_scale": "--weight-scale",
}


@contextmanager
def standard_output() -> Iterator[None]:
    """Make standard output UTF-8, and flush it at the end, while a failure can still be told."""
    if sys.stdout is None:  # the command was started with it closed
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    stream = sys.stdout
    try:
        yield
    finally:
        try:
            stream.flush()
        except OSError as error:
            # Python flushes again as it exits, and would report the same failure in its own way.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise OSError(error.errno, error.strerror, "standard output") from None


def say(message: str) -> None:
    if sys.stderr is not None:  # given None, print would put the message among the results
        print(terminal_text(message), file=sys.stderr, flush=True)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {_in_flags(str(message))}")


def show_error(error: Exception) -> None:
    message = str(error)
    if isinstance(error, OSError) and error.filename and error.strerror:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, MemoryError) and not message:
        message = "out of memory; use fewer rows or smaller --sizes"
    say(f"error: {_in_flags(message)}")


def _in_flags(message: str) -> str:
    message = " ".join(message.split())
    message = re.sub(r"\b(task|scoring|scale)='(\w+)'", r"--\1 \2", message)
    named = [
        f"{name} is {flag}" for name, flag in _FLAGS.items() if re.search(rf"\b{name}\b", message)
    ]
    return f"{message} (Here {', '.join(named)}.)" if named else message
