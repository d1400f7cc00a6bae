"""The limits on files, which docs/files.md states."""

from fastelm._runtime.resources import require_memory

MAX_BYTES = 4 * 2**30  # of a file, and again of what it decompresses to
MAX_COLUMNS = 200_000
MAX_LINE = 2**24  # characters


def check_bytes(n_bytes: int) -> None:
    """Refuse content that is past the limit, or too large to hold."""
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"it holds more than {MAX_BYTES / 2**30:g} GiB of data, the limit for one file; "
            "use a sample of its rows, or stream them to partial_fit in Python"
        )
    check_memory(n_bytes)


def check_columns(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"it has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}; "
            "keep fewer, or check that each row is on a line of its own"
        )


def check_line(n_characters: int) -> None:
    if n_characters > MAX_LINE:
        raise ValueError(
            f"it has a line of over {MAX_LINE:,} characters, the limit; "
            "check that each row is on a line of its own"
        )


def check_memory(n_bytes: int) -> None:
    require_memory(n_bytes, "Reading this table", "use a file with fewer rows or columns")
