import base64
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import fastelm
from fastelm._report import write_outputs

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = [
    "<script>alert(1)</script>",
    r"$\frac{$ 5% & #1_a^b~",
    "=1+1",
    "a|b *c* [d](e) `f` _g_",
    r"\input{x}",
]


def made_up(activations=("mish", "relu", "sine"), shape=(4, 2, 5), **changes):
    means = np.linspace(0.9, 0.6, len(activations))[:, None, None, None]
    fields = {
        "activations": tuple(activations),
        "n_hidden": 50 * np.arange(1, shape[0] + 1),
        "scores": means + np.random.default_rng(0).normal(0, 0.005, (len(activations), *shape)),
        "scoring": "accuracy",
        "task": "classification",
        "n_rows": 150,
        "n_features": 4,
        "n_train": 120.0,
        "n_test": 30.0,
        "settings": {"random_state": 424242},
    }
    return fastelm.SweepResult(**fields | changes)


class Page(HTMLParser):
    """The tags, table rows and figures of a page."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self.figures, self.text = set(), [], [], ""
        self.in_cell = False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True
        elif tag == "img":
            source = dict(attrs)["src"].removeprefix("data:image/svg+xml;base64,")
            svg = ElementTree.fromstring(base64.b64decode(source, validate=True))
            self.figures.append([text.strip() for text in svg.itertext()])

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data


def report_of(tmp_path, **results):
    fastelm.StudyResult(results).report(tmp_path / "report.html")
    return Page((tmp_path / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def awkward_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    write_outputs({name: made_up() for name in AWKWARD}, folder)
    return folder


def test_report_holds_every_activation_the_statistics_and_the_settings(tmp_path):
    result = made_up(fastelm.activations())
    page = report_of(tmp_path, first=result, second=made_up())
    summary = ["first", "accuracy in percent", result.best.activation, str(result.best.n_hidden)]
    assert page.rows[1][:5] == [*summary, f"{100 * result.best.score:.2f}"]
    assert ["random_state", "424242", "all"] in page.rows
    assert ["fastelm", fastelm.__version__] in page.rows
    assert "Friedman" in page.text
    panels = next(f for f in page.figures if any("dashed: 120 training rows" in t for t in f))
    assert set(fastelm.activations()) <= set(panels)


def test_names_stay_text_in_the_page_and_its_figures(awkward_folder):
    html = (awkward_folder / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert not page.tags & {"script", "link"}
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert ["activation", *AWKWARD, "best five", "worst five"] in page.rows
    assert AWKWARD[1] in page.figures[0]


def test_names_stay_text_in_markdown(awkward_folder):
    markdown = (awkward_folder / "table.md").read_text(encoding="utf-8")
    page = Page(MarkdownIt().enable("table").render(markdown))
    assert page.rows[0] == ["activation", *AWKWARD, "best five", "worst five"]
    assert page.tags == {"table", "thead", "tbody", "tr", "th", "td", "strong", "p"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_table_compiles_without_packages(awkward_folder):
    document = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", document]
    run = subprocess.run(command, cwd=awkward_folder, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout


def test_names_stay_text_in_latex_and_spreadsheets(awkward_folder):
    assert r"\textbackslash{}input\{x\}" in (awkward_folder / "table.tex").read_text("utf-8")
    scores = pd.read_csv(awkward_folder / "scores.csv")
    assert list(scores) == ["dataset", "activation", "n_hidden", "mean", "std"]
    assert scores["dataset"].unique()[2] == "'=1+1"
    assert scores["mean"][:12].tolist() == pytest.approx(made_up().summary()["mean"].tolist())


def test_any_script_and_control_characters_survive_the_users_matplotlib_settings(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        page = report_of(tmp_path, **{"数据\x1b\n\udc80": made_up()})
        assert matplotlib.rcParams["text.usetex"]
    assert r"数据\x1b\n\udc80" in page.figures[0]


def test_the_suffix_chooses_the_table_alone(tmp_path):
    study = fastelm.StudyResult({"data": made_up()})
    for name, start in (("new/t.md", "| activation | data |"), ("t.TEX", "% Best mean score")):
        study.report(tmp_path / name)
        assert (tmp_path / name).read_text("utf-8").startswith(start)


def test_an_extension_that_is_not_written_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"cannot be written as \.pdf.*\.html"):
        fastelm.StudyResult({"data": made_up()}).report(tmp_path / "x.pdf")
    assert not list(tmp_path.iterdir())


def test_failures_are_shown_with_their_reason_and_never_win(tmp_path):
    some, every = made_up(failures={"mish": "H overflows"}), made_up(["mish"])
    some.scores[0] = every.scores[:] = np.nan
    every.failures["mish"] = "no luck"
    page = report_of(tmp_path, some=some, every=every)
    assert page.rows[1][2] == "relu"
    assert ["mish", "failed", "failed", "0", "2"] in page.rows
    assert "H overflows" in page.text
    assert "no luck" in report_of(tmp_path, every=every).text
    with pytest.raises(ValueError, match="nothing to plot"):
        every.plot()


@pytest.mark.parametrize(
    "result", [made_up(shape=(1, 1, 1)), made_up(disjoint_folds=False)], ids=["one", "overlapping"]
)
def test_no_estimate_is_given_without_separate_folds(tmp_path, result):
    assert report_of(tmp_path, data=result).rows[1][5] == "n/a"


def test_plot_draws_every_curve_and_marks_the_training_rows():
    result, ax = made_up(fastelm.activations()), Figure().subplots()
    assert result.plot(ax) is ax
    lines = {line.get_label(): line for line in ax.lines}
    for name, scores in zip(result.activations, result.scores, strict=True):
        assert lines[name].get_ydata() == pytest.approx(scores.mean(axis=(1, 2)))
    assert list(lines["120 training rows"].get_xdata()) == [120, 120]
    assert len(ax.get_legend().get_texts()) == 8


def test_a_plunge_in_r2_does_not_flatten_the_plot():
    result = made_up(scoring="r2", task="regression")
    result.scores[:, 2] = -1e9
    low, high = result.plot(Figure().subplots()).get_ylim()
    assert -3 < low < 0.6 < 0.9 < high < 1.2
