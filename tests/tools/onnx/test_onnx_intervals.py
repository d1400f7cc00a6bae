"""An exported AutoELM gives the intervals of `predict_interval`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastelm
from serving import TOLERANCE, RunFailed, Served, assert_serves_alike

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"size": RANDOM.random(900), "shop": RANDOM.choice(["calm", "wild"], 900)})
AMOUNTS = (5 * X["size"] + np.where(X["shop"] == "wild", 3, 0.1) * RANDOM.normal(size=900)).clip(0)


def fitted(X, y):
    return fastelm.AutoELMRegressor(effort=0.1, random_state=0, n_threads=1).fit(X, y)


def test_any_coverage_can_be_fed(tmp_path):
    model = fitted(X, AMOUNTS)
    served = Served.of(model, tmp_path)
    assert list(served.inputs) == ["size", "shop"]
    assert_serves_alike(model, served, X)
    assert len(np.unique(np.ptp(served(X)["interval"], axis=1).round(3))) > 10
    for coverage in (1e-15, 0.5, 0.8, 0.99, 1 - 1e-9):
        ends = served(X, coverage=np.array(coverage))["interval"]
        np.testing.assert_allclose(ends, model.predict_interval(X, coverage), TOLERANCE, TOLERANCE)
    for coverage in (0.0, 1.0, 90.0, np.nan, [0.1, 0.2]):
        with pytest.raises(RunFailed, match="coverage must be one number between 0 and 1"):
            served(X, coverage=np.array(coverage))
    nothing = {"size": np.empty((0, 1)), "shop": np.empty((0, 1), object)}
    assert served(nothing)["interval"].shape == (0, 2)


def test_columns_named_coverage_and_interval_keep_their_inputs(tmp_path):
    table = X.set_axis(["coverage", "interval"], axis=1)[:200]
    model = fitted(table, AMOUNTS[:200])
    served = Served.of(model, tmp_path)
    assert list(served.inputs) == ["coverage", "interval"]
    ends = served(table, coverage_input=np.array(0.5))["interval_output"]
    np.testing.assert_allclose(ends, model.predict_interval(table, 0.5), TOLERANCE, TOLERANCE)


@pytest.mark.parametrize("shape", [(1,), (2, 1), (60, 1), (60, 2)])
def test_few_rows_and_each_shape_of_target(shape, tmp_path):
    rows, y = np.random.default_rng(1).random((60, 2)), np.random.default_rng(2).random(shape)
    model = fitted(rows[: len(y)], y)
    assert_serves_alike(model, Served.of(model, tmp_path), rows)


def test_a_model_file_of_version_2(tmp_path):
    folder = Path(__file__).parents[2] / "data" / "models-v2"
    model = fastelm.load(folder / "auto.elm")
    served = Served.of(model, tmp_path, keep_rows=True)
    assert "interval" in [output.name for output in served.session.get_outputs()]
    assert_serves_alike(model, served, pd.read_csv(folder / "new.csv"))
