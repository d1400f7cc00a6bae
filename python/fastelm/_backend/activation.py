"""Activation functions. Their names, parameters and aliases come from the core's catalogue."""

from __future__ import annotations

import difflib
import math
import numbers
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastelm import _core
from fastelm._backend.custom import Function, Runner, fingerprint_of
from fastelm._backend.validation import FLOAT32, FLOAT64, as_float_array, as_output, shared_array
from fastelm._runtime.resources import require_memory
from fastelm._runtime.team import team_for

_DEFINITIONS: dict[str, Any] = {str(row["name"]): row for row in _core.describe_activations()}
_NOT_IN_THE_PAPER = ("gaussian", "radbas", "tribas", "hardlim")
_WITH_PARAMETERS = re.compile(r"([^()]*)\((.*)\)\s*")
_find_kernel = lru_cache(maxsize=256)(_core.Activation)
ACTIVATION_COST = 16  # a value takes about as long as this many multiply-adds


def _defaults(name: str) -> dict[str, float]:
    """The parameters that a user may set."""
    row = _DEFINITIONS[name]
    return {key: row[key] for key in "ab" if row[key] is not None and not row["fixed"]}


def _known_name(name: object) -> str:
    if not isinstance(name, str):
        raise ValueError(
            f"an activation is a name such as 'mish' or an Activation, not {name!r}; "
            "fastelm.activations() lists the names, and a function of a NumPy array works too"
        )
    key = name.strip().lower()
    if key in _DEFINITIONS:
        return key
    nearest = difflib.get_close_matches(key[:100], _DEFINITIONS, n=3, cutoff=0.5)
    advice = (
        f"did you mean {' or '.join(map(repr, nearest))}?"
        if nearest
        else f"choose from {', '.join(_DEFINITIONS)}"
    )
    raise ValueError(f"unknown activation {name[:100]!r}; {advice}")


def _checked_parameter(name: str, key: str, value: object) -> float | None:
    default = _defaults(name).get(key)
    if value is None:
        return default
    if default is None:
        takers = ", ".join(other for other in _DEFINITIONS if key in _defaults(other))
        raise ValueError(f"{name} has no parameter {key}; it belongs to {takers}")
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{key} of {name} must be a finite number, not {value!r}")
    if key == "a" and value < (least := _DEFINITIONS[name]["least_a"]):
        raise ValueError(f"a of {name} must be at least {least:g}, not {value!r}")
    return float(value) + 0.0  # -0.0 equals 0.0, so it must print the same


@dataclass(frozen=True, repr=False)
class Activation:
    """An activation function with its parameters, such as ``Activation("elu", a=0.5)``.

    Parameters
    ----------
    name : str
        One of `activations()`, or gaussian (also called radbas), tribas or hardlim, in any letter
        case. For a function of your own, see `Activation.custom`.
    a : float, optional
        For elu, scaled_elu, isru, max_elu, telu, scelu and seslu (default 1), and the slope of
        leaky_relu (default 0.01).
    b : float, optional
        For swish and seslu (default 1).

    Once built, `a` and `b` hold the values in force, or None where the function has no such
    parameter. `str` gives a label such as ``"elu(a=0.5)"``, accepted wherever a name is.

    Examples
    --------
    >>> import fastelm
    >>> elu = fastelm.Activation("elu", a=0.5)
    >>> print(elu)
    elu(a=0.5)
    >>> fastelm.activate([-100.0, 2.0], elu)
    array([-0.5,  2. ])
    """

    name: str
    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", _known_name(self.name))
        for key in "ab":
            object.__setattr__(self, key, _checked_parameter(self.name, key, getattr(self, key)))

    @staticmethod
    def custom(name: str, function: Function) -> CustomActivation:
        """Your own function, under the name that results, figures and files will show.

        `function` takes a one-dimensional float64 array and returns a real number for each
        element, which depends on that element alone. It may be called on several threads at once.
        """
        if not callable(function):
            raise ValueError(f"a custom activation needs a function of an array, not {function!r}")
        return CustomActivation(
            name, fingerprint=fingerprint_of(function), runner=Runner(name, function)
        )

    def _changes(self) -> list[str]:
        return [
            f"{key}={getattr(self, key)!r}".removesuffix(".0")
            for key, default in _defaults(self.name).items()
            if getattr(self, key) != default
        ]

    def __str__(self) -> str:
        changes = self._changes()
        return f"{self.name}({', '.join(changes)})" if changes else self.name

    def __repr__(self) -> str:
        return f"Activation({', '.join([repr(self.name), *self._changes()])})"


