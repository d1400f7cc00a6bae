"""Intervals and explanations in `fastelm fit` and `fastelm predict`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
import test_fit
from fastelm._tools.cli import predict

fit = test_fit.fit
FIT = "fit rows.csv --out m --threads 1 --effort 0.1"


@pytest.fixture
def rows(fit):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"00{i}" for i in range(500)], "x": random.uniform(size=500)})
    table["shop"] = random.choice(["north", "south"], 500)
    table["y"] = table["x"] + (table["shop"] == "north") + table["x"] * random.normal(size=500)
    table.to_csv("rows.csv", index=False)
    return table


def test_the_summary_shows_the_coverage_in_each_tenth(fit, rows):
    shares = fit.run(f"{FIT} --json").coverage_by_tenths
    assert len(shares) == 10
    assert np.mean(shares) == pytest.approx(0.9, abs=0.1)
    assert [f"{share:.0%}" for share in shares] in map(str.split, fit.run(FIT).out.splitlines())
    for flags in ("--holdout 0", "--holdout 0.01", "--target shop", "--target x,y"):
        assert fit.run(f"{FIT} --json {flags}").coverage_by_tenths is None


def test_the_order_in_time_reaches_the_model(fit, rows):
    days = pd.Series(pd.date_range("2022-01-01", periods=500))
    drifting = rows[["x"]].assign(day=days.mask(days.index == 7), y=rows["y"] + rows.index / 50)
    drifting.to_csv("rows.csv", index=False)
    levels = []
    for flags in ("--no-time", ""):
        fit.run(f"{FIT} --drop day --holdout 0 {flags}")
        levels.append(fastelm.load("m").predict(rows[["x"]]).mean())
    assert_allclose(levels, [drifting["y"].mean(), drifting["y"][-50:].mean()], atol=0.6)


def test_predictions_get_intervals_and_parts_block_by_block(fit, rows, monkeypatch):
    fit.run(f"{FIT} --drop id --holdout 0")
    rows[:40].assign(shop="east").to_csv("new.csv", index=False)
    line = "predict m new.csv --keep id --interval 0.8 --explain"
    whole = fit.run(line)
    assert whole.err.count("east") == fit.run("predict m new.csv").err.count("east")
    assert whole.out.splitlines()[1].startswith("000,")
    table = test_fit.predictions(whole)
    assert list(table)[:4] == ["id", "prediction", "lower", "upper"]
    assert_allclose(table.filter(like="part_").sum(axis=1), table["prediction"], atol=1e-9)
    with pytest.warns(UserWarning, match="east"):
        ends = fastelm.load("m").predict_interval(pd.read_csv("new.csv"), 0.8)
    assert_allclose(table[["lower", "upper"]], ends)

    monkeypatch.setattr(predict, "_SLICE_CELLS", 500)
    in_blocks = test_fit.predictions(fit.run(line))
    assert_array_equal(in_blocks.columns, table.columns)
    assert_allclose(in_blocks, table, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("--activation tanh --sizes 9", "--interval 0.9", "ELMRegressor, which has no --interval"),
        ("--activation tanh --sizes 9", "--explain", "ELMRegressor, which has no --explain"),
        ("--effort 0.1 --target shop", "--interval 0.9", "Classifier, which has no --interval"),
        ("--effort 0.1 --target x,y", "--interval 0.9", "for one target"),
        ("--effort 0.1", "--interval 90", "between 0 and 1"),
    ],
)
def test_what_a_model_cannot_give(fit, rows, model, flags, message):
    fit.run(f"fit rows.csv --out m --threads 1 --holdout 0 {model}")
    refused = fit.run(f"predict m rows.csv {flags}", status=1)
    assert message in refused.err
    assert not refused.out
