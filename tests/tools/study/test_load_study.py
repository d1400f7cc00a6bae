"""Reopening stores of every version, without their data."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.model_selection import TimeSeriesSplit

import test_study
from fastelm import Activation, load_study
from fastelm._tools.study.database import open_for_writing
from test_study import CLASSES, CONTROLS, assert_same, execute, run

units_run = test_study.units_run
STORES = Path(__file__).parents[2] / "data"
GROUPS = {"classes": np.arange(40) // 2}
EVERY_AXIS = {
    "activation": ["silu", Activation.custom("bump", lambda z: 1 / (1 + z * z)), "swish"],
    "alpha": [0.1, 10],
    "scoring": ["accuracy", "f1"],
    "fit_intercept": True,
    "sample_weight": 1 + np.arange(40) % 3,
    "class_weight": "balanced",
    "init": "normal",
    "direct_links": True,
}


def run_version_1(out, **changes):
    activations = ["tanh", "elu(a=0.5)", "silu", "max_elu"]
    with pytest.warns(UserWarning, match="numbers: max_elu failed"):
        return run(out, activation=activations, scale=None, groups=GROUPS, **changes)


def files_in(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def assert_has_stored_fits(result, version):
    expected = pd.read_csv(
        STORES / version / "fits.csv", converters={"score": lambda text: float(text or "nan")}
    )
    fits = pd.concat(each.to_frame() for each in result.values())
    # Version 1 kept neither the order of the activations nor which of its names a function had.
    fits, expected = (
        each.replace({"silu": "swish"}).sort_values("activation", kind="stable")
        for each in (fits, expected)
    )
    assert_array_equal(fits["score"], expected["score"])


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(2)], ids=["partition", "time series"])
def test_a_study_reopens_as_it_was_and_nothing_is_written(tmp_path, cv):
    settings = EVERY_AXIS | {"scoring": ["accuracy", "recall"], "cv": cv}
    made = run(tmp_path, CLASSES, **settings)["classes"]
    before = files_in(tmp_path)
    [loaded] = load_study(tmp_path).values()
    assert files_in(tmp_path) == before
    pd.testing.assert_frame_equal(loaded.to_frame(), made.to_frame())
    assert_equal(loaded.folds(), made.folds())
    for name in ("settings", "n_rows", "n_features", "n_train", "constant_scores", "best"):
        assert_equal(getattr(loaded, name), getattr(made, name))


def test_a_reopened_study_gives_its_estimator_unless_that_needs_code(tmp_path):
    made = run(tmp_path / "a", CLASSES, class_weight="balanced")["classes"]
    loaded = load_study(tmp_path / "a")["classes"]
    assert loaded.best_estimator().get_params() == made.best_estimator().get_params()
    run(tmp_path / "b", CLASSES, activation=Activation.custom("mine", np.sin))
    with pytest.raises(ValueError, match="'mine', is a custom function"):
        load_study(tmp_path / "b")["classes"].best_estimator()


def test_all_that_is_stored_is_loaded_even_during_a_run(tmp_path):
    whole = run(tmp_path)
    run(tmp_path, CLASSES, activation="tanh", n_repeats=1)
    with open_for_writing(tmp_path):
        assert_same(load_study(tmp_path), whole)


def test_an_unfinished_study_gives_its_whole_repeats(tmp_path):
    whole = run(tmp_path)
    execute(
        tmp_path, "DELETE FROM units WHERE (dataset, activation, repeat) = ('numbers', 'tanh', 1)"
    )
    with pytest.warns(UserWarning, match="unfinished for numbers"):
        loaded = load_study(tmp_path)
    assert_array_equal(loaded["classes"].scores, whole["classes"].scores)
    assert_array_equal(loaded["numbers"].scores, whole["numbers"].scores[:, :, :1])


def test_a_folder_without_a_study_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no study"):
        load_study(tmp_path / "absent")
    assert not list(tmp_path.iterdir())
    with pytest.raises(MemoryError):
        run(tmp_path, n_hidden=10**9)
    with pytest.raises(ValueError, match="finished no work"):
        load_study(tmp_path)


def test_version_1_opens_whole_and_stays_as_it_is(tmp_path):
    shutil.copy(STORES / "study_v1" / "study.sqlite", tmp_path)
    before = files_in(tmp_path)
    loaded = load_study(tmp_path)
    assert files_in(tmp_path) == before
    assert_has_stored_fits(loaded, "study_v1")
    assert sorted(loaded["classes"].activations) == ["elu(a=0.5)", "max_elu", "swish", "tanh"]
    assert list(loaded["numbers"].failures) == ["max_elu"]
    with pytest.raises(ValueError, match="did not keep its folds"):
        loaded["classes"].folds()
    loaded.report(tmp_path / "report.html")

    (tmp_path / "scores.csv").write_text("dataset,activation\na,silu\na,swish\na,mish\n")
    names = load_study(tmp_path)["classes"].activations
    assert (names[:2], len(names)) == (("silu", "swish"), 5)


def test_version_1_resumes_and_is_migrated(tmp_path, units_run):
    shutil.copy(STORES / "study_v1" / "study.sqlite", tmp_path)
    before = (tmp_path / "study.sqlite").read_bytes()
    with pytest.raises(ValueError, match="fit_intercept was False"):
        run(tmp_path, scale=None, groups=GROUPS, fit_intercept=True)
    assert (tmp_path / "study.sqlite").read_bytes() == before

    assert_has_stored_fits(run_version_1(tmp_path), "study_v1")
    assert units_run == []
    assert execute(tmp_path, "PRAGMA user_version") == [(3,)]
    extended = run_version_1(tmp_path, n_repeats=3)
    assert len(units_run) == 8
    assert_array_equal(
        load_study(tmp_path)["classes"].folds(2)[0][1], extended["classes"].folds(2)[0][1]
    )


def test_version_2_opens_and_resumes(tmp_path, units_run):
    shutil.copy(STORES / "study_v2" / "study.sqlite", tmp_path)
    assert_has_stored_fits(load_study(tmp_path), "study_v2")
    assert_has_stored_fits(run(tmp_path, CLASSES, **EVERY_AXIS), "study_v2")
    assert units_run == []


def test_version_2_is_migrated_and_gains_a_weight_scale(tmp_path, units_run):
    shutil.copy(STORES / "study_v2" / "study.sqlite", tmp_path)
    before = load_study(tmp_path)["classes"]
    extended = run(tmp_path, CLASSES, **EVERY_AXIS, weight_scale=[1, 2])
    assert {unit.weight_scale for unit in units_run} == {2}
    assert execute(tmp_path, "PRAGMA user_version") == [(3,)]
    assert_same(load_study(tmp_path), extended)
    assert_array_equal(extended["classes"].scores[:, :, :, 0], before.scores)


def test_a_migration_that_is_cut_short_leaves_the_old_store(tmp_path):
    shutil.copy(STORES / "study_v2" / "study.sqlite", tmp_path)
    with (
        pytest.raises(KeyboardInterrupt),
        open_for_writing(tmp_path) as database,
        database.transaction(),
    ):
        raise KeyboardInterrupt
    assert execute(tmp_path, "PRAGMA user_version") == [(2,)]
    assert_has_stored_fits(load_study(tmp_path), "study_v2")


def test_version_3_opens_and_resumes(tmp_path, units_run):
    shutil.copy(STORES / "study_v3" / "study.sqlite", tmp_path)
    expected = pd.read_csv(
        STORES / "study_v3" / "fits.csv", converters={"score": float, "train_score": float}
    )
    for result in (load_study(tmp_path), run(tmp_path, CLASSES, **CONTROLS)):
        fits = result["classes"].to_frame().astype({"weight_scale": str})
        assert_array_equal(fits, expected)
    assert units_run == []


def test_a_weight_scale_that_one_activation_has_not_run_opens_as_nan(tmp_path):
    first = run(tmp_path, CLASSES)["classes"]
    added = run(tmp_path, CLASSES, activation="tanh", weight_scale="auto")["classes"]
    with pytest.warns(UserWarning, match="unfinished for classes"):
        [loaded] = load_study(tmp_path).values()
    assert loaded.settings["weight_scale"] == [1, "auto"]
    assert_array_equal(loaded.scores[:, :, 0], first.scores)
    assert_array_equal(loaded.scores[:1, :, 1], added.scores)
    assert np.isnan(loaded.scores[1, :, 1]).all()
    assert not loaded.failures | loaded.failed_scales


def forget_the_scaling(folder):
    """Make the store one of a release whose folds all shared the encoding and the scaling."""
    execute(folder, "DELETE FROM datasets WHERE name = 'scaling'")


@pytest.mark.parametrize("settings", [{}, {"scale_per_fold": True}, {"cv": TimeSeriesSplit(2)}])
def test_a_shared_scaling_resumes_where_it_changes_no_score(tmp_path, units_run, settings):
    first = run(tmp_path, CLASSES, **settings)
    forget_the_scaling(tmp_path)
    units_run.clear()
    run(tmp_path, CLASSES, n_repeats=1, **settings)
    assert_same(run(tmp_path, CLASSES, **settings), first)
    assert units_run == []


@pytest.mark.parametrize("settings", [{}, {"scale_per_fold": True}, {"cv": TimeSeriesSplit(2)}])
def test_a_shared_scaling_is_refused_where_a_fold_needs_its_own(tmp_path, settings):
    X, y = CLASSES["classes"]
    varies_in_one_fold = {"classes": (np.column_stack([X, np.arange(40) == 39]), y)}
    first = run(tmp_path, varies_in_one_fold, **settings)
    forget_the_scaling(tmp_path)
    before = (tmp_path / "study.sqlite").read_bytes()
    with pytest.raises(ValueError, match="scaling of dataset 'classes' changed"):
        run(tmp_path, varies_in_one_fold, **settings)
    assert (tmp_path / "study.sqlite").read_bytes() == before
    assert_same(load_study(tmp_path), first)
