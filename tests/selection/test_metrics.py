"""The formulas against scikit-learn, and the one scorer in the sweep and in the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_predict

from fastelm import ELMClassifierCV, ELMRegressorCV, sweep
from fastelm._model.targets import Targets
from fastelm._selection import metrics
from fastelm._selection.metrics import ABOUT_POSITIVE, Metric
from fastelm._selection.ranking import first_best, ranked, settle
from fastelm._selection.replay import replaying
from naive_models import class_data, regression_data

RATES = ["precision", "recall", "f1", "jaccard"]
AVERAGED = [f"{rate}_{way}" for rate in RATES for way in ("micro", "macro", "weighted")]
ERRORS = ["neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
CASES = [
    *((name, [0, 1]) for name in [*RATES, "roc_auc"]),
    *((name, [1, 2]) for name in ["f1", "roc_auc"]),
    *(
        (name, range(9))
        for name in [*AVERAGED, "accuracy", "balanced_accuracy", "matthews_corrcoef"]
    ),
    *((name, None) for name in [*ERRORS, "r2"]),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "classes"), CASES)
@pytest.mark.filterwarnings("ignore")  # some classes are missing from the small fold
def test_a_formula_gives_scikit_learns_value(name, classes, weighted):
    rng = np.random.default_rng(0)
    targets = Targets(rng.normal(size=(60, 2)))
    if classes is not None:
        targets = Targets(rng.integers(len(classes), size=60), np.array(classes))
    weights = rng.uniform(0.1, 3, 50) if weighted else None
    tested = metrics.Tested(rng.permutation(60)[:50], np.array([42, 8]), weights)
    outputs = rng.normal(size=(2, 50, targets.n_outputs)).round()  # with many ties
    metric = Metric.of(name, targets)
    assert metric.formula is not None
    scores = metric.scores(outputs, tested)
    for fold, part in enumerate(tested.folds()):
        rows, w = tested.rows[part], weights[part] if weighted else None
        for model, each in enumerate(outputs):
            estimator = replaying(rows, each[part], targets.classes, None, name)
            expected = get_scorer(name)(estimator, rows, targets.as_given()[rows], sample_weight=w)
            assert scores[model, fold] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("scoring", ["f1", "average_precision"])
@pytest.mark.parametrize("cv", [None, 3])
def test_a_search_takes_the_rarer_text_label_as_positive(scoring, cv):
    X, y = class_data(90, n_classes=2)
    assert y.mean() > 0.5
    search = ELMClassifierCV([5, 20], "mish", scoring=scoring, cv=cv, random_state=0)
    by_number = search.fit(X, 1 - y).cv_results_["mean_test_score"]
    by_text = search.fit(X, np.array(["no", "yes"])[y]).cv_results_["mean_test_score"]
    assert_allclose(by_text, by_number, rtol=1e-12)


def worst_error(model, X, y):
    return -np.abs(model.predict(X) - y).max()


def test_a_scorer_that_takes_no_weights_warns_and_scores_every_row():
    X, T = regression_data(60)
    weights = np.linspace(0.5, 1.7, 60)
    scores = []
    for scoring in ("neg_max_error", worst_error):
        search = ELMRegressorCV(9, "mish", weight_scale=1, dropout=0, cv=3, random_state=0)
        with pytest.warns(UserWarning, match="takes no sample_weight"):
            scores.append(search.set_params(scoring=scoring).fit(X, T[:, 0], weights).best_score_)
    assert_allclose(*scores)


def test_a_scorers_own_error_is_no_failed_activation():
    def fussy(model, X, y):
        if (model.predict(X) != y).any():
            raise ValueError("a fault in the scorer")
        return 1.0

    with pytest.raises(ValueError, match=r"^a fault in the scorer$"):
        sweep(*class_data(60), "mish", 2, cv=3, scoring=fussy)


def test_tied_classes_go_to_the_first_in_a_sweep_and_in_its_estimator():
    # Thirty distinct rows, each with both labels once in every fold, so every output is a half.
    X = np.tile(np.random.default_rng(0).normal(size=(30, 6)), (6, 1))
    y, cv = np.arange(180) // 30 % 2, KFold(3)
    with pytest.warns(UserWarning, match="repeated"):
        result = sweep(X, y, "tanh", 100, cv=cv, scoring="recall", random_state=0)
    assert_array_equal(result.scores, 0)
    for method, expected in (("predict", 0), ("decision_function", 0), ("predict_proba", 0.5)):
        answers = cross_val_predict(result.best_estimator(), X, y, cv=cv, method=method)
        assert_allclose(answers, expected, atol=1e-12)


def test_scores_that_differ_by_rounding_are_tied():
    scores = [0.3, np.nan, 0.1 + 0.2, -np.inf, 0.2999]
    assert_array_equal(settle(scores), [0.1 + 0.2, np.nan, 0.1 + 0.2, -np.inf, 0.2999])
    assert ranked(scores).tolist() == [0, 2, 4, 3, 1]
    assert ranked(scores, [0, 9, 1, 9, 9]).tolist() == [2, 0, 4, 3, 1]
    assert first_best([scores, scores[::-1]]).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("classes", "sizes", "place"),
    [
        (["bad", "good"], [2, 8], 0),
        (["no", "yes"], [8, 2], 1),
        (["bad", "good"], [5, 5], 1),
        ([2, 4], [2, 8], 0),
        ([0, 1], [2, 8], 1),
        ([-1.0, 1.0], [2, 8], 1),
        ([1, 2], [8, 2], 0),
        ([False, True], [2, 8], 1),
        (["FALSE", "TRUE"], [2, 8], 1),
        (["True", "unknown"], [8, 2], 0),
        (["1.0", "other"], [8, 2], 0),
    ],
)
def test_the_positive_class_is_one_or_true_or_else_the_rarer(classes, sizes, place):
    assert Metric.of("f1", Targets(np.repeat([0, 1], sizes), np.array(classes))).positive == place


def test_weights_count_in_which_class_is_the_rarer():
    targets = Targets(np.array([0, 1, 1, 1]), np.array(["a", "b"]))
    for weights, place in ([1, 1, 1, 1], 0), ([9, 1, 1, 1], 1), ([0.3, 0.1, 0.1, 0.1], 1):
        assert Metric.of("f1", targets, weights=np.array(weights)).positive == place


@pytest.mark.parametrize("name", [*ABOUT_POSITIVE, "roc_auc", "neg_brier_score"])
def test_a_score_does_not_depend_on_how_the_rarer_class_is_spelt(name):
    rng = np.random.default_rng(0)
    rare = rng.random(80) < 0.25
    shares = np.clip(0.3 * rare + 0.6 * rng.random(80), 0, 1)
    outputs, tested = np.c_[1 - shares, shares], metrics.Tested(np.arange(80), np.array([80]))
    expected = get_scorer(name)(
        replaying(outputs, outputs, np.arange(2), np.asarray, name), outputs, rare.astype(int)
    )
    for codes, columns in (rare, outputs), (~rare, outputs[:, ::-1]):
        metric = Metric.of(name, Targets(codes.astype(int), np.array(["a", "b"])))
        assert_allclose(metric.scores(columns[None], tested, None, [np.asarray]), expected)
