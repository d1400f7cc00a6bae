"""The install for library authors, which docs/backend.md gives: four packages and no others."""

import re
import sys
from pathlib import Path

import pytest

import fastelm
from fastelm._runtime.startup import load_core

PAGE = (Path(__file__).parents[2] / "docs" / "backend.md").read_text("utf-8")
[LEAN] = re.findall(r"^pip install (numpy .*)$", PAGE, re.MULTILINE)


def test_the_array_functions_work_and_the_rest_says_what_to_install(run_python):
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    example = "\n".join(each for each in examples if "Readout" not in each)
    assert "cv_path" in example
    assert "Evidence" in example
    script = f"""
        import runpy, sys

        present = {{"fastelm", *{LEAN.split()}, *sys.stdlib_module_names}}

        class NothingElse:
            def find_spec(name, path, target):
                if path is None and name not in present and not name.startswith("_"):
                    raise ModuleNotFoundError(name, name=name)

        sys.meta_path.insert(0, NothingElse)
        exec({example!r})
        fastelm.activate(fastelm.pinv(H[:9]), fastelm.Activation(fastelm.activations()[2]))
        fastelm.build_info()
        for use in (
            lambda: fastelm.ELMClassifier,
            lambda: fastelm.to_onnx(None, "model.onnx"),
            lambda: runpy.run_module("fastelm"),
        ):
            try:
                use()
            except ImportError as error:
                print(error)
    """
    estimator, export, command = run_python(script).splitlines()
    assert estimator.startswith("fastelm.ELMClassifier needs ")
    assert "without --no-deps" in estimator
    assert export == "export to ONNX needs onnx, which is not installed; run `pip install onnx`"
    assert command.startswith("the fastelm command needs typer")


def test_a_build_without_openmp_says_so_on_import(monkeypatch, tmp_path):
    (tmp_path / "build_warning.txt").write_text("built without OpenMP")
    monkeypatch.setattr(sys.modules[f"{fastelm.__name__}._core"], "__file__", tmp_path / "_core.so")
    with pytest.warns(RuntimeWarning, match="without OpenMP"):
        load_core()