@dataclass(frozen=True, repr=False, kw_only=True)
class CustomActivation(Activation):
    """Two are equal if they have one name and compute the same, even in different processes."""

    fingerprint: str
    runner: Runner = field(compare=False)

    def __post_init__(self) -> None:
        name = self.name
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name.strip()) <= 100):
            raise ValueError(f"an activation's name is 1 to 100 printable characters, not {name!r}")
        if _is_taken(name):
            raise ValueError(
                f"{name!r} is the name of a built-in activation; call yours {'my_' + name!r}, say"
            )

    @property
    def function(self) -> Function | None:
        """None where only the name and the fingerprint were read from a file."""
        return self.runner.function

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Activation.custom({self.name!r}, {self.function!r})"


ActivationLike = str | Activation | Function


def _is_taken(name: str) -> bool:
    return name.partition("(")[0].strip().lower() in (*_DEFINITIONS, "all")


def _name_of(function: Function) -> str:
    named = getattr(function, "func", function)  # functools.partial has no name of its own
    name = str(getattr(named, "__name__", type(named).__name__)).strip("<>")[:80] or "function"
    return f"custom_{name}" if _is_taken(name) else name


@lru_cache(maxsize=256)
def _parse(label: str) -> Activation:
    match = _WITH_PARAMETERS.fullmatch(label)
    if not match:
        return Activation(label)
    name, parameters = _known_name(match[1]), {}
    try:
        for setting in filter(str.strip, match[2].split(",")):
            key, value = (part.strip() for part in setting.lower().split("="))
            if key not in ("a", "b") or key in parameters:
                raise ValueError(key)
            parameters[key] = float(value)
    except ValueError:
        raise ValueError(
            f"cannot read the parameters of {label!r}; write them as in 'seslu(a=0.5, b=2)'"
        ) from None
    return Activation(name, **parameters)


def as_activation(activation: ActivationLike) -> Activation:
    """From a name, a label such as "elu(a=0.5)", an Activation, or a function.

    A custom one is fingerprinted anew, since its function may read variables that have changed.
    """
    if isinstance(activation, str):
        return _parse(activation)
    if isinstance(activation, CustomActivation) and activation.function is not None:
        return Activation.custom(activation.name, activation.function)
    if isinstance(activation, Activation):
        return activation
    if callable(activation):
        return Activation.custom(_name_of(activation), activation)
    return Activation(activation)


def as_activations(listed: Iterable[ActivationLike]) -> list[Activation]:
    """Each of a list. Different functions that Python calls "lambda" become lambda, lambda_2..."""
    pairs = [(given, as_activation(given)) for given in listed]
    by_label: dict[str, Activation] = {}
    for given, each in pairs:
        if not callable(given) and by_label.setdefault(str(each), each) != each:
            raise ValueError(f"two different activations are named {str(each)!r}; rename one")
    result = []
    for given, each in pairs:
        name, number = each.name, 1
        while by_label.setdefault(str(each), each) != each and callable(given):
            number += 1
            each = Activation.custom(f"{name}_{number}", given)
        result.append(each)
    return result


def spelt_out(chosen: Any) -> list[Any]:
    """One activation or several as a list, with the paper's 36 in the place of "all"."""
    listed = chosen if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
    spelt: list[Any] = []
    for each in listed:
        spelt += activations() if isinstance(each, str) and each.lower() == "all" else [each]
    return spelt


