import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastelm._model.copies import related_rows, seem_unrelated
from fastelm._model.targets import Targets, encode_targets
from fastelm._runtime.team import ONE_THREAD
from fastelm._tables import Encoding


def copied(n_originals, n_features, noise, n_copies=3):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(n_originals), n_copies))
    X = rng.normal(size=(n_originals, n_features))[groups]
    return (X + noise * rng.normal(size=X.shape)) * np.logspace(-3, 3, n_features), groups


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3, 1e-2])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_copies_are_found_in_any_units(form, noise):
    X, groups = copied(300, 10, noise)
    found = related_rows(form(X), ONE_THREAD).leaders
    assert_array_equal(groups[found], groups)
    assert len(np.unique(found)) <= 303


@pytest.mark.parametrize("n_rows", [1, 30, 2000])
@pytest.mark.parametrize("n_features", [1, 2, 3, 20])
@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal", "standard_cauchy"])
def test_rows_that_are_merely_dense_are_not_copies(law, n_features, n_rows):
    X = getattr(np.random.default_rng(0), law)(size=(n_rows, n_features))
    assert_array_equal(related_rows(X, ONE_THREAD).leaders, np.arange(n_rows))


def test_curves_and_tight_clusters_are_not_copies():
    steps = np.column_stack([np.repeat(np.eye(20), 100, 0), np.tile(np.arange(100.0), 20)])
    for X in steps, copied(4, 5, 1e-3, n_copies=100)[0]:
        assert_array_equal(related_rows(X, ONE_THREAD).leaders, np.arange(len(X)))


def same_partition(first, second):
    return len({*zip(first, second, strict=True)}) == len({*first}) == len({*second})


def test_a_group_for_leave_one_out_has_one_class_and_rows_of_weight():
    X, groups = copied(100, 10, 1e-4, n_copies=4)
    labels, weights = np.arange(400) % 2, (np.arange(400) >= 5) * 1.0
    related = related_rows(X, ONE_THREAD, weights)
    found, held = related.for_leave_one_out(Targets(labels, np.arange(2)), weights)
    assert_array_equal(found[:5], np.arange(5))
    assert same_partition(found[5:], (2 * groups + labels)[5:])
    assert not len(held)


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_a_sample_of_many_rows_shows_whether_they_have_copies(noise):
    X, groups = copied(10_000, 10, noise)
    weights, targets = np.ones(len(X)), Targets(groups % 2, np.arange(2))
    assert not seem_unrelated(X, ONE_THREAD, weights, None, targets)
    X = np.random.default_rng(0).normal(size=X.shape)
    assert seem_unrelated(X, ONE_THREAD, weights, None, targets)


@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_sample_of_many_columns_shows_whether_rows_have_copies(noise, order):
    X, groups = copied(40, 2500, noise)
    weights, targets = np.ones(len(X)), Targets(groups % 2, np.arange(2))
    assert not seem_unrelated(np.asarray(X, order=order), ONE_THREAD, weights, None, targets)
    X = np.random.default_rng(0).normal(size=X.shape)
    assert seem_unrelated(np.asarray(X, order=order), ONE_THREAD, weights, None, targets)


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_long_rows_are_related_alike_in_any_layout(noise):
    X, groups = copied(40, 700, noise)
    X[:, 5:400:3] = 0
    for form in X, np.asfortranarray(X), X.astype(np.float32), sparse.csr_array(X):
        assert same_partition(related_rows(form, ONE_THREAD).leaders, groups)


@pytest.mark.parametrize("n_features", [3, 8, 100])
@pytest.mark.parametrize("differing", ["number", "date", "text", "dummies"])
def test_records_that_differ_in_one_column_belong_together(differing, n_features):
    X, groups = copied(150, n_features, 0, n_copies=4)
    rng = np.random.default_rng(1)
    days = rng.integers(400, size=len(X))
    column = {
        "number": pd.Series(rng.normal(size=len(X))),
        "date": pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")),
        "text": pd.Series([f"clerk {day % 12}" for day in days]),
        "dummies": pd.get_dummies(days % 12, prefix="clerk"),
    }[differing]
    frame = pd.concat([pd.DataFrame(X).add_prefix("x"), column], axis=1).rename(columns=str)
    encoding, matrix = Encoding.learn_and_apply(frame)

    def leaders(y):
        return related_rows(matrix, ONE_THREAD, None, encoding, None, encode_targets(y)).leaders

    assert same_partition(leaders(groups % 2), groups)
    # With another target each time they are a panel, of which new rows will be more of the same.
    assert len({*leaders(rng.normal(size=len(X)))}) > 0.8 * len(X)


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("levels", [[6], [60], [2] * 8, [3, 4, 5], [20, 10]])
def test_rows_that_repeat_by_chance_are_no_copies(levels, one_hot):
    codes = np.random.default_rng(0).integers(levels, size=(1000, len(levels)))
    X = (
        np.hstack([np.eye(n)[c] for n, c in zip(levels, codes.T, strict=True)])
        if one_hot
        else codes
    )
    related = related_rows(X.astype(float), ONE_THREAD)
    assert related.n_copies == 0
    assert related.by_chance.all()


