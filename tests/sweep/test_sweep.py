import json
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

import fastelm
from fastelm import Activation, sweep
from fastelm._model.targets import infer_task
from fastelm._selection.splits import draw_folds
from fastelm._sweep import local
from naive import Refit

X, y = make_classification(90, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)
X = X * [1, 10, 100, 1, 1, 0.1] + 5
X_numbers, y_numbers = make_regression(90, 4, n_targets=2, noise=10, random_state=0)
SIZES = [5, 20, 150]
FOLDS = splitters.StratifiedKFold(3, shuffle=True, random_state=1)
SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "l2": Normalizer}


class RefitModel(BaseEstimator):
    """The papers' ELM on the layer of seed 0, for scikit-learn to cross-validate."""

    def __init__(self, width, weight_scale=1.0, alpha=0.0):
        self.width, self.weight_scale, self.alpha = width, weight_scale, alpha

    def hidden(self, X):
        W, b = fastelm.random_layer(X.shape[1], self.width, 0)
        return np.sin(X @ (self.weight_scale * W) + b)

    def fit(self, X, T):
        self.beta_ = (
            Refit(self.hidden(X), T.reshape(len(T), -1), self.alpha)
            .beta()
            .reshape(-1, *T.shape[1:])
        )
        return self


class RefitRegressor(RegressorMixin, RefitModel):
    def predict(self, X):
        return self.hidden(X) @ self.beta_


class RefitClassifier(ClassifierMixin, RefitModel):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return super().fit(X, y[:, None] == self.classes_)

    def decision_function(self, X):
        return self.hidden(X) @ self.beta_ @ [-1, 1]

    def predict(self, X):
        return self.classes_[(self.hidden(X) @ self.beta_).argmax(axis=1)]


def refit_scores(X, y, model, scaler=None, **keywords):
    models = (make_pipeline(scaler, model(width)) for width in SIZES)
    return [splitters.cross_val_score(model, X, y, **keywords) for model in models]


def sweep_scores(X, y, **keywords):
    return sweep(X, y, "sine", SIZES, random_state=0, **keywords).scores[0, :, 0]


@pytest.mark.parametrize("scale", SCALERS)
def test_shared_and_strict_scaling_match_refits(scale):
    scaler = SCALERS[scale]()
    assert_allclose(
        sweep_scores(X, y, cv=FOLDS, scale=scale),
        refit_scores(scaler.fit_transform(X), y, RefitClassifier, cv=FOLDS),
    )
    assert_allclose(
        sweep_scores(X, y, cv=FOLDS, scale=scale, scale_per_fold=True),
        refit_scores(X, y, RefitClassifier, scaler, cv=FOLDS),
    )


@pytest.mark.parametrize(
    ("cv", "shares_scaling", "disjoint"),
    [
        (splitters.KFold(4), True, True),
        (splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), True, False),
        (splitters.TimeSeriesSplit(3, gap=2), False, True),
        (splitters.ShuffleSplit(3, test_size=0.4, random_state=0), False, False),
        (splitters.PredefinedSplit(np.arange(90) % 3 - 1), False, True),
        ([(np.arange(120) % 50, np.arange(60, 90))], False, True),
    ],
)
def test_any_splitter_matches_refits(cv, shares_scaling, disjoint):
    settings = {"alpha": 0.1, "fit_intercept": False, "random_state": 0}
    result = sweep(X_numbers, y_numbers, "sine", SIZES, cv=cv, **settings)
    scaler = StandardScaler()
    inputs, scaler = (
        (scaler.fit_transform(X_numbers), None) if shares_scaling else (X_numbers, scaler)
    )
    expected = refit_scores(
        inputs, y_numbers, lambda L: RefitRegressor(L, alpha=0.1), scaler, cv=cv
    )
    assert_allclose(result.scores[0, :, 0], expected, rtol=1e-6)
    assert result.disjoint_folds == disjoint


