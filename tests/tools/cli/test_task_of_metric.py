"""Where the task is "auto", a metric settles it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, get_scorer_names, make_scorer, median_absolute_error

import fastelm
from fastelm._selection.metrics import task_for

X = np.random.default_rng(0).uniform(size=(150, 1))
FEW, MANY = (np.argsort(X[:, 0]).argsort() // size for size in (30, 6))  # 5 and 25 whole numbers
SMALL = {"n_hidden": 5, "cv": 2, "random_state": 0, "n_threads": 1}
REGRESSION = ("_error", "_deviance", "r2", "explained_variance", "d2_absolute_error_score")


@pytest.fixture
def run(command):
    def run(name, y, flags="", status=0):
        pd.DataFrame({"x": X[:, 0], "y": y}).to_parquet("data")
        line = f"{name} data --activation mish --sizes 5 --folds 2 --threads 1 {flags}"
        return command(line + " --out m" * (name == "fit"), status).err

    return run


def test_every_named_metric_has_its_task():
    for name in get_scorer_names():
        task = "regression" if name.endswith(REGRESSION) else "classification"
        assert task_for("auto", [name]) == task, name


@pytest.mark.parametrize(
    ("y", "scoring", "task"),
    [
        (FEW, "r2", "regression"),
        (FEW, ["neg_mean_absolute_error", "explained_variance"], "regression"),
        (pd.Categorical(FEW), make_scorer(median_absolute_error), "regression"),
        (FEW, ["neg_mean_absolute_error", "accuracy"], "classification"),
        (MANY, "accuracy", "classification"),
        (FEW / 2, "f1_macro", "classification"),
        (MANY, make_scorer(f1_score, average="macro"), "classification"),
        (FEW, make_scorer(lambda y, predicted: 0.0), "classification"),
        (MANY, make_scorer(lambda y, predicted: 0.0), "regression"),
    ],
)
def test_the_metric_settles_the_task_in_python(y, scoring, task):
    assert fastelm.sweep(X, y, scoring=scoring, **SMALL).task == task
    assert fastelm.study({"a": (X, y)}, "mish", scoring=scoring, **SMALL)["a"].task == task


def test_a_task_that_is_given_stands():
    result = fastelm.sweep(X, FEW, scoring="r2", task="classification", **SMALL)
    assert result.task == "classification"


@pytest.mark.parametrize("y", [X[:, 0], np.arange(150), np.column_stack([FEW, FEW])])
def test_amounts_do_not_become_classes(y):
    with pytest.raises(ValueError, match="'accuracy' does not suit"):
        fastelm.sweep(X, y, scoring="accuracy", **SMALL)


@pytest.mark.parametrize("kind", [str, object])
@pytest.mark.parametrize("metric", ["r2", "neg_median_absolute_error"])
def test_words_do_not_become_amounts(metric, kind):
    words = np.array(list("abcde"), kind)[FEW]
    for scoring in metric, ["accuracy", metric]:
        with pytest.raises(ValueError, match="the classes are words"):
            fastelm.sweep(X, words, scoring=scoring, **SMALL)
    with pytest.raises(ValueError, match="the classes are words"):
        fastelm.ELMClassifierCV(scoring=metric, **SMALL).fit(X, words)


def test_the_absolute_error_of_two_words_is_the_share_of_mistakes():
    words, metrics = np.where(FEW % 2, "yes", "no"), ["accuracy", "neg_mean_absolute_error"]
    accuracy, error = fastelm.sweep(X, words, scoring=metrics, **SMALL).metrics.values()
    assert error == pytest.approx(accuracy - 1)


@pytest.mark.parametrize("name", ["fit", "sweep"])
@pytest.mark.parametrize(
    ("y", "metric", "task"),
    [
        (FEW, "r2", "regression"),
        (pd.Categorical(FEW), "neg_root_mean_squared_error", "regression"),
        (MANY, "f1_macro", "classification"),
    ],
)
def test_the_metric_settles_the_task_in_commands(run, name, y, metric, task):
    assert f"target 'y': {task}" in run(name, y, f"--scoring {metric}")


def test_commands_say_when_the_metric_is_at_fault(run):
    words = np.array(list("abcde"))[FEW]
    assert "--scoring asks for regression" in run("fit", words, "--scoring r2", status=1)
    assert "--scoring" not in run("fit", words, "--scoring r2 --drop z", status=1)


@pytest.mark.parametrize("name", ["fit", "sweep"])
def test_a_price_in_whole_numbers_draws_no_warning(run, name):
    told = run(name, (1000 * X[:, 0]).astype(int))
    assert "regression" in told
    assert "warning" not in told.lower()
