"""Names that are one function, such as `swish` and `silu`, which must count only once."""

from collections.abc import Iterable

from fastelm._backend.activation import as_activation, canonical


def function_label(label: str) -> str:
    """Text that is equal for the labels of one function."""
    try:
        return str(canonical(as_activation(label)))
    except ValueError:  # a user's own function has no other name
        return label


def synonyms(labels: Iterable[str]) -> dict[str, list[str]]:
    """The first label of each function, with all of its labels, in the order given."""
    by_function: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        by_function.setdefault(function_label(label), []).append(label)
    return {names[0]: names for names in by_function.values()}