@pytest.mark.parametrize(
    ("labels", "scoring"),
    [
        (y % 2, "roc_auc"),
        (y % 2 + 1, "f1"),
        (y, "f1_macro"),
        (y**2, "neg_mean_absolute_error"),
        (np.array(["no", "yes"])[y % 2], make_scorer(f1_score, pos_label="no")),
        (y, lambda model, X, y: np.mean(model.predict(X) > y)),
    ],
)
def test_metrics_for_classes_match_scikit_learn(labels, scoring):
    settings = {"scale": None, "weight_scale": 0.1, "task": "classification"}
    assert_allclose(
        sweep_scores(X, labels, cv=FOLDS, scoring=scoring, **settings),
        refit_scores(X, labels, lambda L: RefitClassifier(L, 0.1), cv=FOLDS, scoring=scoring),
    )


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_squared_error", "neg_max_error"])
def test_metrics_for_numbers_match_scikit_learn(scoring):
    targets, cv = y_numbers[:, 0].copy(), splitters.KFold(3)
    targets[:30] = 0.5  # constant in the first fold
    assert_allclose(
        sweep_scores(X_numbers, targets, cv=cv, scale=None, fit_intercept=False, scoring=scoring),
        refit_scores(X_numbers, targets, RefitRegressor, cv=cv, scoring=scoring),
        rtol=1e-6,
    )


def test_r2_does_not_depend_on_the_targets_unit():
    expected = sweep_scores(X_numbers, y_numbers, cv=3)
    assert_allclose(sweep_scores(X_numbers, y_numbers * 1e-200, cv=3), expected, rtol=1e-6)


def test_multiclass_auc_ranks_the_outputs():
    assert sweep_scores(X, y, cv=3, scoring="roc_auc_ovr")[1].mean() > 0.6


@pytest.mark.parametrize(
    "names", [["a", "b", "c"], [-1.0, 3.0, 7.0], [1, 2, "x"], [b"a", b"b", b"c"]], ids=str
)
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical, pd.DataFrame])
def test_any_label_type_gives_the_same_scores(names, container):
    labels = container([names[code] for code in y])
    assert_array_equal(sweep_scores(X, labels, cv=3), sweep_scores(X, y, cv=3))


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array, np.asfortranarray])
def test_any_container_of_features_gives_the_same_scores(container):
    assert_array_equal(sweep_scores(container(X), y, cv=3), sweep_scores(X, y, cv=3))


def test_the_task_follows_from_the_targets():
    for labels in (["a", "b"], [True, False], np.arange(40.0) % 20, pd.Categorical(range(50))):
        assert infer_task(labels) == "classification"
    for numbers in (np.arange(42) % 21, np.arange(18), [0.5, 1], np.eye(3)):
        assert infer_task(numbers) == "regression"
    with warnings.catch_warnings(action="error"):
        assert sweep(X, np.arange(90), n_hidden=5).scoring == "r2"


def test_a_seed_fixes_each_score_whatever_else_is_asked():
    data = X_numbers, y_numbers
    alone = sweep(*data, "rrelu", [20], cv=3, n_repeats=2, random_state=5, n_threads=1).scores
    among = sweep(*data, ["tanh", "rrelu"], [40, 20, 5], cv=3, n_repeats=3, random_state=5)
    assert_allclose(among.scores[1, 1, :2], alone[0, 0], rtol=1e-9)
    assert not np.allclose(alone[0, 0, 0], alone[0, 0, 1])


@pytest.mark.parametrize("cv", [3, splitters.KFold(3, shuffle=True)])
def test_the_recorded_seed_repeats_an_unseeded_sweep(cv):
    first = sweep(X_numbers, y_numbers, n_hidden=SIZES, cv=cv, n_repeats=3, n_threads=1)
    seed = json.loads(json.dumps(first.settings))["random_state"]
    again = sweep(
        X_numbers, y_numbers, "mish", SIZES, cv=cv, n_repeats=3, random_state=seed, n_threads=4
    )
    assert_array_equal(again.scores, first.scores)


