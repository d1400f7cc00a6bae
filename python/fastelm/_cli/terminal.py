"""Messages for the person at the terminal. They go to standard error, and results do not."""

import re
import sys

from fastelm._runtime.text import terminal_text

# The library's messages name Python arguments.
_FLAGS = {
    "n_hidden": "--sizes",
    "n_repeats": "--repeats",
    "n_threads": "--threads",
    "random_state": "--seed",
    "cv": "--folds",
    "scale_per_fold": "--scale-per-fold",
    "weight_scale": "--weight-scale",
}


def say(message: str) -> None:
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