def stored_form(activation: Activation) -> str | dict[str, str]:
    """What a file holds of an activation: its label, or a custom one's name and fingerprint."""
    if isinstance(activation, CustomActivation):
        return {"custom": activation.name, "fingerprint": activation.fingerprint}
    return str(activation)


def from_stored_form(stored: Any) -> Activation:
    """The inverse of `stored_form`. A custom activation comes back without its function."""
    if not isinstance(stored, dict):
        return as_activation(stored)
    name, fingerprint = stored["custom"], str(stored["fingerprint"])
    return CustomActivation(name, fingerprint=fingerprint, runner=Runner(name, None))


def canonical(activation: Activation) -> Activation:
    """One representative of the names that are the same function, bit for bit."""
    if isinstance(activation, CustomActivation):
        return activation
    row = _DEFINITIONS[activation.name]
    if row["same_as"] and activation == Activation(activation.name):
        return Activation(row["same_as"], row["a"], row["b"])
    return activation


def takes_slopes(activation: Activation) -> bool:
    """Whether a layer's slopes, one per neuron, enter this function."""
    return activation.name in _DEFINITIONS and _DEFINITIONS[activation.name]["per_neuron"]


@cache
def instruction_set() -> str:
    """The level of the kernels in use: "avx512", "avx2" or "baseline"."""
    return _core.instruction_set()


def kernel(activation: ActivationLike, *, in_layer: bool = True) -> _core.Activation:
    """The form in which the core takes an activation. Outside a layer, NaN is a valid result."""
    chosen = activation if isinstance(activation, Activation) else as_activation(activation)
    if isinstance(chosen, CustomActivation):
        runner = chosen.runner
        runner.require_elementwise()
        return _core.custom_activation(chosen.name, runner.for_layer if in_layer else runner)
    return _find_kernel(chosen.name, chosen.a, chosen.b, instruction_set())


def activations() -> tuple[str, ...]:
    """The names of the paper's 36 activation functions, for which "all" stands.

    Examples
    --------
    >>> import fastelm
    >>> fastelm.activations()[:3]
    ('identity', 'binary_step', 'sigmoid')
    """
    return tuple(name for name in _DEFINITIONS if name not in _NOT_IN_THE_PAPER)


def activate(
    z: ArrayLike,
    activation: ActivationLike,
    *,
    out: np.ndarray | None = None,
    n_threads: int | None = None,
) -> np.ndarray:
    """Apply an activation function to every element of `z`.

    Parameters
    ----------
    z : array of any shape
        As with a NumPy function, NaN gives NaN, and a value too large for the type gives infinity.
    activation : str, Activation or callable
        `rrelu` takes its mean slope here, since there are no neurons.
    out : array of the shape and type of the result, optional
        Where the result is written. It may be `z` itself.
    n_threads : int, optional
        By default, every core that the process may use.

    Returns
    -------
    ndarray of the shape of `z`
        `out`, if given. float32 if `z` is, and otherwise float64.

    Examples
    --------
    >>> import fastelm
    >>> fastelm.activate([-1.0, 0.0, 2.0], "relu")
    array([0., 0., 2.])
    """
    function = kernel(activation, in_layer=False)
    z = shared_array(z, "z")
    values = np.asarray(z)
    if values.dtype.kind not in "biuf" or np.ma.is_masked(z):  # converted, or refused with a reason
        values = as_float_array(z, "z")
    dtype = FLOAT32 if values.dtype.char == "f" else FLOAT64
    target = None if out is None else as_output(out, values.shape, dtype)
    if target is not None and target.flags.forc:
        result = target
    else:
        require_memory(values.size * dtype.itemsize, "the result", "pass z in parts")
        result = np.empty_like(values, dtype)
    alike = values.dtype == dtype and values.strides == result.strides and values.flags.aligned
    with team_for(ACTIVATION_COST * values.size, n_threads) as t:
        if not alike or (result is target and np.may_share_memory(values, result)):
            np.copyto(result, values)  # which is free where they are the same
            values = result
        _core.activate(t, function, values.ravel("K"), result.ravel("K"))
    if out is None or target is None:
        return result
    np.copyto(target, result)
    return out
