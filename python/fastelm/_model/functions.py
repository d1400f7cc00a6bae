"""Giving a loaded model back the custom activation that its file only names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastelm._backend.activation import (
    Activation,
    ActivationLike,
    CustomActivation,
    from_stored_form,
)
from fastelm._model.record import Record


def _function_of(given: ActivationLike) -> Any:
    return given.function if isinstance(given, CustomActivation) else given


_OF_COLUMNS = ("encoding", "columns")  # these fields hold no activation, and may be very long


class SuppliedFunctions:
    """The functions that a user passed to `load`, by name."""

    def __init__(self, given: Mapping[str, ActivationLike] | None) -> None:
        if not isinstance(given, Mapping | None):
            raise ValueError(f"activations must be a dict of functions by name, not {given!r}")
        functions = {name: _function_of(each) for name, each in (given or {}).items()}
        self._given = {name: Activation.custom(name, each) for name, each in functions.items()}
        self._unmet: list[str] = []

    def put_into(self, record: Record) -> Record:
        """The record, with each stored form that one of the functions matches replaced by it."""
        return replace(record, fields=self._resolved(record.fields, needed=False))

    def require_all(self, path: str) -> None:
        """Raise if the neurons lack a function. A search's losing candidates may do without."""
        if not self._unmet:
            return
        name = self._unmet[0]
        if name in self._given:
            raise ValueError(
                f"the function given for {name!r} does not compute what it did when {path} was "
                "fitted; pass the original function, or fit the model again"
            )
        raise ValueError(
            f"{path} uses the custom activation {name!r}, and a file holds no code; pass the "
            f"function, as in load(path, activations={{{name!r}: function}})"
        )

    def _resolved(self, value: Any, needed: bool) -> Any:
        if isinstance(value, list):
            return [self._resolved(item, needed) for item in value]
        if not isinstance(value, dict):
            return value
        fields = {
            key: item if key in _OF_COLUMNS else self._resolved(item, needed or key == "neurons")
            for key, item in value.items()
        }
        stored = value.get("activation")
        if isinstance(stored, dict) and "custom" in stored:
            named = from_stored_form(stored)
            if self._given.get(named.name) == named:
                fields["activation"] = self._given[named.name]
            elif needed:
                self._unmet.append(named.name)
        return fields
