"""However Dask shuffles the rows, each keeps its own target, weight and group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastelm
from fastelm import ELMRegressor, sweep

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.uniform(size=(400, 3)), columns=["a", "b", "time"])
TABLE = TABLE.assign(shop=rng.integers(20, size=400), w=rng.choice([0.0, 1, 3], 400))
TABLE["y"] = np.where(TABLE.w > 0, TABLE.a + 2 * TABLE.b, 0)
COLUMNS, PRESENT = ["a", "b"], TABLE[TABLE.w > 0]
SHOPS = dd.from_pandas(pd.DataFrame({"shop": range(20)}), npartitions=2)
# It fits the target exactly, unless a single row has another's target or weight.
LINEAR = ELMRegressor(2, "identity", alpha=0.0, random_state=0)

STEPS = {
    "merge": lambda f: f.merge(SHOPS, on="shop", broadcast=False),
    "broadcast": lambda f: SHOPS.merge(f, on="shop", broadcast=True),
    "sort": lambda f: f.sort_values("shop"),
    "set_index": lambda f: f.set_index("shop"),
    "drop_duplicates": lambda f: f.drop_duplicates(["shop", "w"]),
    "groupby": lambda f: f.groupby(["shop", "w"]).mean(split_out=2).reset_index(),
    "sample": lambda f: f.shuffle("shop").sample(frac=0.5, random_state=0),
}


def lazy(step=None):
    frame = dd.from_pandas(TABLE, npartitions=2)
    return STEPS[step](frame) if step else frame


def assert_exact(model, tolerance=1e-8):
    assert_allclose(model.predict(PRESENT[COLUMNS].to_numpy()), PRESENT.y, atol=tolerance)


def swept(X, y, **options):
    return sweep(X, y, "identity", [1, 2], cv=2, random_state=0, n_threads=1, **options)


pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


@pytest.mark.parametrize("step", STEPS)
def test_a_fit_keeps_the_columns_of_one_frame_together(step):
    frame = lazy(step)
    assert_exact(clone(LINEAR).fit(frame[COLUMNS], frame.y, frame.w))


@pytest.mark.parametrize("step", ["merge", "sort"])
def test_so_it_does_arrays_from_one_frame(step):
    frame = lazy(step)
    X = frame[COLUMNS].to_dask_array(lengths=True).rechunk(150)
    assert_exact(clone(LINEAR).fit(X, frame.y.values, frame.w))


def test_so_do_the_other_estimators_and_methods():
    frame = lazy("merge")
    rows = frame[COLUMNS], frame.y
    model = clone(LINEAR).partial_fit(*rows, frame.w)
    assert_exact(model)
    assert model.score(*rows, frame.w) == pytest.approx(1)
    search = fastelm.ELMRegressorCV([2], "identity", alpha=0.0, cv=2, random_state=0)
    assert_exact(search.fit(*rows, frame.w, groups=frame.shop))
    assert_exact(fastelm.KernelELMRegressor("linear", alpha=1e-9).fit(*rows, frame.w), 1e-5)
    auto = fastelm.AutoELMRegressor(effort=0.05, random_state=0)
    assert_exact(auto.fit(*rows, frame.w, groups=frame.shop), 0.05)


def test_a_sweep_sees_one_order_in_every_pass_and_every_run():
    def arguments():
        frame = lazy("merge")
        return frame[COLUMNS], frame.y, {"groups": frame.shop, "sample_weight": frame.w}

    X, y, options = arguments()
    result = swept(X, y, **options)
    assert result.best.score == pytest.approx(1)
    X, y, options = arguments()
    study = fastelm.study({"d": (X, y)}, "identity", [1, 2], cv=2, random_state=0, **options)
    assert_allclose(study["d"].scores, result.scores, atol=1e-9)


def test_the_order_is_the_one_that_dask_gives_without_files():
    frame = lazy().shuffle("shop", shuffle_method="tasks").compute()
    model = clone(LINEAR).fit(PRESENT[COLUMNS], PRESENT.y)
    with pytest.warns(UserWarning, match="need not line up"):
        answers = model.predict(lazy().shuffle("shop", shuffle_method="disk")[COLUMNS])
    assert_array_equal(answers, model.predict(frame[COLUMNS]))


def test_the_index_pairs_rows_that_were_shuffled_apart():
    frame = lazy("sort")
    assert_exact(clone(LINEAR).fit(frame[COLUMNS], TABLE.y, lazy().w))
    assert_exact(clone(LINEAR).fit(frame[COLUMNS].compute(), frame.y, frame.w))
    apart = lazy().sort_values("a")[COLUMNS].persist(), frame.y.persist(), frame.w.persist()
    assert_exact(clone(LINEAR).fit(*apart))


def test_rows_that_are_sorted_without_ties_are_paired_by_position():
    X, local = lazy().set_index("time")[COLUMNS], TABLE.sort_values("time")
    model = clone(LINEAR).fit(X, local.y.to_numpy(), local.w.tolist())
    assert_exact(model)
    assert_array_equal(model.predict(X), model.predict(local[COLUMNS]))


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (lazy("merge")[COLUMNS], TABLE.y),
        lambda: (lazy("sort")[COLUMNS], TABLE.y.to_numpy()),
        lambda: (lazy("sort")[COLUMNS].values, lazy().y.values),
        lambda: (TABLE[COLUMNS], lazy("merge").y),
        lambda: (lazy().sort_values("a")[COLUMNS], TABLE.sort_values("a", ignore_index=True).y),
    ],
)
def test_rows_that_nothing_pairs_are_refused(pair):
    with pytest.raises(ValueError, match=r"cannot be paired.*one Dask DataFrame"):
        clone(LINEAR).fit(*pair())


def test_rows_that_come_in_another_order_each_time_are_refused():
    draws = np.random.default_rng(0)
    frame = lazy().map_partitions(lambda part: part.take(draws.permutation(len(part))))
    with pytest.raises(ValueError, match="another order each time"):
        swept(frame[COLUMNS], frame.y)


def test_files_of_which_dask_reads_other_partitions_for_each_column(tmp_path):
    dd.from_pandas(TABLE, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).sort_values("shop")
    assert_exact(clone(LINEAR).fit(frame[COLUMNS], frame.y, frame.w))


def test_on_a_cluster(tmp_path):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path,
        ) as cluster,
        distributed.Client(cluster),
    ):
        frame = lazy("merge")
        assert_exact(clone(LINEAR).fit(frame[COLUMNS].values, frame.y, frame.w))
