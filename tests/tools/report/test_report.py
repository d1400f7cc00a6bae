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
from fastelm._tools.report import write_csv, write_outputs
from fastelm._tools.report.sections import _file_stems

pytestmark = pytest.mark.filterwarnings("error")

SECOND_NAMES = {"htan1", "sexp", "telu", "soft_clip", "silu"}
AWKWARD = [
    "<script>alert(1)</script>",
    r"$\frac{$ 5% & #1_a^b~",
    "=1+1",
    "a|b *c* [d](e) `f` _g_",
    r"\input{x}",
]


def made_up(activations=("mish", "relu", "sine"), shape=(4, 2, 5), **changes):
    means = np.linspace(0.9, 0.6, len(activations)).reshape(-1, *[1] * len(shape))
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
        self.paragraphs = re.findall("<p>(.*)</p>", html)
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
    assert set(fastelm.activations()) - set(panels) == SECOND_NAMES
    assert "hard_tanh = htan1 = soft_clip" in page.figures[0]
    assert "Friedman's test of 31 activations" in page.text


def test_the_conclusion_says_what_to_use_what_is_tied_and_what_to_avoid(tmp_path):
    result = made_up(["sine", "silu", "relu", "swish", "mish"])
    result.scores[[1, 3]] = result.scores[0] + np.random.default_rng(1).normal(0, 0.02, (4, 2, 5))
    result.scores[[0, 1, 3], 3] += np.array([0.06, 0.05, 0.05])[:, None, None]
    opening = report_of(tmp_path, data=result).paragraphs[:4]
    assert opening == [
        "Use sine with 200 neurons on data. Expected accuracy of the winner on new rows: "
        f"{result.expected_score:.2%}.",
        "Statistically tied with it: silu.",
        "Avoid mish and relu on data: significantly worse (corrected repeated cross-validation "
        "t-test, Holm&#39;s adjustment, 5% level).",
        "The best is at an edge of the grid, the largest width tried, so try wider ones.",
    ]
    result.scores[0, 1] += 0.08
    assert "not at an edge" in report_of(tmp_path, data=result).paragraphs[3]


def test_the_conclusion_across_datasets_names_one_that_a_constant_matches(tmp_path):
    noise = made_up(constant_scores=np.full((2, 5), 0.91))
    signal = made_up(constant_scores=np.full((2, 5), 0.5))
    text = " ".join(report_of(tmp_path, noise=noise, signal=signal).paragraphs[:5])
    assert text.startswith("Overall, mish has the best mean rank, 1.0 of 3. But on noise it")
    assert "Statistically tied with it in rank: relu and sine." in text
    assert "Avoid" not in text
    assert "On noise, the best is no better than a constant" in text
    assert re.findall(r"Use (\w+) .*? on (\w+)", text) == [("mish", "signal")]
    both = report_of(tmp_path, first=signal, second=signal).paragraphs[0]
    assert both.startswith("Use mish if one activation must serve all 2 datasets")


def test_one_wild_fold_does_not_make_an_activation_tied_with_the_best(tmp_path):
    result = made_up(["mish", "max_elu"], scoring="r2", constant_scores=np.zeros((2, 5)))
    result.scores[1, :, 0, 0] = -1e6
    page = report_of(tmp_path, data=result)
    assert page.paragraphs[1].endswith("with folds too erratic for the test: max_elu.")
    assert not re.search("Avoid|tied with it", page.text)
    assert page.rows[1][-1] == "0"


def test_the_main_table_is_sorted_marks_what_differs_and_is_shown_once(tmp_path):
    result = made_up(["relu", "swish", "silu", "mish"])
    result.scores[:] = np.array([0.6, 0.899, 0.899, 0.9])[:, None, None, None]
    result.scores[1:3] += 0.01 * np.array([2, -2, 1, -1, 0])
    write_outputs({"data": result}, tmp_path)
    rows = (tmp_path / "table.md").read_text("utf-8").splitlines()[2:5]
    cells = [row.split(" | ")[:2] for row in rows]
    assert cells == [["| mish", "**90.00**"], ["| swish = silu", "89.90"], ["| relu", "60.00↓"]]
    latex = (tmp_path / "table.tex").read_text("utf-8")
    assert r"swish = silu & 89.90 $\pm$ 1.49 & 50 \\" in latex
    assert all(rule in latex for rule in (r"\toprule", r"\midrule", r"\bottomrule"))
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert "60.00↓" in page.figures[0]
    assert not any(row[:2] == ["activation", "data"] for row in page.rows)


