"""Imports run downward only, wherever in a module they stand."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fastelm
from fastelm._runtime.startup import public_names

# A package may import those on later lines, and not the others on its own.
LAYERS = [
    "__main__",
    "_tools.cli",
    "_tools.reproduce _tools.bench",
    "_tools.study",
    "_tools.report _tools.datasets",
    "_tools.files _tools.onnx",
    "_sweep",
    "_estimators",
    "_selection",
    "_model",
    "_tables",
    "_backend",
    "_runtime",
    "_core _blas",
]
DEPTH = {package: depth for depth, line in enumerate(LAYERS) for package in line.split()}
ROOT = Path(fastelm.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imported_by(path, homes):
    """Our modules that a file imports, or reaches through a public name such as `fastelm.study`."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                assert level == 0, f"{path} has a relative import"
                for alias in names:
                    whole = f"{module}.{alias.name}"
                    if module == "fastelm":
                        yield homes.get(alias.name, whole)
                    else:
                        yield whole if whole in MODULES else module
            case ast.Attribute(ast.Name("fastelm"), name) if name in homes:
                yield homes[name]


def package_of(module):
    parts = module.split(".")
    return ".".join(parts[1 : 3 if parts[1] == "_tools" else 2])


@pytest.fixture(scope="module")
def imports():
    homes = public_names() | {"__version__": "fastelm._runtime.version"}
    return {
        module: {name for name in imported_by(path, homes) if name.startswith("fastelm.")}
        for module, path in MODULES.items()
    }


def test_packages_import_only_those_below_them(imports):
    pairs = [(module, used) for module, names in imports.items() for used in names]
    assert ("fastelm._tools.cli.sweep", "fastelm._tools.study") in pairs
    packages = {pair: list(map(package_of, pair)) for pair in pairs}
    assert [pair for pair, (a, b) in packages.items() if a != b and DEPTH[a] >= DEPTH[b]] == []


def test_modules_form_no_circle(imports):
    assert set(MODULES) <= set(TopologicalSorter(imports).static_order())
