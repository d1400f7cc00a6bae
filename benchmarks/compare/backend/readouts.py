"""The readouts."""

from collections.abc import Iterator

from benchmarks.compare.backend.race import Race


def races() -> Iterator[Race]:
    yield from ()
