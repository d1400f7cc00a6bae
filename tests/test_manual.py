"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import fastelm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def printed_by(command):
    return subprocess.check_output([sys.executable, "-m", *shlex.split(command)], encoding="utf-8")


def assert_shows(shown, printed):
    """Each line that a page shows was printed, but for the digits, which depend on the BLAS."""

    def words(line):
        return re.sub(r"[\d.]+", "0", line).split()

    lines = [words(line) for line in printed.splitlines()]
    assert [line for line in shown.splitlines() if words(line) not in [*lines, ["0"]]] == []


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/activations.md",
        "docs/backend.md",
        "docs/elm.md",
        "docs/estimators.md",
        "docs/family.md",
        "docs/large-data.md",
        "docs/paper-dropout.md",
    ],
)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = blocks(page, "python")
    assert examples
    exec("\n".join(examples), {})


def test_the_study_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = "docs/tutorial-study.md", {}
    first, _, _ = (printed_by(command) for command in blocks(page, "sh"))
    assert_shows(blocks(page, "text")[0], first)
    assert Path("study/report.html").is_file()
    exec("\n".join(blocks(page, "python")), names)
    assert names["result"].scores.shape == (3, 20, 3, 10)
    plain, penalised = names["mine"].scores[:, -1].mean(axis=(2, 3)).T
    assert plain.max() < 0.8 < 0.9 < penalised.min()


def test_the_readmes_first_command():
    [command] = re.findall(r"pip install \. && (fastelm .*)", PAGES[0].read_text("utf-8"))
    printed = printed_by(command)
    assert set(fastelm.activations()) <= set(printed.split())
    assert_shows(blocks("README.md", "text")[0], printed)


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


def test_the_readme_lists_every_page():
    listed = PAGES[0].read_text("utf-8").partition("## Manual")[2]
    assert {page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed} == {"index.md"}


def test_the_citation_is_of_this_version():
    assert f"\nversion: {fastelm.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
