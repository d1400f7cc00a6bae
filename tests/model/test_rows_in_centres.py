"""Neurons that are centred on or near training rows do not give those rows away in a file."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist

import fastelm
import onnx
from fastelm._model.warped import RadialNeurons

OLD_FILES = Path(__file__).parents[1] / "data" / "models-v2"


def kernel_elm(n_centers):
    X = np.random.default_rng(0).normal(size=(50, 3))
    return fastelm.KernelELMRegressor(n_centers=n_centers, random_state=0).fit(X, X[:, 0])


MADE_OF_ROWS = {
    "kernel": lambda: kernel_elm(None),
    "some centres": lambda: kernel_elm(10),
    "old kernel": lambda: fastelm.load(OLD_FILES / "kernel.elm"),
    "old auto": lambda: fastelm.load(OLD_FILES / "auto.elm"),
}


@pytest.mark.parametrize("write", [fastelm.save, fastelm.to_onnx])
@pytest.mark.parametrize("kind", MADE_OF_ROWS)
def test_a_model_that_holds_rows_is_written_only_with_leave(kind, write, tmp_path):
    model = MADE_OF_ROWS[kind]()
    with pytest.raises(ValueError, match=r"training rows.*keep_rows=True"):
        write(model, tmp_path / "refused")
    assert not list(tmp_path.iterdir())

    fastelm.save(model, tmp_path / "kept", keep_rows=True)
    again = fastelm.load(tmp_path / "kept")
    with pytest.raises(ValueError, match="keep_rows=True"):
        write(again, tmp_path / "refused")
    write(again, tmp_path / "allowed", keep_rows=True)


def read_back(X, write, folder):
    """The rows that the radial centres in a file stand for, with projection and warp undone."""
    y = np.exp(-np.mean((X - X.mean(axis=0)) ** 2 / X.var(axis=0), axis=1))  # suits radial neurons
    model = fastelm.AutoELMRegressor(effort=0.4, random_state=0, n_threads=1).fit(X, y)
    write(model, folder / "model")
    if write is fastelm.save:
        stored = list(load_file(folder / "model").values())
    else:
        stored = list(constants_of(onnx.load(folder / "model").graph))
    found = [np.empty((0, X.shape[1]))]
    for warp in model.__fastelm_model__().features.groups:
        if isinstance(radial := getattr(warp, "inner", None), RadialNeurons):
            centres = centres_among(stored, radial.centres)
            if radial.projection is not None:
                centres = np.linalg.solve(radial.projection.T, centres)
            cells = np.array(list(map(np.interp, centres, warp.levels, warp.knots)))
            found.append(cells[np.argsort(warp.columns)].T)
    return np.vstack(found)


def constants_of(graph):
    yield from map(onnx.numpy_helper.to_array, graph.initializer)
    for attribute in (each for node in graph.node for each in node.attribute):
        yield from constants_of(attribute.g)


def centres_among(stored, centres):
    """The file's copy of the centres.

    ONNX has them transposed, with further rows and columns, and perhaps about their median.
    """
    origin, (r, count) = np.median(centres, axis=1, keepdims=True), centres.shape
    for array in (each for each in stored if each.ndim == 2):
        for form in (array[:r, :count], array.T[:r, :count]):
            if form.shape == centres.shape and np.allclose(form, centres):
                return form
            if form.shape == centres.shape and np.allclose(form + origin, centres):
                return form + origin
    raise AssertionError("the file lacks the centres")


def nearest(rows, others):
    return cdist(rows, others).min(axis=1)


@pytest.mark.parametrize("write", [fastelm.save, fastelm.to_onnx])
def test_no_row_is_read_back_from_autoelms_centres(write, tmp_path):
    X, unseen = np.random.default_rng(0).normal(size=(2, 150, 8))
    X[0] = 5 * np.sign(X[0])
    centres = read_back(X, write, tmp_path)
    assert len(centres) > len(X)
    assert nearest(X, centres).min() > 0.3
    assert np.median(nearest(X, centres)) > 0.6 * np.median(nearest(unseen, centres))
    assert nearest(X[:1], centres) > 0.8 * nearest(X[:1], X[1:]), "the outlier shows"


@pytest.mark.parametrize("kind", ["tight clusters", "records that differ in one column"])
def test_a_rows_own_near_copies_do_not_hide_it(kind, tmp_path):
    random = np.random.default_rng(0)
    X = np.repeat(random.normal(size=(40, 8)), 5, axis=0)
    if kind == "tight clusters":
        X += 0.03 * random.normal(size=X.shape)
    else:
        X[:, 0] = random.normal(size=len(X))
    assert nearest(X[:, 1:], read_back(X, fastelm.save, tmp_path)[:, 1:]).min() > 0.25


def test_many_centres_do_not_meet_in_the_rows(tmp_path):
    """Exact mixtures of 20 rows would lie in the 19 dimensions that those span."""
    # The columns share a factor. Otherwise nothing is learnt from so few rows, and no centre kept.
    X = np.random.default_rng(0).uniform(size=(20, 24)) + np.linspace(0, 2, 20)[:, None]
    centres = read_back(X, fastelm.save, tmp_path)
    assert len(centres) > len(X)
    span = np.linalg.qr((X[1:] - X[0]).T)[0]
    outside = (centres - X[0]) - (centres - X[0]) @ span @ span.T
    assert np.median(np.linalg.norm(outside, axis=1)) > 0.1
    assert nearest(X, centres).min() > 0.3 * np.median(np.sort(cdist(X, X))[:, 1])


@pytest.mark.parametrize(("n_values", "n_columns"), [(2, 16), (4, 8)])
def test_rounded_centres_are_no_more_often_rows_than_unseen_ones(n_values, n_columns, tmp_path):
    X, unseen = np.random.default_rng(0).integers(n_values, size=(2, 200, n_columns)) * 1.0
    rounded = read_back(X, fastelm.save, tmp_path).round()
    n_own, n_unseen = (np.count_nonzero(nearest(rows, rounded) == 0) for rows in (X, unseen))
    assert n_own <= n_unseen + 3


@pytest.mark.filterwarnings("ignore:the model is a constant")
@pytest.mark.parametrize("n_rows", [3, 6, 11])
def test_a_tiny_table_has_no_centres(n_rows, tmp_path):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    assert not len(read_back(X, fastelm.save, tmp_path))


def test_the_knots_of_columns_that_rise_together_are_not_rows():
    X = np.random.default_rng(0).exponential(size=(60, 3)).cumsum(axis=0)
    model = fastelm.AutoELMRegressor(effort=0.1, random_state=0).fit(X, np.sqrt(X[:, 0]))
    inner = np.sort(X, axis=0)[1:-1]  # each column's range is stored
    for warp in model.__fastelm_model__().features.groups:
        assert not np.isin(warp.knots, inner).any()