def test_a_table_of_few_values_may_still_have_copies():
    X = np.tile(np.random.default_rng(0).integers(2, size=(300, 24)).astype(float), (2, 1))
    assert same_partition(related_rows(X, ONE_THREAD).leaders, np.tile(np.arange(300), 2))


def test_the_callers_groups_are_joined_by_copies_unless_that_chains_them():
    X, copies = copied(100, 5, 0, n_copies=2)
    own = np.where(copies == 1, 0, np.arange(200) + 1)
    own[np.flatnonzero(copies == 2)[0]] = 0
    found = related_rows(X, ONE_THREAD, groups=own).leaders
    assert same_partition(found, np.where(copies == 2, 1, copies))
    few = np.arange(200) % 4
    assert same_partition(related_rows(X, ONE_THREAD, groups=few).leaders, few)


def test_the_groups_depend_on_neither_order_nor_rounding_nor_a_factor_on_the_weights():
    X, groups = copied(200, 4, 0)
    rng = np.random.default_rng(0)
    order, rounded = rng.permutation(len(X)), X * (1 + 1e-15 * rng.normal(size=X.shape))
    found = related_rows(rounded[order], ONE_THREAD, np.full(len(X), 1e-3)).leaders
    assert same_partition(found, groups[order])


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_tight_cluster_that_is_a_whole_class_is_no_group_of_copies(noise):
    X, classes = copied(30, 6, noise, n_copies=6)
    assert related_rows(X, ONE_THREAD, targets=Targets(classes, np.arange(30))).n_copies == 0
    assert related_rows(X, ONE_THREAD, targets=Targets(classes % 2, np.arange(2))).n_copies == 150


def shops(n_shops, n_each, beside):
    rng = np.random.default_rng(0)
    shop = rng.permutation(np.repeat(np.arange(n_shops), n_each))
    columns = {
        "shop": pd.Categorical(shop),
        "town": [f"T{each % 70}" for each in shop],
        "area": rng.uniform(size=n_shops)[shop],
        "item": [f"I{each}" for each in rng.integers(300, size=len(shop))],
        "open": rng.integers(2, size=len(shop)),
        "month": rng.integers(12, size=len(shop)),
        "price": rng.normal(size=len(shop)),
    }
    frame = pd.DataFrame({name: columns[name] for name in ["shop", *beside.split()]})
    return frame, rng.normal(size=n_shops)[shop] + 0.1 * rng.normal(size=len(shop))


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize(("n_shops", "n_each"), [(20, 7), (600, 2), (300, 10), (2000, 3)])
@pytest.mark.parametrize("beside", ["", "town area", "item", "town open month", "price"])
def test_rows_that_share_a_category_are_separate(beside, n_shops, n_each, coded):
    frame, y = shops(n_shops, n_each, beside)
    encoding, X = Encoding.learn_and_apply(frame, coded=coded)
    related = related_rows(X, ONE_THREAD, None, encoding, None, encode_targets(y))
    assert related.n_copies == 0


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize(("n_each", "beside"), [(3, "price"), (1, "town area"), (2, "item price")])
def test_whole_records_with_a_category_are_still_copies(n_each, beside, coded):
    frame, y = shops(600, n_each, beside)
    originals = np.tile(np.arange(len(y)), 2)
    encoding, X = Encoding.learn_and_apply(frame.iloc[originals], coded=coded)
    related = related_rows(X, ONE_THREAD, None, encoding, None, encode_targets(y[originals]))
    assert same_partition(related.leaders, originals)


@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_of_rare_classes_are_related_alike_in_any_order_or_form(seed):
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(150, 3))[rng.integers(150, size=400)], rng.random(400) ** 3
    counts, every_row = rng.integers(1, 3, 400), np.arange(400)

    def together(rows, weights=None):
        targets = Targets((60 * labels[rows]).astype(np.int64), np.arange(60))
        leaders = related_rows(X[rows], ONE_THREAD, weights, targets=targets).leaders
        leaders = leaders[np.unique(rows, return_index=True)[1]]
        return leaders[:, None] == leaders

    repeated = rng.permutation(np.repeat(every_row, counts))
    assert_array_equal(together(every_row), together(rng.permutation(400)))
    assert_array_equal(together(every_row, 1.0 * counts), together(repeated))


def test_indicators_make_a_category_in_any_units():
    rng = np.random.default_rng(0)
    X = np.eye(60)[rng.integers(60, size=150)]
    plain, scaled = (related_rows(each, ONE_THREAD) for each in (X, X * rng.uniform(1, 9, 60)))
    assert_array_equal(scaled.leaders, plain.leaders)
    assert_array_equal(scaled.by_chance, plain.by_chance)
