"""The formulas against scikit-learn, and the one scorer in the sweep and in the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_predict

from fastelm import ELMClassifierCV, ELMRegressorCV, sweep
from fastelm._model.targets import Targets
from fastelm._selection import formulas
from fastelm._selection.metrics import Metric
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
    tested = formulas.Tested(rng.permutation(60)[:50], np.array([42, 8]), weights)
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
def test_a_search_takes_the_later_text_label_as_positive(scoring, cv):
    X, y = class_data(90, n_classes=2)
    search = ELMClassifierCV([5, 20], "mish", scoring=scoring, cv=cv, random_state=0)
    by_number = search.fit(X, y).cv_results_["mean_test_score"]
    by_text = search.fit(X, np.array(["no", "yes"])[y]).cv_results_["mean_test_score"]
    assert_array_equal(by_text, by_number)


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
