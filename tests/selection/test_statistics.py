import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastelm
from fastelm._selection import statistics


def test_a_fold_is_scored_at_the_width_chosen_by_the_other_folds_of_its_repeat():
    scores = np.random.default_rng(0).random((2, 5, 3, 4))
    chosen = statistics.cross_selected(scores)
    for activation, repeat, fold in np.ndindex(2, 3, 4):
        table = scores[activation, :, repeat]
        others = [k for k in range(4) if k != fold]
        assert chosen[activation, repeat, fold] == table[table[:, others].sum(1).argmax(), fold]


def test_choosing_on_other_folds_removes_most_of_the_optimism_on_noise():
    rng = np.random.default_rng(0)
    maxima, estimates = [], []
    for seed in range(60):
        X, y = rng.normal(size=(80, 10)), np.arange(80) % 2
        result = fastelm.sweep(X, y, "tanh", range(3, 61, 3), cv=5, random_state=seed, n_threads=1)
        maxima.append(result.best.score)
        estimates.append(statistics.cross_selected(result.scores).mean())
    assert np.mean(maxima) > 0.56
    assert abs(np.mean(estimates) - 0.5) < 0.5 * (np.mean(maxima) - 0.5)


def test_corrected_test_is_the_paired_t_test_with_an_inflated_variance():
    differences = np.random.default_rng(1).normal(0.01, 0.02, 50)
    plain = stats.ttest_1samp(differences, 0)
    assert statistics.corrected_p_value(differences, 0) == pytest.approx(plain.pvalue)
    expected = 2 * stats.t.sf(plain.statistic / np.sqrt(1 + 50 / 9), 49)
    assert statistics.corrected_p_value(differences, 1 / 9) == pytest.approx(expected)
    low, high = plain.confidence_interval()
    assert statistics.half_width(differences) == pytest.approx((high - low) / 2)


def test_folds_that_differ_alike_count_as_if_one_were_a_step_away():
    alike, apart = np.full(3, 0.1), np.array([0.05, 0.125, 0.125])
    expected = pytest.approx(statistics.corrected_p_value(apart, 0.5))
    assert statistics.corrected_p_value(alike, 0.5, step=0.075) == expected
    assert statistics.corrected_p_value(apart, 0.5, step=0.01) == expected


def test_holm():
    adjusted = statistics.holm(np.array([0.04, 0.01, 0.03, 0.9]))
    assert adjusted == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_leaderboard_marks_twins_and_near_rivals_and_leaves_failures_out():
    noise = np.random.default_rng(2).normal(0, 0.02, (5, 2, 3, 10))
    scores = noise + np.array([0.6, 0.9, 0.9, 0.895, np.nan])[:, None, None, None]
    scores[:, 1] -= 0.1
    scores[2] = scores[1]
    names = ("poor", "top", "twin", "near", "failed")
    board = statistics.leaderboard(scores, names, pd.DataFrame({"n_hidden": [10, 20]}), 1 / 9)
    assert list(board.index) == ["top", "twin", "near", "poor"]
    assert list(board["tied"]) == [False, True, True, False]
    assert list(board["worse"]) == [False, False, False, True]
    assert set(board["n_hidden"]) == {10}


def test_exact_ties_share_the_better_rank():
    scores = [0.9, 0.8, 0.7, 0.6, 0.1 + 0.2, 0.3, 0.2, 0.2, 0.1, 0.05, 0.01, np.nan]
    counts = statistics.extreme_counts(pd.DataFrame({"data": scores}))
    assert list(counts["best_five"]) == [1] * 6 + [0] * 6
    assert list(counts["worst_five"]) == [0] * 8 + [1] * 4


def test_friedman_with_ties_and_nemenyi():
    table = pd.DataFrame(np.random.default_rng(3).integers(0, 4, (4, 14)) + np.c_[[0, 0, 3, 4]])
    test, expected = statistics.rank_test(table), stats.friedmanchisquare(*table.to_numpy())
    assert (test.statistic, test.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert test.critical_difference == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), rel=1e-3)
    assert list(test.tied) == [False, False, True, True]


def test_nothing_is_told_apart_when_all_scores_are_equal():
    test = statistics.rank_test(pd.DataFrame(np.ones((3, 4))))
    assert test.p_value == 1
    assert test.tied.all()
