import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from fastelm import Activation, study, sweep
from fastelm._sweep import Protocol, local
from fastelm._tools.study import run_study
from fastelm._tools.study.database import open_for_writing

# Whole-number arithmetic, so that the stored study's data is the same on every platform.
X = np.arange(120).reshape(40, 3) ** 2 % 101 / 8
DATASETS = {
    "classes": (X, np.where(X[:, 0] > X[:, 1], "up", "down")),
    "numbers": (X * 1024, X[:, 0] - X[:, 2]),
}
CLASSES = {"classes": DATASETS["classes"]}
SETTINGS = {"activation": ["tanh", "elu(a=0.5)"], "n_hidden": [4, 12], "cv": 3, "n_repeats": 2}
CONTROLS = {"weight_scale": [0.5, "auto"], "dropout": [0, 0.1], "return_train_score": True}


def run(out=None, datasets=DATASETS, **changes):
    return run_study(datasets, out=out, **{**SETTINGS, "random_state": 7, **changes})


def assert_same(result, expected):
    assert list(result) == list(expected)
    for name in expected:
        assert_array_equal(result[name].scores, expected[name].scores)
        assert_array_equal(result[name].train_scores, expected[name].train_scores)


def execute(folder, statement):
    with closing(sqlite3.connect(folder / "study.sqlite")) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.fixture
def units_run(monkeypatch):
    units, run_unit = [], local.run_unit
    monkeypatch.setattr(local, "run_unit", lambda u, *rest: units.append(u) or run_unit(u, *rest))
    return units


def test_a_study_is_a_sweep_of_each_dataset(tmp_path):
    result = study(DATASETS, out=tmp_path / "new" / "folder", random_state=7, **SETTINGS)
    sweeps = {name: sweep(*pair, random_state=7, **SETTINGS) for name, pair in DATASETS.items()}
    assert_same(result, sweeps)
    table = result.table()
    assert (list(table.index), list(table)) == (SETTINGS["activation"], list(DATASETS))
    assert_allclose(table["numbers"], sweeps["numbers"].scores.mean(axis=(2, 3)).max(axis=1))
    assert len(pd.read_csv(tmp_path / "new" / "folder" / "scores.csv")) == 8


