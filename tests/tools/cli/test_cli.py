"""The commands, as a user runs them."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import fastelm
from fastelm._tools.cli import app, predict
from fastelm._tools.files import grid

DOCS = Path(__file__).resolve().parents[3] / "docs"
SMALL = "--activation mish,relu --sizes 5:15:5 --folds 3 --seed 1 --threads 1"
FIXED = "--activation mish --sizes 30 --threads 1"


@pytest.fixture
def run(command, monkeypatch):
    """Run a command line in a folder that holds plants.csv."""
    monkeypatch.delenv("FASTELM_DATA", raising=False)
    plants().to_csv("plants.csv", index=False)
    return command


def plants(n=90):
    random = np.random.default_rng(0)
    kind = np.arange(n) % 3
    return pd.DataFrame(
        {
            "plot": np.arange(n) // 9,
            "height": kind + 0.1 * random.normal(size=n),
            "soil": random.choice(["clay", "sand"], n),
            "mass": 3 * kind + 0.3 * random.normal(size=n),
            "kind": np.array(["fern", "moss", "reed"])[kind],
        }
    )


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_sweep_of_a_bundled_dataset_agrees_with_python(run):
    result = fastelm.sweep(
        *fastelm.load_dataset("breast_cancer"), ["mish", "relu"], [5, 10, 15], cv=3, random_state=1
    )
    line = json.loads(run(f"sweep breast_cancer {SMALL} --json").out)
    assert (line["dataset"], line["n_rows"], line["n_features"]) == ("breast_cancer", 569, 30)
    assert (line["activation"], line["n_hidden"], line["score"], line["alpha"]) == result.best[:4]

    shown = run(f"sweep breast_cancer {SMALL}")
    first = rf"1 +{line['activation']} +{line['n_hidden']} +{line['score']:.2%}"
    assert re.search(first, shown.out)
    assert "569 rows, 30 features" in shown.err
    assert "classification, 2 classes: B (357), M (212)" in shown.err


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("--alpha 2 --repeats 2", {"alpha": 2, "n_repeats": 2}),
        ("--scale none --weight-scale auto", {"scale": None, "weight_scale": "auto"}),
        ("--scale minmax --scale-per-fold", {"scale": "minmax", "scale_per_fold": True}),
        ("--scoring neg_mean_absolute_error", {"scoring": "neg_mean_absolute_error"}),
    ],
)
def test_flags_reach_the_sweep(run, flags, settings):
    frame = plants()
    frame["height"] = frame["height"].round(6)
    frame.to_csv("plants.csv", index=False)
    columns = "--target mass --drop soil,kind --groups plot"
    line = json.loads(run(f"sweep plants.csv {SMALL} {columns} {flags} --json").out)
    settings |= {"groups": frame["plot"], "cv": 3, "random_state": 1}
    result = fastelm.sweep(
        frame[["height"]], frame["mass"], ["mish", "relu"], [5, 10, 15], **settings
    )
    assert line["score"] == pytest.approx(result.best.score, rel=1e-9)


def test_a_study_of_several_files_is_written_and_resumed(run):
    Path("more").mkdir()
    plants(60).to_csv("more/plants.csv", index=False)
    command = f"sweep plants.csv more/plants.csv iris {SMALL} --out study --json"
    first = run(command).out
    names = [json.loads(line)["dataset"] for line in first.splitlines()]
    assert names == ["plants.csv", "more/plants.csv", "iris"]
    assert len(pd.read_csv("study/scores.csv")) == 3 * 2 * 3
    assert run(command).out == first
    assert "--sizes" in run(f"{command} --sizes 7", status=1).err


def test_fit_tunes_and_predict_matches_columns_by_name(run):
    fitted = run("fit plants.csv --drop plot --sizes 10,20 --threads 1 --out models/plants.elm")
    assert "Held-out accuracy: 1.0000 on 18 rows" in fitted.out
    assert isinstance(fastelm.load("models/plants.elm"), fastelm.ELMClassifierCV)

    new = plants(6)[["mass", "soil", "plot", "height"]]
    new.loc[0, "soil"], new.loc[1, "height"] = "peat", np.nan
    new.to_csv("new.csv", sep=";", decimal=",", index=False)
    predicted = run("predict models/plants.elm new.csv --probabilities --keep soil")
    rows = rows_of(predicted.out)
    assert [row["prediction"] for row in rows] == ["fern", "moss", "reed"] * 2
    assert rows[0]["soil"] == "peat"
    assert sum(
        float(rows[1][f"probability_{k}"]) for k in ("fern", "moss", "reed")
    ) == pytest.approx(1)
    assert "warning: new.csv: 'soil' has values unseen" in predicted.err
    assert "filled 2 missing values" in predicted.err

    new.drop(columns="mass").to_csv("new.csv", index=False)
    assert "'mass'" in run("predict models/plants.elm new.csv", status=1).err


def test_predict_streams_and_says_each_thing_once(run, monkeypatch):
    run(f"fit plants.csv --drop plot {FIXED} --out m")
    new = plants().assign(id=[f"{n:03}" for n in range(90)], soil="peat")
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet", row_group_size=20)
    whole = rows_of(run("predict m new.csv --keep id").out)
    assert [row["id"] for row in whole] == new["id"].tolist()

    monkeypatch.setattr(predict, "_SLICE_CELLS", 500)
    for file in "new.csv", "new.parquet":
        streamed = run(f"predict m {file} --keep id")
        assert rows_of(streamed.out) == whole
        assert streamed.err.count("unseen") == 1
        assert re.search(r"90 rows.*more warnings", streamed.err, re.DOTALL)


def test_predict_writes_its_file_whole_and_never_over_an_input(run, monkeypatch):
    run(f"fit plants.csv --drop plot {FIXED} --out m")
    for name in "m", "new/../plants.csv":
        assert "would destroy" in run(f"predict m plants.csv --out {name}", status=1).err
    Path("old.csv").write_text("kept")
    plants(3000).to_csv("new.csv", index=False)
    with open("new.csv", "a") as file:
        file.write("1,2,clay,3,fern,one too many\n")
    monkeypatch.setattr(grid, "_BATCH_CELLS", 1000)
    assert "line 3002" in run("predict m new.csv --out old.csv", status=1).err
    assert Path("old.csv").read_text() == "kept"


def test_predicting_from_a_small_file_loads_no_heavy_library(run):
    run(f"fit plants.csv {FIXED} --out m")
    line = [sys.executable, "-X", "importtime", "-m", "fastelm", "predict", "m", "plants.csv"]
    shown = subprocess.run(line, capture_output=True, text=True, check=True)
    assert len(rows_of(shown.stdout)) == 90
    assert not re.search(r"\| +(sklearn|pandas|matplotlib|pyarrow)$", shown.stderr, re.MULTILINE)


def test_the_held_out_score_has_not_seen_its_rows(run):
    noise = np.random.default_rng(0).normal(size=(200, 6))
    pd.DataFrame(noise[:, 1:]).assign(y=noise[:, 0] > 0).to_csv("noise.csv", index=False)
    command = "fit noise.csv --activation mish --sizes 400 --alpha 0 --out m --json"
    assert json.loads(run(command).out)["score"] < 0.75
    remembered = [row["prediction"] == "True" for row in rows_of(run("predict m noise.csv").out)]
    assert remembered == (noise[:, 0] > 0).tolist()


def test_a_metric_for_two_text_classes(run):
    command = "fit breast_cancer --activation mish --sizes 20,30 --scoring f1 --out m --json"
    line = json.loads(run(command).out)
    assert 0.85 < line["score"] <= 1


def test_regression_on_two_targets_with_groups(run):
    command = "fit plants.csv --target height,mass --groups plot --sizes 10,20 --out m --json"
    assert json.loads(run(command).out)["score"] > 0.9
    run("predict m plants.csv --out predicted.csv")
    predicted = pd.read_csv("predicted.csv")
    assert list(predicted) == ["prediction_height", "prediction_mass"]
    assert np.abs(predicted["prediction_mass"] - plants()["mass"]).mean() < 0.5
    assert "regression model" in run("predict m plants.csv --probabilities", status=1).err


def test_libsvm(run):
    Path("train").write_text("+1 1:1 2:1\n+1 2:1\n-1 3:1\n-1 3:1 4:1\n" * 10)
    Path("new").write_text("0 2:1\n0 3:1\n")
    run(f"fit train {FIXED} --out m")
    assert run("predict m new").out == "prediction\n1\n-1\n"


@pytest.mark.parametrize("named", [True, False])
def test_predict_with_a_model_saved_from_python(run, named):
    X, y = plants()[["height", "mass"]], plants()["kind"]
    model = fastelm.ELMClassifier(20, random_state=0).fit(X if named else X.to_numpy(), y)
    fastelm.save(model, "m")
    X.to_csv("new.csv", index=False)
    predicted = run("predict m new.csv")
    assert [row["prediction"] for row in rows_of(predicted.out)] == y.tolist()
    assert "warning" not in predicted.err


def test_predict_gives_each_label_of_a_readout_its_columns(run):
    X = plants()[["height", "mass"]].fillna(0)
    model = fastelm.ReadoutClassifier().fit(X, X.median() < X)
    fastelm.save(model, "m")
    X.to_csv("new.csv", index=False)
    table = pd.read_csv(io.StringIO(run("predict m new.csv --probabilities").out))
    assert list(table) == ["prediction_1", "prediction_2", "probability_1", "probability_2"]
    assert np.allclose(table, np.hstack([model.predict(X), model.predict_proba(X)]))


def test_names_from_a_file_stay_text(run):
    labels = {"fern": "=1+1", "moss": "\x1b[2Jx", "reed": "[bold]é"}
    plants().replace(labels).rename(columns={"soil": "\x1b]0;t\x07"}).to_csv("p.csv", index=False)
    fitted, predicted = run(f"fit p.csv {FIXED} --out m"), run("predict m p.csv --probabilities")
    assert "\x1b" not in fitted.out + fitted.err + predicted.out + predicted.err
    assert [row["prediction"] for row in rows_of(predicted.out)[:3]] == [
        "'=1+1",
        r"\x1b[2Jx",
        "[bold]é",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep plant.csv", "did you mean plants.csv"),
        ("sweep irsi", "did you mean iris"),
        ("sweep .", "is a folder"),
        ("sweep plants.csv --target knid", "did you mean 'kind'"),
        ("sweep plants.csv --activation mishh", "mish"),
        ("sweep plants.csv --sizes 1:1000000000:1", "--sizes"),
        ("sweep plants.csv --sizes 1000000000", "memory"),
        ("sweep plants.csv --folds 500", "folds"),
        ("sweep plants.csv --scoring acuracy", "accuracy"),
        (f"sweep plants.csv {SMALL} --out plants.csv", "plants.csv"),
        ("fit plants.csv --out plants.csv", "would destroy the input"),
        ("fit plants.csv --out .", "is a folder"),
        ("fit plants.csv --out m --scoring acuracy", "accuracy"),
        ("fit plants.csv --out m --target mass --scoring roc_auc", "does not suit"),
        ("fit plants.csv --out m --sizes 1:1000000000:1", "--sizes"),
        ("predict plants.csv plants.csv", "not a fastelm model"),
        ("predict nothing.elm plants.csv", "nothing.elm: No such file"),
    ],
)
def test_a_mistake_ends_in_one_short_line(run, line, message):
    shown = run(line, status=1)
    last = shown.err.splitlines()[-1]
    assert last.startswith("error: ")
    assert message in last
    assert len(last) < 400
    assert not shown.out


@pytest.mark.parametrize(
    "flags", ["--sizes 5:1:1", "--sizes 0", "--sizes a", "--folds 1", "--encoding x", "--decimal x"]
)
def test_a_bad_flag_is_named(run, flags):
    assert flags.split()[0] in run(f"sweep plants.csv {flags}", status=2).err


def test_info(run):
    assert json.loads(run("info --json").out)["activations"] == list(fastelm.activations())
    assert fastelm.build_info()["instruction_set"] in run("info").out
    assert run("--version").out == f"fastelm {fastelm.__version__}\n"


@pytest.mark.parametrize("command", ["", "sweep", "fit", "predict", "info"])
def test_help_has_examples_and_loads_no_heavy_library(command):
    line = [sys.executable, "-X", "importtime", "-m", "fastelm", *command.split(), "--help"]
    shown = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "Examples:" in shown.stdout
    assert "typer" in shown.stderr
    assert not re.search(r"\| +(sklearn|pandas|matplotlib|pyarrow)$", shown.stderr, re.MULTILINE)


def test_the_reference_lists_every_flag():
    commands = typer.main.get_command(app).commands
    flags = {
        flag
        for name in ("sweep", "fit", "predict", "info", "bench")
        for parameter in commands[name].params
        for flag in parameter.opts
        if flag.startswith("--")
    }
    assert flags <= set(re.findall(r"--[a-z-]+", (DOCS / "cli.md").read_text("utf-8")))