def test_each_figure_is_a_vector_file_too(awkward_folder):
    page = Page((awkward_folder / "report.html").read_text("utf-8"))
    drawings = list((awkward_folder / "figures").glob("*.svg"))
    assert len(drawings) == len(page.figures) == 2 + len(AWKWARD)
    for path in drawings:
        assert "<image" not in path.read_text("utf-8")
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_datasets_whose_names_look_alike_get_their_own_files():
    stems = _file_stems(["a/b", "A b", "../a-b", "a b-2", "数据"])
    assert list(stems.values()) == ["a_b", "a_b-2", "a_b-3", "a_b_2", "dataset"]


def test_an_activation_keeps_its_colour_and_plot_can_choose():
    def colours(result, **chosen):
        return {
            n.get_label(): n.get_color() for n in result.plot(Figure().subplots(), **chosen).lines
        }

    every = colours(made_up(fastelm.activations()), activations=fastelm.activations())
    assert len(set(every.values())) == len(every) == 32  # the mark of the training rows is one
    few = colours(made_up(["relu", "silu", "mine", "mish"]), activations=["mish", "swish", "mine"])
    assert (few["mish"], few["silu"]) == (every["mish"], every["swish"])
    assert "relu" not in few
    assert few["mine"] == colours(made_up(["mine"]))["mine"]
    with pytest.raises(ValueError, match="'tanh' was not swept"):
        colours(made_up(), activations="tanh")
    with pytest.raises(ValueError, match="No activation was chosen"):
        colours(made_up(), activations=[])
    with pytest.raises(ValueError, match="choose activations by keyword"):
        made_up().plot(["mish"])


def test_penalties_give_a_surface(tmp_path):
    result = made_up(shape=(4, 3, 2, 5), alphas=np.array([0, 0.1, 10]))
    result.scores[0, 1, 2] += 0.05
    ax = result.plot_surface(Figure().subplots())
    assert np.allclose(ax.collections[0].get_array(), result.scores[0].mean(axis=(2, 3)).T)
    assert ax.patches[0].get_xy() == (1, 2)
    page = report_of(tmp_path, data=result)
    assert page.paragraphs[0].startswith("Use mish with 100 neurons and alpha=10")
    assert "the largest penalty tried" in page.paragraphs[2]
    assert "penalty, alpha" in page.figures[-1]


def test_names_stay_text_in_the_page_and_its_figures(awkward_folder):
    html = (awkward_folder / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert not page.tags & {"script", "link"}
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert [row[0] for row in page.rows[1 : 1 + len(AWKWARD)]] == AWKWARD
    assert AWKWARD[1] in page.figures[0]


def test_names_stay_text_in_markdown(awkward_folder):
    markdown = (awkward_folder / "table.md").read_text(encoding="utf-8")
    page = Page(MarkdownIt().enable("table").render(markdown))
    assert page.rows[0] == ["activation", *AWKWARD, "best five", "worst five"]
    assert page.tags == {"table", "thead", "tbody", "tr", "th", "td", "strong", "p"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_table_compiles_with_booktabs(awkward_folder):
    document = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", document]
    run = subprocess.run(command, cwd=awkward_folder, capture_output=True, input=b"")
    assert run.returncode == 0, run.stdout


def test_names_stay_text_in_latex_and_spreadsheets(awkward_folder):
    assert r"\textbackslash{}input\{x\}" in (awkward_folder / "table.tex").read_text("utf-8")
    scores = pd.read_csv(awkward_folder / "scores.csv")
    assert list(scores) == ["dataset", "activation", "n_hidden", "mean", "std"]
    assert scores["dataset"].unique()[2] == "'=1+1"
    assert scores["mean"][:12].tolist() == pytest.approx(made_up().summary()["mean"].tolist())


def test_a_csv_file_spells_out_terminal_escapes(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"\x1b[2J": ["\x1b]0;a\x07", "\t=1"]}))
    assert (tmp_path / "t.csv").read_text().split() == [r"\x1b[2J", r"\x1b]0;a\x07", r"\t=1"]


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
    assert page.figures[0].count("failed") == 2
    assert ["mish", "2.50", "0", "2"] in page.rows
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
        if name not in SECOND_NAMES:
            assert lines[name].get_ydata() == pytest.approx(scores.mean(axis=(1, 2)))
    assert not SECOND_NAMES & set(lines)
    assert list(lines["120 training rows"].get_xdata()) == [120, 120]
    assert len(ax.get_legend().get_texts()) == 8


def test_a_plunge_in_r2_does_not_flatten_the_plot():
    result = made_up(scoring="r2", task="regression")
    result.scores[:, 2] = -1e9
    low, high = result.plot(Figure().subplots()).get_ylim()
    assert -3 < low < 0.6 < 0.9 < high < 1.2


def test_the_band_of_a_plunge_does_not_cover_the_plot():
    result = made_up(scoring="r2", task="regression")
    result.scores[:, 2, 0, 0] = -1e9
    band = result.plot(Figure().subplots()).collections[0].get_paths()[0]
    assert band.vertices[:, 1].max() < 1