def test_groups_and_task_can_differ_by_dataset():
    result = run(groups={"classes": np.arange(40) // 4}, task={"numbers": "regression"})
    assert [each.settings["n_groups"] for each in result.values()] == [10, None]
    with pytest.raises(ValueError, match="groups names 'clases'"):
        run(groups={"clases": np.arange(40)})
    with pytest.raises(ValueError, match="Dataset 'short': X has 40 rows but y has 39"):
        run(datasets={"short": (X, X[1:, 0])})


def test_a_protocol_sets_the_layer_and_the_output_rule():
    class Contrary(Protocol):
        name = "contrary"

        def layer(self, X, W, b, rng):
            return X, 2 * W, b

        def outputs(self, outputs, activation):
            return -outputs

    result = run(protocol=Contrary())["classes"]
    assert_allclose(result.scores, 1 - run(weight_scale=2)["classes"].scores)
    with pytest.raises(ValueError, match="contrary protocol"):
        result.best_estimator()


def test_more_repeats_activations_and_datasets_extend_a_study(tmp_path, units_run):
    run(tmp_path, {"numbers": DATASETS["numbers"]}, activation="tanh", n_repeats=1)
    extended = run(tmp_path)
    run(tmp_path, {"classes": DATASETS["classes"]}, n_repeats=1)
    assert_same(run(tmp_path), extended)
    assert len(units_run) == len(set(units_run)) == 8
    assert_same(extended, run())


def test_more_weight_scales_extend_a_study(tmp_path, units_run):
    half = run(tmp_path, CLASSES, **CONTROLS | {"weight_scale": 0.5})
    whole = run(tmp_path, CLASSES, **CONTROLS)
    with pytest.warns(UserWarning, match="leave out weight_scale=auto"):
        again = run(tmp_path, CLASSES, **CONTROLS | {"weight_scale": 0.5}, write=lambda *_: None)
    assert len(units_run) == len(set(units_run)) == 8
    assert_same(again, half)
    assert_same(whole, run(None, CLASSES, **CONTROLS))


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True)])
def test_an_unseeded_study_resumes_with_its_stored_seed(tmp_path, cv):
    seed = run(tmp_path, cv=cv, random_state=None, n_repeats=1)["classes"].settings["random_state"]
    assert_same(run(tmp_path, cv=cv, random_state=None), run(cv=cv, random_state=seed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_hidden": range(1, 10)}, r"n_hidden .* was \[4, 12\] and is now \[1, 2, ..., 9\]"),
        ({"cv": 4}, "cv .* was 3 and is now 4"),
        ({"alpha": 1, "scale": None}, "alpha was 0.0 and is now 1.0; scale was 'standard'"),
        ({"alpha": [0, 1]}, r"alpha was 0.0 and is now \[0.0, 1.0\]"),
        ({"fit_intercept": True}, "fit_intercept was 'auto'"),
        ({"init": "normal", "direct_links": True}, "init was 'uniform'.*direct_links"),
        ({"sample_weight": np.arange(40)}, "sample_weight of dataset 'classes'"),
        ({"datasets": CLASSES, "class_weight": "balanced"}, "class_weight was None"),
        ({"datasets": CLASSES, "scoring": ["accuracy", "f1"]}, "other metrics of dataset"),
        ({"scale_per_fold": True}, "scale_per_fold"),
        ({"dropout": [0, 0.1]}, r"dropout was 0.0 and is now \[0.0, 0.1\]"),
        ({"return_train_score": True}, "return_train_score was False"),
        ({"random_state": 8}, "seed"),
        ({"scoring": "neg_mean_squared_error"}, "scoring of dataset 'classes'"),
        ({"groups": np.arange(40) // 2}, "groups of dataset 'classes'"),
        ({"datasets": {"numbers": (X, DATASETS["numbers"][1])}}, "X of dataset 'numbers'"),
        ({"datasets": {"numbers": (X * 1024, X[:, 1])}}, "y of dataset 'numbers'"),
    ],
)
def test_a_change_is_refused_by_name_and_nothing_is_lost(tmp_path, change, message):
    run(tmp_path)
    before = (tmp_path / "study.sqlite").read_bytes()
    with pytest.raises(ValueError, match=message):
        run(tmp_path, **change)
    assert (tmp_path / "study.sqlite").read_bytes() == before


def test_a_splitter_is_known_by_its_folds(tmp_path):
    run(tmp_path, cv=KFold(3))
    run(tmp_path, cv=KFold(3).split(X))
    with pytest.raises(ValueError, match="folds of repeat 0"):
        run(tmp_path, cv=KFold(3, shuffle=True))


def test_a_run_that_finished_nothing_binds_nothing(tmp_path):
    with pytest.raises(MemoryError):
        run(tmp_path, n_hidden=10**9)
    assert_same(run(tmp_path), run())


def test_a_second_run_on_a_folder_is_refused(tmp_path):
    with open_for_writing(tmp_path), pytest.raises(OSError, match="in use by another run"):
        run(tmp_path)
    assert_same(run(tmp_path), run())


def test_a_readers_open_cursor_does_not_hold_up_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._tools.study.database._WAIT_SECONDS", 0)
    run(tmp_path, n_repeats=1)
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as reader:
        cursor = reader.execute("SELECT * FROM units")
        cursor.fetchone()
        assert_same(run(tmp_path), run())
        assert len(cursor.fetchall()) == 3
    assert execute(tmp_path, "SELECT count(*) FROM units") == [(8,)]


def test_another_writer_is_named_and_the_disk_is_not_blamed(tmp_path, monkeypatch):
    monkeypatch.setattr("fastelm._tools.study.database._WAIT_SECONDS", 0)
    run(tmp_path, n_repeats=1)
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(OSError, match="Another program has locked"):
            run(tmp_path)


def test_a_report_on_less_than_is_stored_draws_a_warning(tmp_path):
    run(tmp_path)
    fewer = {**SETTINGS, "activation": "tanh"}
    with pytest.warns(UserWarning, match=r"leave out numbers, elu\(a=0.5\).*store still holds"):
        study({"classes": DATASETS["classes"]}, out=tmp_path, **fewer)
    assert execute(tmp_path, "SELECT count(*) FROM units") == [(8,)]


def test_a_killed_run_resumes(tmp_path, units_run):
    script = """if True:
        import sys, time, test_study
        from fastelm._tools.study.store import Store

        def hang_in_the_second_commit(self, outcomes, commit=Store.commit):
            commit(self, dict([outcomes.popitem()]))
            self._database._connection.executescript(
                "PRAGMA cache_size = 1; BEGIN; DELETE FROM units; "
                "INSERT INTO units (scores) VALUES (zeroblob(2e6))")
            print("hanging", flush=True)
            time.sleep(600)

        Store.commit = hang_in_the_second_commit
        test_study.run(sys.argv[1])
    """
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as child:
        line = child.stdout.readline()
        child.kill()
    assert line.strip() == b"hanging"
    assert (tmp_path / "study.sqlite-wal").stat().st_size > 1e6  # the unfinished commit
    resumed = run(tmp_path)
    assert len(units_run) == 7
    assert_same(resumed, run())


def test_a_full_disk_is_named_and_the_study_resumes(tmp_path, monkeypatch, units_run):
    sizes, connect = range(1, 31), sqlite3.connect
    run(tmp_path, n_hidden=sizes, n_repeats=1)

    def connect_without_room(path, **keywords):
        connection = connect(path, **keywords)
        connection.execute("PRAGMA max_page_count = 1")  # raised to the file's present size
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_without_room)
        with pytest.raises(OSError, match=r"disk is full.*finished work is kept"):
            run(tmp_path, n_hidden=sizes, n_repeats=4)
    [(kept,)] = execute(tmp_path, "SELECT count(*) FROM units")
    units_run.clear()
    resumed = run(tmp_path, n_hidden=sizes, n_repeats=4)
    assert len(units_run) == 16 - kept <= 12
    assert_same(resumed, run(n_hidden=sizes, n_repeats=4))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 4", "version 4.*Upgrade fastelm"),
        ("PRAGMA application_id = 0", "not a fastelm study"),
        ("DROP TABLE datasets", "damaged"),
        ("UPDATE units SET scores = zeroblob(48) WHERE repeat = 1", "damaged.*checksum"),
        ("UPDATE settings SET value = 8 WHERE name = 'random_state'", "damaged.*checksum"),
    ],
)
def test_an_altered_store_is_refused(tmp_path, statement, message):
    run(tmp_path)
    execute(tmp_path, statement)
    with pytest.raises(ValueError, match=message):
        run(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:10_000],
        lambda data: b"a,b\n" * 999,
        lambda data: data[:18] + b"\x09" + data[19:],
    ],
    ids=["truncated", "text", "write version"],
)
def test_a_truncated_or_foreign_file_is_refused(tmp_path, damage):
    run(tmp_path)
    store = tmp_path / "study.sqlite"
    store.write_bytes(damage(store.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        run(tmp_path)


def test_a_change_to_a_custom_function_is_noticed(tmp_path, units_run):
    slope = 0.5

    def bent(z):
        return np.maximum(z, slope * z)

    first = run(tmp_path, CLASSES, activation=bent)
    rewritten = Activation.custom("bent", lambda z: np.where(z > 0, z, z / 2))
    assert_same(run(tmp_path, CLASSES, activation=rewritten), first)
    assert len(units_run) == 2
    slope = 0.5001
    with pytest.raises(ValueError, match="function of the activation 'bent' changed"):
        run(tmp_path, CLASSES, activation=bent)


def test_a_custom_function_that_failed_can_be_mended(tmp_path):
    with pytest.warns(UserWarning, match="mine failed.*ZeroDivisionError"):
        run(tmp_path, CLASSES, activation=Activation.custom("mine", lambda z: 1 / 0))
    mended = run(tmp_path, CLASSES, activation=Activation.custom("mine", np.tanh))
    assert_same(mended, run(datasets=CLASSES, activation="tanh"))
