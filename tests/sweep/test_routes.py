"""Every route of `cv_path` is really taken, and keeps the contract. The trace tells which ran."""

import logging

import numpy as np
import pytest

from fastelm import cv_path
from naive import contract_ratios, hidden_problem


@pytest.fixture
def trace(caplog):
    """Runs a path, checks it against refits, and returns its steps."""

    def run(H, T, sizes, alpha=0.0):
        fold_ids = np.arange(len(H)) % 5
        with caplog.at_level(logging.DEBUG, "fastelm.trace"):
            outputs = cv_path(H, T, sizes, fold_ids, alpha)
        ends = [0, -1]
        assert (
            contract_ratios(
                outputs[ends], H, T, np.take(sizes, ends), fold_ids, alpha, [0, 1]
            ).max()
            <= 1
        )
        return caplog.records[-1].steps

    return run


def outline(steps):
    return [(step.route, step.verdict, step.widths) for step in steps]


@pytest.mark.parametrize(
    ("route", "activation", "n_rows", "n_features", "spread", "sizes", "alpha"),
    [
        ("refit", "tanh", 100, 6, 1, [5, 99], 0),
        ("first_order", "tanh", 150, 6, 1, [5, 200], 1e13),
        ("woodbury", "tanh", 150, 20, 1, [160, 300], 0),
        ("woodbury", "sigmoid", 150, 3, 1, [160, 300], 0.1),
        ("whitened_woodbury", "sigmoid", 150, 3, 1, [200, 300], 0),
        ("ridge_woodbury", "sigmoid", 260, 5, 0.025, [280, 400, 800], 0),
        ("cholesky_leave_out", "tanh", 150, 20, 1, [10, 100], 0),
        ("cholesky_leave_out", "tanh", 150, 20, 1, [10, 150], 0.1),
        ("householder_leave_out", "tanh", 150, 20, 1, [10, 135], 0),
    ],
)
def test_one_route_solves_every_width(
    trace, route, activation, n_rows, n_features, spread, sizes, alpha
):
    steps = trace(*hidden_problem(activation, n_rows, n_features, max(sizes), spread), sizes, alpha)
    assert {(step.route, step.verdict) for step in steps} == {(route, "solved")}
    assert sorted(width for step in steps for width in step.widths) == sizes


def test_a_ridge_stands_in_for_a_crowded_cutoff_under_the_rows(trace):
    sizes = list(range(220, 261, 4))
    steps = trace(*hidden_problem("sigmoid", 800, 3, 260, 0.1), sizes)
    assert outline(steps)[-1] == ("ridge_leave_out", "solved", sizes)


def test_refusals_have_reasons_and_pass_the_widths_on(trace):
    steps = trace(*hidden_problem("identity"), [50, 260])
    assert outline(steps) == [
        ("woodbury", "refused", [260]),
        ("householder_leave_out", "solved", [50, 260]),
    ]
    assert [step.reason for step in steps] == [
        "the distinct rows are dependent",
        "some neurons add no direction",
    ]
    refusal = trace(*hidden_problem("identity"), [50])[0]
    assert (refusal.route, refusal.reason) == ("cholesky_leave_out", "H is too ill-conditioned")


def test_leave_out_says_how_it_met_each_width(trace):
    steps = trace(*hidden_problem("tanh", n_features=20), [10, 135])
    assert {step.reason: step.widths for step in steps} == {
        "full rank": [10],
        "a fold's training rows may lack a direction": [135],
    }
    steps = trace(*hidden_problem("sigmoid", n_features=2, spread=0.3), [110])
    assert steps[-1].reason == "directions under the cutoff are dropped"


def test_repeated_rows_keep_woodbury(trace):
    H, T = hidden_problem("tanh", n_features=20)
    H[100:] = H[:50]
    assert outline(trace(H, T, [120, 260])) == [("woodbury", "solved", [120, 260])]


def test_tall_folds_are_shortened(trace):
    assert outline(trace(*hidden_problem("tanh", 1000, width=30), [5, 30])) == [
        ("short_folds", "prepared", [5, 30]),
        ("cholesky_leave_out", "solved", [5, 30]),
    ]


def test_zeros_need_no_route(trace):
    H, T = hidden_problem("tanh")
    H[:, :10] = 0
    assert outline(trace(H, T, [10, 260]))[0] == ("zero", "solved", [10])


def test_an_outliers_fold_is_solved_apart_unless_all_rows_are_interpolated(trace):
    H, T = hidden_problem("tanh", n_features=20)
    H[0] *= 1e4
    apart = [step for step in trace(H, T, [50, 260]) if step.fold >= 0]
    assert [(step.fold, step.widths) for step in apart] == [(0, [50])]


def test_a_jump_in_scale_starts_from_compressed_neurons(trace):
    H, T = hidden_problem("tanh", n_features=20, width=600)
    H[:, 400:] *= 100
    assert ("compress", "prepared", [500, 600]) in outline(trace(H, T, [300, 500, 600]))


def test_the_environment_variable_prints_the_trace(monkeypatch, capsys):
    call = *hidden_problem("tanh", n_features=20), [200, 260], np.arange(150) % 5
    monkeypatch.setenv("FASTELM_TRACE", "0")
    cv_path(*call)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("FASTELM_TRACE", "1")
    cv_path(*call)
    assert "woodbury solved 2 widths from 200 to 260 in 0." in capsys.readouterr().err
