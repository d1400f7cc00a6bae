"""The score that `fastelm fit` prints is what new rows will get from the file that it saves."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import fastelm
import test_fit
from fastelm._selection.held_out import latest_rows
from fastelm._tools.cli.times import ordering_dates
from fastelm._tools.files import parse_table

fit = test_fit.fit
PLAIN = "--activation tanh --sizes 60"
DAYS = pd.date_range("2022-01-01", periods=300)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scored(fit):
    """Fit a frame, or a file by its name."""

    def scored(data, flags="", model=PLAIN, status=0):
        if not isinstance(data, str):
            data.to_csv("rows.csv", index=False)
            data = "rows.csv"
        return fit.run(f"fit {data} --out m --threads 1 --json {model} {flags}", status)

    return scored


def walk(rng, days=DAYS):
    """Each day is much like the last, and nothing tells where the next months go."""
    x, y = rng.normal(size=(2, len(days)))
    return pd.DataFrame({"day": days, "x": x, "y": y.cumsum()})


def line(rng, n_rows=200):
    x = rng.normal(size=n_rows).round(4)
    return pd.DataFrame({"x": x, "y": (2 * x + 0.1 * rng.normal(size=n_rows)).round(4)})


def test_records_that_differ_in_one_column_stay_together(scored, rng):
    records = pd.DataFrame(rng.normal(size=(100, 4)).round(3), columns=list("abcd"))
    frame = pd.concat([records.assign(y=rng.choice(["p", "q"], 100))] * 4)
    frame.insert(4, "exported", rng.choice(DAYS, 400))
    for rows, split in (frame, "random"), (frame.sort_values("exported"), "latest"):
        shown = scored(rows, model="--activation tanh --sizes 300")
        assert (shown.split, shown.score < 0.75) == (split, True)


def test_queries_are_groups(fit, scored, rng):
    with Path("rows.svm").open("w") as file:
        for query, centre in enumerate(2 * rng.normal(size=(60, 3))):
            for a, b, c in centre + 0.2 * rng.normal(size=(6, 3)):
                file.write(f"{query % 2} qid:{query} 1:{a:.3f} 2:{b:.3f} 3:{c:.3f}\n\n# a remark\n")
    shown = scored("rows.svm")
    assert (shown.n_test, shown.score < 0.8) == (72, True)
    assert fit.run("sweep rows.svm --activation tanh --sizes 120 --seed 0 --json").score < 0.7


def test_a_row_number_is_no_feature(fit, scored, rng):
    frame = pd.DataFrame(
        {"n": range(200), "a": rng.normal(size=200), "y": np.repeat(["p", "q"], 100)}
    )
    assert scored(frame, "--numeric n").score > 0.9
    shown = scored(frame)
    assert (shown.score < 0.7, "left out 'n'" in shown.err) == (True, True)
    frame[["a"]].to_csv("new.csv", index=False)
    assert len(fit.run("predict m new.csv").out.split()) == 201


@pytest.mark.parametrize("step", [1, -1])
def test_rows_in_date_order_are_scored_on_the_latest(fit, scored, rng, step):
    frame = walk(rng)
    shown = scored(frame[::step])
    assert (shown.split, shown.time, shown.n_test, shown.n_trained) == ("latest", "day", 60, 300)
    early, late = frame["y"][:240], frame["y"][240:]
    assert_allclose(shown.scores["constant"]["r2"], r2_score(late, np.full(60, early.mean())))
    assert shown.score < 0 < scored(frame[::step], "--no-time").score
    assert "the latest by 'day'" in fit.run(f"fit rows.csv --out m --drop day {PLAIN}").out


def misplaced(days, share):
    order = np.arange(len(days))
    some = np.random.default_rng(0).choice(order, round(share * len(days)), replace=False)
    order[some] = np.sort(some)
    return days[order]


@pytest.mark.parametrize(
    ("days", "ordered"),
    [
        (DAYS.strftime("%d %b %Y"), True),
        (DAYS.strftime("%m/%d/%y").where(np.arange(300) % 9 > 0, ""), True),
        (misplaced(DAYS[:6].repeat(50), 0.08), True),
        (DAYS[:2].repeat(150), True),
        (np.tile(DAYS[:30], 10), True),
        (np.tile(DAYS[:3][::-1], 100), True),
        (np.roll(DAYS, 150), True),
        (misplaced(DAYS, 1), False),
        (misplaced(DAYS[:3].repeat(100), 1), False),
        (DAYS[:1].repeat(300), False),
        (DAYS[:2].repeat([298, 2]), False),
    ],
)
def test_which_dates_order_a_file(days, ordered):
    text = pd.DataFrame({"day": days, "y": 1.5}).to_csv(index=False)
    assert (ordering_dates(parse_table("t.csv", text.encode())) is not None) == ordered


def test_the_early_rows_need_not_show_that_the_day_comes_first(scored, rng):
    hours = pd.date_range("2022-03-01", periods=13 * 24, freq="h")
    assert scored(walk(rng, hours.strftime("%d/%m/%Y %H:%M"))).split == "latest"


def test_time_names_a_column_in_any_order(scored, rng):
    frame = walk(rng, np.arange(300) // 7).sample(frac=1, random_state=0)
    assert scored(frame).split == "random"
    for flags in "--time day", "--time 1 --drop day":
        shown = scored(frame, flags)
        assert (shown.time, shown.n_test, shown.score < 0.3) == ("day", 62, True)


@pytest.mark.parametrize("groups", [np.arange(300) % 10, np.arange(300) // 7, np.arange(300)])
def test_neither_an_instant_nor_a_group_is_parted(groups):
    times = np.where(np.arange(300) == 5, np.nan, np.arange(300) // 9)
    train, test = latest_rows(0.2, times, groups, 0)
    assert times[train].max() < times[test].min()
    assert not set(groups[train]) & set(groups[test])
    assert (len(train) > 150, len(test) > 15) == (True, True)


def test_classes_that_one_side_lacks(scored, rng):
    frame = walk(rng).assign(y=lambda f: np.where(f["x"] > 0, "p", "q"))
    frame.loc[280:, "y"] = "r"
    shown = scored(frame, "--class-weight r=2")
    assert "no training row is of the class 'r'" in shown.err
    assert shown.score <= 40 / 60
    assert shown.scores["model"]["neg_log_loss"] > -1
    shown = scored(frame.assign(y=np.arange(300) >= 280))
    assert (shown.score, "--no-time" in shown.err) == (None, True)


@pytest.mark.parametrize("header", [True, False])
def test_a_test_file_scores_the_saved_model(scored, rng, header):
    train, new = line(rng).assign(w=1), line(rng, 50).assign(w=rng.integers(1, 9, 50))
    spoilt = pd.DataFrame({"x": [0, 0, 0], "y": [None, 1e9, "?!"], "w": [1, 1, 0]})
    train.to_csv("rows.csv", index=False, header=header)
    columns = ["w", "y", "x"] if header else ["x", "y", "w"]
    pd.concat([new, spoilt])[columns].to_csv("new.csv", index=False, header=header)
    shown = scored("rows.csv", "--test new.csv --sample-weight 3")
    assert (shown.split, shown.n_test, shown.n_trained) == ("file", 50, 200)
    assert shown.err.count("Fitting") == 1
    X = new[["x", "w"]] if header else new[["x", "w"]].to_numpy()
    assert_allclose(
        shown.score, r2_score(new["y"], fastelm.load("m").predict(X), sample_weight=new["w"])
    )


def test_a_test_files_labels_are_matched_to_the_classes(scored, rng):
    train = line(rng).assign(y=lambda f: np.where(f["x"] > 0, "yes", "no"))
    Path("new.csv").write_text("x,y\n1.01,YES\n-1.01,no\n1.02,maybe\n-1.02,no\n1.03,\n")
    shown = scored(train, "--test new.csv")
    assert (shown.score, shown.scores["model"]["roc_auc"]) == (0.75, 1)
    assert shown.confusion == [[2, 0, 0], [0, 1, 0], [0, 1, 0]]
    train[:30].to_csv("new.csv", index=False)
    assert "copies of 30 of its rows" in scored(train, "--test new.csv").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--test bare.csv", "needs the target 'y'"),
        ("--test other.csv", "but the classes are 'no', 'yes'"),
        ("--test ./rows.csv", "is the training data"),
        ("--test other.csv --out ./other.csv --force", "would destroy the input"),
        ("--test other.csv --holdout 0.3", "--holdout has none to choose"),
        ("--test other.csv --time x", "--time has none to choose"),
        ("--time x --no-time", "contradict"),
        ("--time x --holdout 0", "skips the score"),
        ("--time y", "cannot be the target"),
        ("--time shop", "takes dates or numbers"),
        ("--time one", "never varies"),
        ("--sample-weight x", "missing or negative"),
    ],
)
def test_a_mistaken_choice_of_rows_is_named(scored, rng, flags, message):
    frame = line(rng).assign(shop=["a", "b"] * 100, one=1, y=["no", "no", "yes", "yes"] * 50)
    frame.drop(columns="y").to_csv("bare.csv", index=False)
    frame.assign(y="maybe").to_csv("other.csv", index=False)
    assert message in scored(frame, f"--target y {flags}", status=1).err


def test_weights_count_in_every_score(scored, rng):
    x, heavy = rng.normal(size=400).round(4), np.arange(400) % 2 == 0
    frame = pd.DataFrame({"x": x, "y": 1 * ((x > 0) == heavy), "w": np.where(heavy, 9, 0.01)})
    rows = "".join(f"{x},{y},{{{w}}}\n" for x, y, w in frame.itertuples(index=False))
    Path("rows.arff").write_text(
        f"@relation r\n@attribute x real\n@attribute y {{0,1}}\n@data\n{rows}"
    )
    for shown in scored("rows.arff"), scored(frame, "--sample-weight w"):
        assert min(shown.score, shown.scores["linear"]["accuracy"]) > 0.85
        assert_allclose(np.trace(shown.confusion) / np.sum(shown.confusion), shown.score)
        assert shown.n_features == 1


def test_a_row_of_weight_zero_is_absent(scored, rng):
    frame = line(rng).assign(w=rng.integers(1, 4, 200))
    junk = pd.DataFrame({"x": ["lost", 1e30] * 20, "y": ["void", None] * 20, "w": 0})
    plain, padded = (scored(f, "--sample-weight w") for f in (frame, pd.concat([frame, junk])))
    assert (padded.scores, "warning" in padded.err) == (plain.scores, False)


@pytest.mark.parametrize("row", [0, 299])
def test_a_wild_target_is_named_once_and_counts_nowhere(scored, rng, row):
    frame = line(rng, 300).assign(day=DAYS)
    frame.loc[row, "y"] = 99999
    shown = scored(frame, "--target y")
    assert (shown.score > 0.95, shown.err.count("wildly")) == (True, 1)
    assert f"99999 in row {row + 1} " in shown.err


def test_a_refit_that_fails_is_not_saved(scored, rng, monkeypatch):
    usual = fastelm.ELMRegressor.fit

    def constant_from_all_rows(self, X, y):
        return usual(self, X, y * (len(y) < 200))

    frame = line(rng)
    frame.loc[frame.duplicated("x"), "x"] += 0.01  # equal rows would be held out together
    assert scored(frame).n_trained == 200
    monkeypatch.setattr(fastelm.ELMRegressor, "fit", constant_from_all_rows)
    shown = scored(frame)
    assert (shown.n_trained, "clearly worse" in shown.err) == (160, True)
    assert_allclose(fastelm.load("m").score(frame[["x"]], frame["y"]), shown.score, atol=0.01)


@pytest.mark.parametrize("flags", ["", "--class-weight balanced"])
def test_unbalanced_classes_are_judged_by_log_loss(scored, rng, flags):
    x = rng.normal(size=2000)
    y = np.where(rng.random(2000) < 0.05 + 0.2 * (x > 0), "bad", "good")
    shown = scored(pd.DataFrame({"x": x, "y": y}), flags)
    assert shown.score <= shown.scores["constant"]["accuracy"]
    assert (shown.positive, "constant" in shown.err) == ("bad", False)
    pd.DataFrame({"x": -x, "y": y}).to_csv("mirrored.csv", index=False)
    misled = scored("rows.csv", f"--test mirrored.csv {flags}")
    assert "by held-out log loss, the model is no better than a constant" in misled.err


def test_rows_are_exported_only_when_asked(fit, rng):
    frame = line(rng, 20)
    fastelm.save(fastelm.KernelELMRegressor().fit(frame[["x"]], frame["y"]), "m", keep_rows=True)
    assert "--keep-rows" in fit.run("export m --out m.onnx", status=1).err
    fit.run("export m --out m.onnx --keep-rows")


def test_a_search_is_tuned_on_later_rows(scored, rng):
    frame, search = walk(rng).assign(shop=np.arange(300) % 10), "--activation tanh --sizes 20,60"
    for flags in "", "--groups shop":
        scored(frame, f"--target y {flags}", search)
        tuned = fastelm.load("m")
        assert ("split2_test_score" in tuned.cv_results_, tuned.best_score_ < 0.3) == (True, True)
