"""The flags of the sweep's axes, its advice, and `fastelm report`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastelm
import test_cli
from test_cli import SMALL, plants

run = test_cli.run
GRID = {"activation": ["mish", "relu"], "n_hidden": [5, 10, 15], "cv": 3, "random_state": 1}


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--alpha 0.1,10 --intercept", {"alpha": [0.1, 10], "fit_intercept": True}),
        ("--init orthogonal --direct-links", {"init": "orthogonal", "direct_links": True}),
        ("--class-weight fern=9 --scale robust", {"class_weight": {"fern": 9}, "scale": "robust"}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--weight-scale 0.5,AUTO", {"weight_scale": [0.5, "auto"]}),
        ("--dropout 0.02,0.5 --train-score", {"dropout": [0.02, 0.5], "return_train_score": True}),
    ],
)
def test_the_command_and_python_agree_on_a_raw_table(run, flags, settings):
    frame = plants().assign(height=np.random.default_rng(1).normal(size=90).round(3))
    frame.drop(columns="mass").to_csv("plants.csv", index=False)
    metrics = ["roc_auc_ovr", "accuracy"]
    common = f"{SMALL} --sample-weight plot --scoring {','.join(metrics)}"
    line = json.loads(run(f"sweep plants.csv {common} {flags} --json").out)
    settings |= {"sample_weight": frame["plot"], "scoring": metrics, **GRID}
    result = fastelm.sweep(frame[["height", "soil"]], frame["kind"], **settings)
    top = result.summary().loc[result.summary()["mean"].idxmax()]
    assert line["scores"] == pytest.approx(dict(top[metrics]), rel=1e-9)
    assert line["alpha"] == result.best.alpha


def test_the_weights_of_an_arff_file_are_used(run):
    frame, weights = plants()[["height", "mass"]].round(3), 1 + np.arange(90) % 4
    rows = "".join(f"{h},{m},{{{w}}}\n" for (h, m), w in zip(frame.values, weights, strict=True))
    Path("p.arff").write_text(f"@relation p\n@attribute h real\n@attribute m real\n@data\n{rows}")
    result = fastelm.sweep(frame[["height"]], frame["mass"], sample_weight=weights, **GRID)
    score = json.loads(run(f"sweep p.arff {SMALL} --json").out)["score"]
    assert score == pytest.approx(result.best.score, rel=1e-9)


def test_names_of_one_function_share_a_rank(run):
    table = run(f"sweep iris {SMALL} --activation swish,binary_step,silu --alpha 0.1,1").out
    rows = [line.split()[:2] for line in table.splitlines()[4:7]]
    assert rows == [["1", "swish"], ["1", "silu"], ["2", "binary_step"]]


def test_a_regression_has_an_intercept_unless_told_otherwise(run):
    plants().assign(mass=plants()["mass"] + 1000).to_csv("plants.csv", index=False)
    command = f"sweep plants.csv {SMALL} --target mass --drop kind,soil"
    told = run(f"{command} --no-intercept").err
    assert "no better than a constant" in told
    assert "leave out --no-intercept" in told
    for flag in "", "--intercept":
        done = run(f"{command} {flag}")
        assert "constant" not in done.err
        assert "intercept" not in done.err
        assert "Expected r2 of the winner on new rows" in done.out


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--alpha 1,x", 2, "--alpha"),
        ("--class-weight heavy", 2, "--class-weight"),
        ("--class-weight fren=2", 1, "names 'fren', but the classes are 'fern'"),
        ("--sample-weight soil", 1, "soil"),
        ("--sample-weight height", 1, "missing or negative in row"),
    ],
)
def test_bad_flags_are_named(run, flags, status, message):
    assert message in run(f"sweep plants.csv {SMALL} {flags}", status=status).err


def test_report_rewrites_the_files_without_the_data(run):
    run(f"sweep plants.csv {SMALL} --alpha 0.1,1 --out study")
    Path("plants.csv").unlink()
    written = {p: p.read_bytes() for p in Path("study").rglob("*.*") if p.stem != "study"}
    for path in written:
        path.unlink()
    assert run("report study").out.startswith("Use ")
    assert {path: path.read_bytes() for path in written} == written
    assert "holds no study" in run("report elsewhere", status=1).err


def test_a_study_whose_table_now_reads_otherwise_is_refused_and_still_opens(run):
    shutil.copytree(Path(__file__).parents[2] / "data" / "study_v1_table", "study")
    expected, store = pd.read_csv("study/scores.csv"), Path("study/study.sqlite").read_bytes()
    refusal = run(f"sweep study/plants.csv {SMALL} --out study", status=1).err
    assert "X of dataset 'plants' changed (perhaps only because an earlier fastelm" in refusal
    assert Path("study/study.sqlite").read_bytes() == store
    run("report study")
    pd.testing.assert_frame_equal(pd.read_csv("study/scores.csv"), expected)
