"""What the estimators report of the routes that they take."""

import logging

import pytest

from fastelm import ELMRegressor, ELMRegressorCV
from naive_models import regression_data


@pytest.fixture
def steps(caplog):
    caplog.set_level(logging.DEBUG, "fastelm.trace")
    return lambda: [f"{s.route} {s.verdict}" for record in caplog.records for s in record.steps]


@pytest.mark.parametrize(("n_rows", "route"), [(10, "dual"), (100, "primal")])
def test_a_fit_names_its_route_and_the_penalty_that_it_chose(n_rows, route, steps, caplog):
    X, T = regression_data(n_rows)
    model = ELMRegressor(20, random_state=0).fit(X, T[:, 0])
    assert steps() == ["sample prepared", f"{route} solved"]
    assert caplog.records[0].steps[-1].alpha == model.alpha_


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_singular_fit_says_why_it_takes_a_second_pass(on_dask, steps, monkeypatch, capsys):
    monkeypatch.setenv("FASTELM_TRACE", "1")
    X, T = regression_data(1500)
    X = pytest.importorskip("dask.array").from_array(X, chunks=(500, -1)) if on_dask else X
    ELMRegressor(20, "identity", alpha=0, random_state=0).fit(X, T)
    first_pass = ["sums prepared", "primal refused", "factor refused"]
    assert steps() == [*first_pass, "triangle prepared", "primal refused", "factor solved"]
    assert "the penalty is too small for a Gram matrix" in capsys.readouterr().err


def test_a_stream_reports_each_batch_and_then_its_solve(steps):
    X, T = regression_data(3000)
    model = ELMRegressor(20, alpha=1, scale=None, random_state=0).partial_fit(X[:2990], T[:2990])
    model.partial_fit(X[2990:], T[2990:])
    assert steps() == ["sums prepared"]  # the small batch waits
    model.predict(X)
    assert steps()[1:] == ["running solved"]
    model.partial_fit(X[:300], T[:300]).predict(X)
    assert steps()[2:] == ["sums prepared", "sums prepared", "primal solved"]
    model.set_params(alpha=0).partial_fit(X[:250], T[:250]).partial_fit(X[:9], T[:9])
    assert steps()[5:] == ["sums prepared"]


@pytest.mark.parametrize(("cv", "n_passes"), [(None, 1), (3, 3), (12, 1)])
def test_a_search_reports_each_pass_and_the_last_fit(cv, n_passes, steps, caplog):
    X, T = regression_data(120)
    settings = {"weight_scale": 1, "dropout": 0, "scale": None, "cv": cv, "random_state": 0}
    ELMRegressorCV([5, 10], "mish", **settings).fit(X, T[:, 0])
    titles = [record.message.split()[0] for record in caplog.records]
    assert titles == ["search"] * n_passes + ["fit"]
    assert steps().count("primal solved") == 2 * n_passes + 1
