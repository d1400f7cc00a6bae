"""The manual's examples run, and its links lead somewhere.

Each page runs once, from top to bottom, in an empty folder: its Python blocks in one namespace, and
the `fastelm` commands of its shell blocks. A new page needs no entry here, unless it takes
something for granted (`SET_UPS`) or makes a claim about its results (`CHECKS`).
"""

import re
import shlex
import sys
import textwrap
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
import typer
from matplotlib import pyplot

import fastelm
from fastelm._tools.bench import text as bench_text
from fastelm._tools.bench.record import read_run
from fastelm._tools.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# These take minutes, or download the papers' datasets.
ONLY_PARSED = {"bench", "reproduce"}

# A block in any other language, such as `py` or `bash`, could hide an example from these tests.
LANGUAGES = {"python", "sh", "text", "", "json", "cpp", "cmake", "{include}", "{toctree}"}


class Run(NamedTuple):
    """What a page's examples leave behind, beside their files."""

    names: dict[str, object]
    printed: list[str]  # by each command
    shown: list[str]  # the page's text blocks


def blocks(text):
    """The language and the code of each fenced block."""
    found = re.findall(r"^ *```(\S*)[^\n]*\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(code)) for language, code in found]


def commands(script):
    """The arguments of each `fastelm` command in a shell block."""
    for line in script.replace("\\\n", " ").splitlines():
        for part in re.sub(r"(^|\s)#.*", "", line).split("&&"):
            if found := re.fullmatch(r"\s*(?:\w+=\S* |python -m )*fastelm (.*)", part):
                yield shlex.split(found[1])


def parse(arguments):
    """Put the arguments through the real command line, with the commands' bodies taken out."""

    def hollow(command):
        command.callback = None
        for each in getattr(command, "commands", {}).values():
            hollow(each)
        return command

    hollow(typer.main.get_command(app)).main(arguments, "fastelm", standalone_mode=False)


def run_examples(text, capsys):
    run = Run({}, [], [])
    for language, code in blocks(text):
        assert language in LANGUAGES
        if language == "python":
            assert_stays_on_this_machine(code)
            exec(code, run.names)
        elif language == "sh":
            for arguments in commands(code):
                if arguments[0] in ONLY_PARSED:
                    parse(arguments)
                else:
                    run.printed.append(printed_by(arguments, capsys))
        elif language == "text":
            run.shown.append(code)
    return run


def printed_by(arguments, capsys):
    assert_stays_on_this_machine(shlex.join(arguments))
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    out, err = capsys.readouterr()
    assert not stop.value.code, err
    return out


def assert_stays_on_this_machine(code):
    assert not re.search(r"://(?!127\.0\.0\.1:)", code), "an address needs an entry in SET_UPS"


def assert_shows(shown, printed):
    """Each line that a page shows was printed, but for the digits, which depend on the BLAS."""

    def words(line):
        return re.sub(r"[\d.]+", "0", line).split()

    lines = [words(line) for line in printed.splitlines()]
    assert [line for line in shown.splitlines() if words(line) not in [*lines, ["0"]]] == []


@contextmanager
def with_a_users_files(text):
    X, y = fastelm.make_random_rbf(100, 3, random_state=0)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    table.assign(label=y).to_csv("data.csv", index=False)
    table.head().to_csv("new.csv", index=False)
    yield text


@contextmanager
def with_a_cluster(text):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield text.replace("tcp://HOST:8786", cluster.scheduler_address)


@contextmanager
def with_onnx_runtime(text):
    if sys.version_info >= (3, 15):  # on earlier ones the test extra installs it
        pytest.importorskip("onnxruntime", reason="ONNX Runtime has no wheel for this Python")
    yield text


def check_readme(run):
    assert set(fastelm.activations()) <= set(run.printed[0].split())
    assert_shows(run.shown[0], run.printed[0])


def check_clusters(run):
    assert run.names["results"]["iris"].best.score > 0.9


def check_export(run):
    assert run.names["probabilities"].shape == (2, 2)


def check_studies(run):
    trial = run.names["trial"]
    assert trial.scores.shape == (37, 5, 5, 3, 10)
    assert trial.summary().query("activation == 'snake'")["mean"].max() > 0.95
    assert run.names["svm"].shape == (30,)
    assert all(Path(name).stat().st_size > 1000 for name in ("widths.pdf", "surface.pdf"))


def check_tutorial(run):
    predicted, wines = pd.read_csv("predictions.csv"), pd.read_csv("wines.csv")
    assert predicted["prediction"].tolist() == wines["grape"][::40].tolist()
    assert run.names["loaded"].score(run.names["X"], run.names["y"]) > 0.95


def check_study_tutorial(run):
    assert_shows(run.shown[0], run.printed[0])
    assert Path("study/report.html").is_file()
    assert run.names["result"].scores.shape == (3, 20, 3, 10)
    plain, penalised = run.names["mine"].scores[:, -1].mean(axis=(2, 3)).T
    assert plain.max() < 0.8 < 0.9 < penalised.min()


# Each takes a page's text, and gives the text to run.
SET_UPS = {
    "README.md": with_a_users_files,
    "clusters.md": with_a_cluster,
    "export.md": with_onnx_runtime,
}

CHECKS = {
    "README.md": check_readme,
    "clusters.md": check_clusters,
    "export.md": check_export,
    "studies.md": check_studies,
    "tutorial.md": check_tutorial,
    "tutorial-study.md": check_study_tutorial,
}


@pytest.fixture
def new_user(tmp_path, monkeypatch):
    """An empty folder, and only the datasets that need no download."""

    def refuse(url):
        raise AssertionError(f"an example would download {url}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FASTELM_DATA", raising=False)
    monkeypatch.setenv("FASTELM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("fastelm._tools.datasets.fetch", refuse)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, new_user, capsys):
    with SET_UPS.get(page.name, nullcontext)(page.read_text("utf-8")) as text:
        run = run_examples(text, capsys)
    if page.name in CHECKS:
        CHECKS[page.name](run)


def test_no_set_up_or_check_has_lost_its_page():
    assert {*SET_UPS, *CHECKS} <= {page.name for page in PAGES}


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("```python\nimport fastelm\nfastelm.swep\n```", "swep"),
        ("- A list\n\n  ```python\n  1 / 0\n  ```", "division by zero"),
        ("```sh\npip install . && fastelm info --jsno  # a comment\n```", "--jsno"),
        ("```sh\nfastelm reproduce dropout --out d \\\n  --splts 3\n```", "--splts"),
        ("```bash\nfastelm info\n```", "bash"),
    ],
)
def test_a_wrong_example_fails(example, complaint, new_user, capsys):
    with pytest.raises(Exception, match=complaint):
        run_examples(example, capsys)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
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


def test_the_page_of_figures_shows_the_saved_run():
    page = (ROOT / "docs" / "performance.md").read_text("utf-8")
    run = read_run(ROOT / "docs" / "figures" / "performance.json")
    assert bench_text.against_peers(run).markdown() in page
    assert bench_text.against_threads(run).markdown() in page
    assert bench_text.summary(run) in page


def test_the_citation_is_of_this_version():
    assert f"\nversion: {fastelm.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
