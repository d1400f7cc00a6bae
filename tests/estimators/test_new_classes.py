"""Classes that arrive after `fit`."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import fastelm
from naive_models import class_data

FIXED = {"alpha": 1.0, "scale": None, "weight_scale": 1.0, "dropout": 0.0, "random_state": 0}
MODELS = [
    fastelm.ELMClassifier(20, "tanh", **FIXED),
    fastelm.ELMClassifierCV(20, "tanh", incremental=True, **FIXED),
    fastelm.ReadoutClassifier(1.0),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("keep_rows", [None, False, True])
def test_classes_arrive_after_fit_and_load(model, keep_rows, tmp_path):
    X, y = class_data(600, n_classes=4)
    y = np.array(["m", "x", "a longer name", "n"])[y]
    first = np.isin(y, ["m", "x"])
    whole, model = clone(model).fit(X, y), clone(model).fit(X[first], y[first])
    for label in "n", "a longer name":
        if keep_rows is not None:
            fastelm.save(model, tmp_path / "a.elm", keep_rows=keep_rows)
            model = fastelm.load(tmp_path / "a.elm")
        model.partial_fit(X[y == label], y[y == label])
    assert_array_equal(model.classes_, whole.classes_)
    assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-9)
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], whole.predict(X))


@pytest.mark.parametrize("model", MODELS)
def test_only_naming_the_classes_fixes_them(model, tmp_path):
    X, y = class_data(90)
    model = clone(model).fit(X, y).partial_fit(X, y, classes=[0, 1, 2, 3])
    fastelm.save(model, tmp_path / "a.elm")
    for each in model, fastelm.load(tmp_path / "a.elm"):
        each.partial_fit(X, y + 1)
        with pytest.raises(ValueError, match=r"labels \[4\].*`classes` fixed"):
            each.partial_fit(X, y + 2)
        assert len(each.fit(X, y).partial_fit(X, y + 2).classes_) == 5


@pytest.mark.parametrize(("own", "later"), [(int, float), (bool, int), (np.int8, int), ("U1", "O")])
def test_known_labels_in_another_type_leave_the_classes_as_they_are(own, later):
    X, y = class_data(90, n_classes=2)
    y = y.astype(own)
    model = fastelm.ReadoutClassifier(1.0).fit(X[:50], y[:50])
    model.partial_fit(X[50:], y[50:].astype(later))
    assert_array_equal(model.predict(X), clone(model).fit(X, y).predict(X), strict=True)


@pytest.mark.parametrize("per_task", [1, 2, 5])
def test_a_file_between_tasks_leaves_the_probabilities_calibrated(per_task, tmp_path):
    X, y = load_digits(return_X_y=True)
    # Every row stirs every neuron, so the files hold exact sums.
    H = fastelm.hidden(X / 32, *fastelm.random_layer(64, 100, random_state=0), "tanh")
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [1400])
    model = fastelm.ReadoutClassifier()
    for task in range(10 // per_task):
        rows = train[y[train] // per_task == task]
        fastelm.save(model.partial_fit(H[rows], y[rows]), tmp_path / "a.elm")
        model = fastelm.load(tmp_path / "a.elm")
    whole = clone(model).fit(H[train], y[train])
    ours, best = (log_loss(y[test], each.predict_proba(H[test])) for each in (model, whole))
    assert ours < best + 0.05


def test_an_old_file_takes_the_classes_that_are_named(tmp_path):
    model = fastelm.load(Path(__file__).parents[1] / "data" / "models-v1" / "classifier.elm")
    X = np.zeros((1, model.n_features_in_))
    for _ in range(2):
        new = [model.classes_[-1] * 2]
        with pytest.raises(ValueError, match="pass `classes` with the old and the new"):
            model.partial_fit(X, new)
        with pytest.raises(ValueError, match="differs from the model's"):
            model.partial_fit(X, new, classes=new)
        classes = [*model.classes_, *new]
        assert model.partial_fit(X, new, classes=classes).classes_.tolist() == classes
        fastelm.save(model, tmp_path / "a.elm")
        model = fastelm.load(tmp_path / "a.elm")