def test_names_of_one_function_run_once(monkeypatch):
    units, run_unit = [], local.run_unit
    monkeypatch.setattr(local, "run_unit", lambda u, *rest: units.append(u) or run_unit(u, *rest))
    result = sweep(X, y, ["Swish", "silu", "swish", Activation("swish", b=2)], 10, cv=3)
    assert result.activations == ("swish", "silu", "swish(b=2)")
    assert len(units) == 2
    assert_array_equal(result.scores[0], result.scores[1])


def test_counted_folds_are_stratified_and_shuffled():
    strata = np.repeat([0, 1, 2], [53, 31, 4])
    fold_ids = draw_folds(5, strata, None, seed=0).fold_ids
    table = pd.crosstab(fold_ids, strata).to_numpy()
    assert np.ptp(table, axis=0).max() == np.ptp(table.sum(axis=1)) == 1
    assert (fold_ids != draw_folds(5, strata, None, seed=1).fold_ids).any()


def test_counted_folds_keep_groups_whole_and_classes_even():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), rng.integers(1, 20, 60))
    strata = (groups % 4 == 0).astype(int)
    split = draw_folds(4, strata, groups, seed=0)
    assert (pd.Series(split.fold_ids).groupby(groups).nunique() == 1).all()
    assert np.ptp(pd.crosstab(split.fold_ids, strata).to_numpy(), axis=0).max() <= 10


@pytest.mark.parametrize("cv", [5, splitters.GroupKFold(5), splitters.GroupShuffleSplit(5)])
def test_groups_stop_copies_from_flattering_the_score(cv):
    groups = np.arange(270) % 90
    noise = np.random.default_rng(0).integers(0, 2, 90)[groups]
    with pytest.warns(UserWarning, match="180 of 270 rows are repeated"):
        assert sweep(X[groups], noise, "sine", 200, cv=FOLDS, random_state=0).best.score > 0.9
    with warnings.catch_warnings(action="error"):
        result = sweep(
            X[groups], noise, "sine", 200, cv=cv, groups=groups.astype(str), random_state=0
        )
    assert result.best.score < 0.7


def test_testing_the_training_rows_is_not_taken_for_copies():
    rows = np.arange(90)
    with warnings.catch_warnings(action="error"):
        assert sweep(X, y, "sine", 200, cv=[(rows, rows)], random_state=0).best.score == 1


def test_all_may_stand_beside_other_activations():
    found = sweep(X, y, [np.cbrt, "ALL", "relu", "gaussian"], 2, cv=2).activations
    assert found == ("cbrt", *fastelm.activations(), "gaussian")


def test_a_small_class_gets_a_warning_with_its_count():
    labels = np.where(np.arange(90) < 3, "rare", y.astype(str))
    with pytest.warns(UserWarning, match="'rare' has only 3 rows, fewer than the 10 folds") as seen:
        sweep(X, labels, n_hidden=5)
    assert [warning.filename for warning in seen] == [__file__]


def test_an_overflow_is_reported_and_never_wins():
    with pytest.warns(UserWarning, match="max_elu failed"):
        result = sweep(X * 100, y, ["max_elu", "tanh"], SIZES, cv=3, scale=None)
    assert "overflow" in result.failures["max_elu"]
    assert np.isnan(result.scores[0]).all()
    assert result.best.activation == "tanh"
    with pytest.raises(ValueError, match=r"Every activation failed.*overflow"):
        sweep(X * 100, y, "max_elu", SIZES, cv=3, scale=None)


def test_a_tie_goes_to_the_narrowest_despite_rounding():
    scores = np.array([[0.3, 0.2, 0.1], [0.1, 0.2, 0.3]])
    assert scores[0].mean() < scores[1].mean()
    result = replace(sweep(X, y, "tanh", [5, 9], cv=3), scores=scores[None, :, None])
    assert result.best.n_hidden == 5


