"""`fastelm fit` and `fastelm info MODEL`, with the small tables that mislead a naive model."""

import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm

CASES = Path(__file__).parents[2] / "data" / "cases"
PLAIN = "--activation mish --sizes 40"
RELEASED_KEYS = {"model", "n_rows", "n_features", "activation", "n_hidden", "weight_scale"}
RELEASED_KEYS |= {"alpha", "dropout", "scoring", "score", "n_test"}


@pytest.fixture
def fit(command):
    """Fit a case's train.csv to the file m. `fit.run` runs any other command in that folder."""

    def run(line, status=0):
        shown = command(line, status)
        out, err = shown.out, shown.err
        return SimpleNamespace(out=out, err=err, **json.loads(out) if out[:1] == "{" else {})

    def fit(case, flags="--json", status=0):
        shutil.copytree(CASES / case, ".", dirs_exist_ok=True)
        return run(f"fit train.csv --out m --threads 1 {flags}", status)

    fit.run = run
    return fit


def predictions(shown):
    return pd.read_csv(io.StringIO(shown.out))


def test_one_wild_cell_is_named_and_does_no_harm(fit):
    shown = fit("one-outlier")
    assert shown.score > 0.95
    assert shown.err.count("99999999") == 1
    assert vars(shown).keys() >= RELEASED_KEYS
    assert isinstance(fastelm.load("m"), fastelm.AutoELMClassifier)


def test_later_dates_are_predicted_well_and_named(fit):
    fit("date-outside-range", "--holdout 0")
    shown, new = fit.run("predict m new.csv"), pd.read_csv("new.csv")
    assert (predictions(shown)["prediction"] == new["lamp"]).mean() > 0.95
    assert "warning: new.csv: 'time'" in shown.err
    with pytest.warns(UserWarning, match="'time'"):
        in_python = fastelm.load("m").predict(new[["lux", "time"]])
    assert in_python.tolist() == predictions(shown)["prediction"].tolist()


def test_a_noise_column_of_many_categories_does_no_harm(fit):
    shown = fit("rare-categories")
    assert shown.score > 0.95
    assert shown.leading_features.get("tag", 0) < 0.1


@pytest.mark.parametrize("flags", ["", PLAIN])
def test_a_blank_beside_ticks_is_information(fit, flags):
    shown = fit("tick-or-blank", f"--json {flags}")
    assert shown.score == 1
    assert next(iter(shown.leading_features)) == "member"
    assert (shown.activation is None) == (shown.alpha is None) == (flags == "")


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_copies_stay_on_one_side_of_the_holdout(fit, noise):
    frame = pd.read_csv(CASES / "repeated-rows-holdout" / "train.csv")
    frame.iloc[:, :-1] += noise * np.random.default_rng(0).normal(size=frame.iloc[:, :-1].shape)
    frame.to_csv("copies.csv", index=False)
    shown = fit.run("fit copies.csv --out m --json --activation mish --sizes 300 --alpha 0")
    assert shown.score < 0.8
    assert shown.n_test % 5 == 0


def test_rows_that_repeat_by_chance_are_held_out_singly(fit):
    colours = np.random.default_rng(0).choice(["red", "green", "blue"], 200)
    pd.DataFrame({"colour": colours, "ripe": colours == "red"}).to_csv("few.csv", index=False)
    shown = fit.run(f"fit few.csv --out m --json {PLAIN}")
    assert (shown.score, shown.n_test) == (1, 40)


@pytest.mark.parametrize("flags", ["", "--sizes 20,40"])
def test_balanced_accuracy_weighs_the_classes(fit, flags):
    shown = fit("imbalanced-classes", f"--json --scoring balanced_accuracy {flags}")
    assert shown.score > 0.72
    assert shown.scores["constant"]["balanced_accuracy"] == 0.5


def test_whole_numbers_that_never_repeat_are_a_quantity(fit):
    fit("small-integer-target")
    small, large = predictions(fit.run("predict m new.csv"))["prediction"]
    assert isinstance(fastelm.load("m"), fastelm.AutoELMRegressor)
    assert small < large


def test_the_positive_class_and_class_weights(fit):
    for label in (0, 1):
        shown = fit("imbalanced-classes", f"--json --sizes 9,20 --scoring f1 --positive {label}")
        confusion = np.array(shown.confusion)
        assert (shown.positive, confusion.sum()) == (str(label), shown.n_test)
        either = confusion[label].sum() + confusion[:, label].sum()
        assert_allclose(shown.score, 2 * confusion[label, label] / either)
    fit("imbalanced-classes", f"{PLAIN} --class-weight 0=7.5")
    assert fastelm.load("m").class_weight == {0: 7.5}


def test_what_is_printed_and_what_info_tells(fit):
    shown = fit("tick-or-blank", "--effort 0.3").out
    for words in ("Positive class: buy", "AUC", "log loss", "linear", "constant", "Confusion"):
        assert words in shown
    facts = json.loads(fit.run("info m --json").out)
    assert facts["columns"] == {"size": "number", "member": "text"}
    assert (facts["targets"], facts["settings"]["effort"]) == (["y"], 0.3)
    assert "AutoELMClassifier" in fit.run("info m").out
    assert "RMSE" in fit("rare-categories", PLAIN).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--positive maybe", "'maybe' is not a class"),
        ("--class-weight heavy", "balanced"),
        ("--class-weight balanced --target size", "is for classes"),
        ("--effort 2 --sizes 10", "--effort is for AutoELM"),
        ("--out new/../train.csv --force", "would destroy the input"),
    ],
)
def test_a_mistaken_flag_is_named(fit, flags, message):
    assert message in fit("tick-or-blank", flags, status=1).err
    assert Path("train.csv").read_bytes() == (CASES / "tick-or-blank" / "train.csv").read_bytes()


def test_only_a_model_is_replaced_unasked(fit):
    Path("m").write_text("my notes")
    assert "--force" in fit("tick-or-blank", PLAIN, status=1).err
    assert Path("m").read_text() == "my notes"
    fit("tick-or-blank", f"{PLAIN} --force")
    fit("tick-or-blank", "--activation relu --sizes 7")
    assert fastelm.load("m").n_hidden == 7
