"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastelm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/estimators.md", "docs/backend.md", "docs/family.md", "docs/activations.md"],
)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_readmes_first_command():
    [command] = re.findall(r"pip install \. && (fastelm .*)", PAGES[0].read_text("utf-8"))
    printed = subprocess.check_output([sys.executable, "-m", *command.split()], text=True)
    assert set(fastelm.activations()) <= set(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#\s]+)[)#]", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_exists_and_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert {"sweep", "ELMClassifier"} <= set(fastelm.__all__)
    for name in fastelm.__all__:
        assert getattr(fastelm, name).__doc__
        assert re.search(rf"`{name}\b", reference)