@pytest.mark.parametrize("scale_per_fold", [False, True])
def test_numpy_never_holds_a_hidden_matrix(scale_per_fold):
    rows = np.random.default_rng(0).normal(size=(5000, 2))
    tracemalloc.start()
    try:
        sweep(rows, rows[:, 0] > 0, "sine", 200, cv=2, scale_per_fold=scale_per_fold)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0 < peak / (8 * 5000 * 200) < 0.3


def test_frames_and_best_agree_with_the_scores():
    result = sweep(X, y, ["tanh", "relu"], [20, 5], cv=3, n_repeats=2, random_state=0)
    frame, summary = result.to_frame(), result.summary()
    assert list(frame) == ["activation", "n_hidden", "repeat", "fold", "score"]
    assert frame.iloc[16].tolist() == ["relu", 5, 1, 1, result.scores[1, 0, 1, 1]]
    by_setting = frame.groupby(["activation", "n_hidden"], sort=False).score.agg(["mean", "std"])
    pd.testing.assert_frame_equal(summary, by_setting.reset_index())
    assert list(result.best) == [*summary.loc[summary["mean"].idxmax()].tolist()[:3], 0, 1, 0]
    assert (result.n_train, result.n_test) == (60, 30)
    assert result.best.activation in repr(result)


@pytest.mark.parametrize("data", [(X, y), (X_numbers, y_numbers)])
@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "rrelu"},
        {
            "activation": Activation("elu", a=0.3),
            "alpha": 2.0,
            "scale": "minmax",
            "weight_scale": "auto",
        },
    ],
)
def test_the_best_estimator_repeats_the_best_score(data, settings):
    cv = splitters.KFold(3)
    result = sweep(*data, n_hidden=SIZES, cv=cv, scale_per_fold=True, **settings)
    scores = splitters.cross_val_score(result.best_estimator(), *data, cv=cv)
    assert scores.mean() == pytest.approx(result.best.score, rel=1e-5)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"y": y[:-1]}, "X has 90 rows but y has 89"),
        ({"y": ["a", np.nan] * 45}, "45 missing.*row 1"),
        ({"y": np.zeros(90)}, "only one class"),
        ({"y": ["a", "b"] * 45, "task": "regression"}, "y must hold numbers"),
        ({"y": y_numbers, "task": "classification"}, "one label for each row"),
        ({"y": y_numbers, "cv": 90}, "undefined on a fold of one row"),
        ({"X": X * np.nan}, "X contains NaN"),
        ({"task": "cluster"}, "task must be"),
        ({"activation": []}, "activation is empty"),
        ({"activation": "mihs"}, "mish"),
        ({"alpha": "auto"}, "alpha must be a number"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 0.2}, "cv must be a number of folds"),
        ({"cv": 91}, "91 folds of 90 rows"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [90])]}, "indices into the 90 rows"),
        ({"groups": y}, "10 folds of 3 groups"),
        ({"groups": np.arange(90) % 7, "cv": FOLDS}, "cv ignores groups"),
        ({"scoring": "acuracy"}, "Nearest names: accuracy"),
        ({"scoring": "neg_log_loss"}, "calibrated probabilities"),
        ({"scoring": "f1"}, "does not suit this classification"),
        ({"scoring": "accuracy", "task": "regression"}, "does not suit this regression"),
        ({"scoring": "roc_auc", "y": np.arange(90) < 3}, "undefined on some folds"),
    ],
)
@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        sweep(**{"X": X, "y": y, "n_hidden": 5, **mistake})


@pytest.mark.parametrize(
    "excess",
    [
        {"n_hidden": 10**9},
        {"n_hidden": range(1, 10**9)},
        {"n_repeats": 10**12},
        {"cv": splitters.LeavePOut(9)},
    ],
)
def test_work_beyond_memory_is_refused(excess):
    with pytest.raises(MemoryError, match="lower"):
        sweep(X, y, **excess)
