"""Under its defaults, a sweep's scores are those that new data will get."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)

import fastelm
from fastelm import sweep
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design

pytestmark = pytest.mark.filterwarnings("ignore:.*(wildly far|far outside)")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def parts_a_group(result, groups):
    return any(np.isin(groups[test], groups[train]).any() for train, test in result.folds())


def folds_apart(X, y, **settings):
    design = Design.checked("mish", 10, random_state=0, **settings)
    return np.flatnonzero(Dataset.checked(X, y, None, "auto", design).apart[0][0]).tolist()


@pytest.mark.parametrize("kind", ["equal", "near", "sparse", "one column", "beside groups"])
def test_copies_stay_in_one_fold(rng, kind):
    copies = np.tile(np.arange(150), 2)
    X, y = rng.normal(size=(150, 8))[copies], rng.integers(2, size=150)[copies]
    if kind == "near":
        X += 1e-3 * rng.normal(size=X.shape)
    if kind == "one column":
        X[:, 3] = rng.normal(size=300)
    groups = np.arange(300) // 2 if kind == "beside groups" else None
    X = sparse.csr_array(X) if kind == "sparse" else X
    result = sweep(X, y, "mish", [100, 400], groups=groups, n_repeats=2, random_state=0)
    assert not parts_a_group(result, copies)
    assert result.best.score < 0.65
    assert result.n_copies == (150 if groups is None else 0)


def test_a_search_keeps_copies_in_one_fold_too(rng):
    X, y = np.tile(rng.normal(size=(100, 8)), (3, 1)), np.tile(rng.integers(2, size=100), 3)
    for cv in None, 4, 15:
        search = fastelm.ELMClassifierCV(
            300, "mish", alpha=1e-3, cv=cv, scoring="accuracy", random_state=0
        )
        assert search.fit(X, y).best_score_ < 0.7


def test_rows_that_repeat_by_chance_are_learnt_from(rng):
    X = rng.integers(2, size=(400, 4)).astype(float)
    y = X.sum(axis=1) % 2
    assert sweep(X, y, "mish", 50, random_state=0).best.score == 1
    for width in 10, 200:  # the primal route and the dual
        model = fastelm.ELMClassifierCV(width * 2, "mish", scoring="accuracy", random_state=0)
        assert model.fit(X, y).best_score_ == model.score(X, y) == 1
        assert model.predict_proba(X).max(axis=1).min() > 0.98


@pytest.mark.parametrize("n_hidden", [5, 60])
def test_leave_one_out_holds_out_one_of_the_rows_that_repeat_by_chance(rng, n_hidden):
    X = rng.integers(3, size=(80, 2)).astype(float)
    y = rng.integers(2, size=80) + X[:, 0] * X[:, 1]
    settings = {"alpha": 0.1, "scale": None, "weight_scale": 1.0, "random_state": 0}
    mse = "neg_mean_squared_error"
    search = fastelm.ELMRegressorCV(n_hidden, "mish", dropout=0, scoring=mse, **settings).fit(X, y)
    refits = cross_val_score(
        fastelm.ELMRegressor(n_hidden, **settings), X, y, cv=LeaveOneOut(), scoring=mse
    )
    assert search.best_score_ == pytest.approx(refits.mean(), rel=1e-7)


def test_copies_may_leave_fewer_folds_than_were_asked_for(rng):
    X = np.tile(rng.normal(size=(15, 4)), (2, 1))
    with pytest.warns(UserWarning, match="only 15 folds in place of 30"):
        result = sweep(X, X[:, 0], "mish", 3, cv=30, scoring="neg_mean_squared_error")
    assert result.scores.shape[-1] == 15


def test_a_regression_has_an_intercept_and_classes_have_none(rng):
    X = rng.normal(size=(400, 6))
    y = 450 + X[:, 0] + 0.1 * rng.normal(size=400)
    results = fastelm.study({"a": (X, y), "b": (X, y > 450)}, "tanh", [20, 50], random_state=0)
    assert results["a"].best.score > 0.9
    assert [each.best_estimator().fit_intercept for each in results.values()] == [True, False]


def test_the_expected_score_of_noise_is_near_chance():
    def scores(seed):
        X = np.random.default_rng(seed).normal(size=(100, 8))
        names = ["mish", "sine", "relu", "tanh", "gaussian", "cosine"]
        result = sweep(X, np.arange(100) % 2, names, range(5, 151, 5), random_state=seed)
        return result.best.score, result.expected_score

    best, expected = np.mean([scores(seed) for seed in range(12)], axis=0)
    assert expected < 0.55 < 0.59 < best


def test_the_expected_score_chooses_on_the_other_folds(rng):
    X = rng.normal(size=(90, 3))
    y, grid = X[:, 0] + rng.normal(size=90), {"alpha": [0.1, 10], "random_state": 0}
    result = sweep(
        X, y, ["mish", "sine"], [3, 9, 27], cv=RepeatedKFold(n_splits=3, n_repeats=2), **grid
    )
    chosen = [
        fits[np.delete(fits, fold, axis=1).mean(axis=1).argmax(), fold]
        for fits in result.scores.reshape(-1, 2, 3).swapaxes(0, 1)
        for fold in range(3)
    ]
    assert result.expected_score == pytest.approx(np.mean(chosen))
    assert np.isnan(sweep(X, y, "mish", [3, 9], cv=ShuffleSplit(4), **grid).expected_score)
    alone = sweep(X, y, "mish", 9, cv=ShuffleSplit(4))
    assert alone.expected_score == alone.best.score


@pytest.mark.parametrize("value", [-9999, 150, 1e200])
@pytest.mark.parametrize("where", ["feature", "target"])
def test_one_wild_cell_spoils_no_sweep(rng, where, value):
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=300)
    clean = sweep(X, y, "mish", 30, random_state=0).best.score
    (X[:, 0] if where == "feature" else y)[5] = value
    with pytest.warns(UserWarning, match="row 5 .*wildly"):
        assert sweep(X, y, "mish", 30, random_state=0).best.score > clean - 0.04


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("scale", [None, "l2", "standard", "minmax", "robust"])
@pytest.mark.parametrize("flaw", ["varies there alone", "far cell", "wild cell", "stretched"])
def test_a_fold_for_which_sharing_could_matter_scores_as_the_estimator(rng, flaw, scale, form):
    X = np.c_[rng.normal(size=(200, 3)), rng.lognormal(size=200)]
    y = np.sin(X[:, 0]) + 0.1 * X[:, 3]
    if flaw == "varies there alone":
        X[:, 1] = np.arange(200) < 5
    elif flaw == "stretched":
        X[:40, 1] *= 30
    else:
        X[3, 3] = 8 * X[:, 3].max() if flaw == "far cell" else -1e6
    result = sweep(form(X), y, "mish", 40, cv=KFold(5), scale=scale, alpha=0.01, random_state=0)
    refits = cross_val_score(result.best_estimator(), form(X), y, cv=KFold(5))
    assert result.scores.ravel()[0] == pytest.approx(refits[0], rel=1e-6)
    if scale in (None, "l2") and flaw != "wild cell":  # nothing else is learnt from the rows
        assert_allclose(result.scores.ravel(), refits, rtol=1e-6)


def test_a_frame_is_encoded_from_the_training_rows_of_a_fold_with_its_own_matrix(rng):
    frame = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=200), "x": rng.normal(size=200)}
    )
    frame["shop"] = np.where(np.arange(200) > 150, "new", rng.choice(["a", "b"], 200))
    frame.loc[::9, "x"] = np.nan
    y = np.arange(200) / 50 + rng.normal(size=200)
    cv = TimeSeriesSplit(3)
    result = sweep(frame, y, "mish", 20, cv=cv, alpha=1, random_state=0)
    with pytest.warns(UserWarning, match="unseen"):
        refits = cross_val_score(result.best_estimator(), frame, y, cv=cv)
    assert_allclose(result.scores.ravel(), refits, rtol=1e-6)


def test_only_the_folds_that_need_it_get_a_matrix(rng):
    X = rng.normal(size=(200, 20))
    y = X[:, 0]
    assert folds_apart(X, y) == folds_apart(X, y, cv=LeaveOneOut(), scoring="neg_max_error") == []
    X[80:120, 1] += 4
    assert folds_apart(X, y, cv=KFold(5)) == [2]
    assert folds_apart(X, y, cv=KFold(5), scale=None) == []
    X[77, 2] = 25
    assert folds_apart(X, y, cv=LeaveOneOut(), scoring="neg_max_error") == [77]
    assert folds_apart(X, y, cv=KFold(5), as_in_papers=True) == []


def test_the_papers_keep_their_plain_folds_and_their_cells(rng):
    X, y = np.tile(rng.normal(size=(50, 4)), (2, 1)), np.arange(100) % 2
    X[3, 0] = 1e6
    design = Design.checked("mish", 10, random_state=0, as_in_papers=True)
    data = Dataset.checked(X, y, None, "auto", design)
    distinct = Dataset.checked(rng.normal(size=X.shape), y, None, "auto", design)
    assert data.X is X
    assert_array_equal(data.repeats[0][0].fold_ids, distinct.repeats[0][0].fold_ids)


def test_words_are_not_magnified_by_their_rarity(rng):
    """Each class has its own few words, among thousands of rare ones that say nothing."""
    from sklearn.feature_extraction.text import TfidfTransformer

    y = rng.integers(2, size=900)
    words = np.c_[
        rng.integers(20, size=(900, 5)) + 20 * y[:, None], 40 + rng.zipf(1.1, (900, 25)) % 8000
    ]
    counts = sparse.csr_array((np.ones(words.size), (np.arange(900).repeat(30), words.ravel())))
    X = TfidfTransformer().fit_transform(counts)
    model = fastelm.ELMClassifier(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.8
