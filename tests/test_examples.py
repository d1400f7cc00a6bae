"""Every public name's docstring has an example, which gives the output that it shows."""

import doctest

import pytest

import fastelm


@pytest.mark.parametrize("name", fastelm.__all__)
def test_a_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = doctest.DocTestFinder().find(getattr(fastelm, name), name, globs={})
    own = [example.source for test in found if test.name == name for example in test.examples]
    assert own, f"add an Examples section to the docstring of {name}"
    if "import onnxruntime\n" in own:
        pytest.importorskip("onnxruntime")
    runner = doctest.DocTestRunner(verbose=False)
    assert sum(runner.run(test).failed for test in found) == 0
