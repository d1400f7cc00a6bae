"""Weight scales, dropout and training scores in the report, and reports that must not advise."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fastelm
from fastelm._sweep.standings import grid_edges
from fastelm._tools import report
from fastelm._tools.cli import main, ranking
from fastelm._tools.report import main_table
from fastelm._tools.report.findings import Findings
from fastelm._tools.report.page import Picture
from fastelm._tools.report.sections import sections_of
from test_report import Page, made_up

ADVICE = re.compile(r"\b(conclusion|use|avoid|try)\b", re.IGNORECASE)


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes nearly all of a report's time, and these tests read only its text."""
    monkeypatch.setattr(Picture, "render", lambda _, forms: dict.fromkeys(forms, b"<svg/>"))


def text_of(path):
    return Page(path.read_text("utf-8").partition("<body>")[2]).text


def with_axes(scale=2, rate=2):
    """mish wins at 100 neurons and those places on the axes, and relu fails at the first scale."""
    result = made_up(
        shape=(3, 3, 3, 1, 5),
        weight_scales=(0.1, 1.0, "auto"),
        dropouts=np.array([0, 0.2, 0.5]),
        failed_scales={("relu", 0.1): "H overflows"},
    )
    result.scores[0, 1, scale, rate] = 0.95
    result.scores[1, :, 0] = np.nan
    training = result.scores + np.array([0.04, 0.02, 0.01])[:, None, None]
    return replace(result, train_metrics={"accuracy": training})


def test_the_axes_reach_every_file_though_the_grids_differ(tmp_path, undrawn):
    report.write_outputs({"all": with_axes(), "plain": made_up(alphas=np.array([3.0]))}, tmp_path)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert page.rows[0][3:7] == ["L", "alpha", "weight_scale", "dropout"]
    assert page.rows[1][2:] == [
        "mish",
        "100",
        "0",
        "auto",
        "0.5",
        "95.00",
        "95.00",
        "n/a",
        "96.00",
        "0",
    ]
    assert page.rows[2][4:7] == ["3", "1", "0"]
    for text in (
        "Use mish with 100 neurons, weight_scale=auto and dropout=0.5 on all.",
        "Held fixed: alpha=0 (on all), alpha=3 (on plain), weight_scale=1 (on plain)",
        "No score at weight scale 0.1: relu.",
        "relu failed at weight scale 0.1: H overflows",
        "by dropout rate, for mish at n_hidden=100 and weight_scale=auto",
    ):
        assert text in page.text
    by_rate = page.rows[page.rows.index(["dropout", "training", "held out", "gap"]) + 1 :][:3]
    assert [(row[0], row[3]) for row in by_rate] == [
        ("0", "4.00"),
        ("0.2", "2.00"),
        ("0.5", "1.00"),
    ]
    assert by_rate[2][1:3] == ["96.00", "95.00"]
    surfaces = sorted(path.stem for path in tmp_path.glob("figures/*surface*.svg"))
    assert surfaces == ["all-surface-dropout", "all-surface-weight_scale"]

    assert "| all | mish | 100 | 0 | auto | 0.5 | **95.00** | 96.00 |" in (
        tmp_path / "table.md"
    ).read_text("utf-8")
    assert "& 100 & 0 & auto & 0.5 & 96.00 &" in (tmp_path / "table.tex").read_text("utf-8")
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="dataset")
    assert list(scores)[1:] == [
        "n_hidden",
        "alpha",
        "weight_scale",
        "dropout",
        "mean",
        "std",
        "train_score",
    ]
    assert set(scores.loc["all", "weight_scale"]) == {"0.1", "1.0", "auto"}
    assert scores.loc["plain", "alpha":"dropout"].drop_duplicates().to_numpy().tolist() == [
        [3, "1.0", 0]
    ]


def test_each_surface_is_over_its_own_axis():
    blocks = sections_of(Findings({"data": with_axes()}))[-2].blocks
    surfaces = [each for each in blocks if isinstance(each, Picture) and "surface" in each.name]
    assert [each.draw().axes[0].get_ylabel() for each in surfaces] == [
        "weight scale",
        "dropout rate",
    ]


@pytest.mark.parametrize(
    ("scale", "rate", "edges"),
    [
        (0, 0, ["the smallest weight scale"]),
        (1, 1, ["the largest weight scale"]),
        (2, 2, ["the largest dropout rate"]),
        (2, 0, []),
    ],
)
def test_auto_and_no_dropout_are_not_edges(scale, rate, edges):
    assert [edge.partition(" tried")[0] for edge in grid_edges(with_axes(scale, rate))] == edges


def test_the_axes_reach_the_terminal(capsys):
    ranking.show("data", with_axes(), np.zeros(3), as_json=False)
    table = capsys.readouterr().out
    rows = [line.split() for line in table.splitlines()]
    assert "best of 3 widths x 3 weight scales x 3 dropout rates" in table
    assert rows[4] == ["1", "mish", "100", "auto", "0.5", "95.00%", "0.00%", "96.00%", "best"]
    assert ["0.5", "96.00", "95.00", "1.00"] in rows
    ranking.show("data", with_axes(), np.zeros(3), as_json=True)
    line = json.loads(capsys.readouterr().out)
    assert (line["weight_scale"], line["dropout"]) == ("auto", 0.5)
    assert line["train_score"] == pytest.approx(0.96)
    assert line["failed_scales"] == [
        {"activation": "relu", "weight_scale": 0.1, "reason": "H overflows"}
    ]


@pytest.mark.parametrize("protocol", ["published", "textbook"])
def test_a_reproduction_never_advises(tmp_path, capsys, monkeypatch, undrawn, protocol):
    X, y = fastelm.load_dataset("breast_cancer")
    monkeypatch.setattr(fastelm, "load_dataset", lambda _: (X[::8], y[::8]))
    grid = "--datasets sonar,ionosphere --activation mish,cosine --sizes 5,10 --repeats 1"
    for command in (
        ["reproduce", "activations", "--out", str(tmp_path), "--protocol", protocol, *grid.split()],
        ["report", str(tmp_path)],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(command)
        text = text_of(tmp_path / "report.html")
        assert "Agreement with the paper" in text
        assert not ADVICE.search(text + "".join(capsys.readouterr()))
    fastelm.load_study(tmp_path).report(tmp_path / "again.html")
    assert not ADVICE.search(text_of(tmp_path / "again.html"))


def test_nor_does_a_protocol_that_no_estimator_follows(tmp_path, undrawn):
    study = {"usual": made_up(), "other": made_up(settings={"protocol": "other"})}
    fastelm.StudyResult(study).report(tmp_path / "report.html")
    assert not ADVICE.search(text_of(tmp_path / "report.html"))


def test_a_note_on_a_dataset_is_a_footnote():
    findings = Findings({"a": made_up(), "b": made_up()}, notes={"b": "5% leak.", "c": "Not run."})
    markdown, latex = main_table.markdown(findings), main_table.latex(findings)
    assert markdown.startswith("| activation | a | b† |")
    assert markdown.endswith("\n† b: 5% leak.\n")
    assert r"{$^\dagger$ b: 5\% leak.} \\" in latex
