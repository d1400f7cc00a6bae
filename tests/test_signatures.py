"""`help` shows each type as the source writes it, and not as the long union that it stands for."""

import dataclasses
import inspect
import re

import pytest

import fastelm

# Python spells out an evaluated annotation with its modules, as in numpy._typing._array_like.
# A default, such as <class 'numpy.float64'>, may name its module.
SPELT_OUT = re.compile(
    r"(?<!class ')\b(numpy|typing|collections|fastelm|pandas|matplotlib|pathlib)\.\w"
)


def signatures(public):
    yield public.__name__, inspect.signature(public)
    if inspect.isclass(public):
        for name, method in inspect.getmembers(public, inspect.isfunction):
            if not name.startswith("_") and method.__module__.startswith("fastelm"):
                yield name, inspect.signature(method)


@pytest.mark.parametrize("name", fastelm.__all__)
def test_signatures_are_readable(name):
    unreadable = {
        method: str(signature)[:200]
        for method, signature in signatures(getattr(fastelm, name))
        if SPELT_OUT.search(str(signature))
        or any(len(str(parameter)) > 120 for parameter in signature.parameters.values())
    }
    assert not unreadable, "add `from __future__ import annotations` to the module"


@pytest.mark.parametrize("kind", [fastelm.ELMClassifier, fastelm.ELMRegressor])
def test_an_estimator_is_no_dataclass_for_dask_to_take_apart(kind):
    assert not dataclasses.is_dataclass(kind)
    assert kind(7, "relu", depth=2).get_params()["depth"] == 2
    with pytest.raises(TypeError, match=kind.__name__):
        kind(7, "relu", 0.1)
