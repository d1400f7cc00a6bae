"""A column that numbers the rows is no feature, and an evenly spaced quantity is one."""

import numpy as np
import pandas as pd
import pytest

import fastelm
from fastelm._tools.files import learn_columns, parse_table

N = 200
RANDOM = np.random.default_rng(0)
COUNT, NOISE = np.arange(N), RANDOM.normal(size=N).round(3)
WITH_GAPS = np.sort(RANDOM.choice(3 * N, N, replace=False))
ROW_NUMBERS = [
    ("id", COUNT + 1),
    ("bottle", COUNT),
    ("bottle", N - COUNT),
    ("bottle", WITH_GAPS),
    ("bottle", 700_000 + COUNT),
    ("bottle", 700_000 + 10 * COUNT),
    ("bottle", RANDOM.permutation(N)),
    ("bottle", np.r_[COUNT[:-3], 4, 9, 50]),
    ("order_no", 10 * COUNT),
    ("PassengerId", RANDOM.choice(10**9, N, replace=False)),
    ("Unnamed: 0", COUNT % 100),
]
QUANTITIES = [
    ("year", 1820 + COUNT),
    ("Jahr", 1820 + COUNT),
    ("dose_mg", COUNT + 1),
    ("t", COUNT),
    ("fertiliser", 10 * COUNT),
    ("fertiliser", 40 + COUNT),
    ("fertiliser", COUNT / 2),
    ("population", np.sort(RANDOM.choice(10**7, N, replace=False))),
    ("number_of_staff", RANDOM.choice(10**5, N, replace=False)),
    ("price index", RANDOM.choice(10**5, N, replace=False)),
    ("visits", np.sort(RANDOM.integers(N, size=N))),
    ("shop_id", COUNT % 40),
]


def features(frame, index=False, **options):
    table = parse_table("t.csv", frame.assign(y=NOISE).to_csv(index=index).encode())
    return [feature.name for feature in learn_columns(table, **options).encoding.features]


@pytest.mark.parametrize(("name", "values"), ROW_NUMBERS)
def test_a_row_number_is_left_out_and_not_needed_again(name, values):
    frame = pd.DataFrame({name: values, "a": NOISE})
    assert features(frame) == ["a"]
    for rows in frame, frame.sample(frac=0.8, random_state=0):
        encoder = fastelm.TableEncoder().fit(rows)
        assert encoder.transform(frame[["a"]]).shape == (N, 1)


@pytest.mark.parametrize(("name", "values"), QUANTITIES)
def test_a_quantity_stays(name, values):
    frame = pd.DataFrame({name: values, "a": NOISE})
    assert features(frame) == [name, "a"]
    assert fastelm.TableEncoder().fit_transform(frame).shape == (N, 2)


def test_the_only_column_stays_beside_pandas_index():
    assert features(pd.DataFrame({"bottle": COUNT}), index=True) == ["bottle"]


def test_the_ways_to_keep_one():
    frame = pd.DataFrame({"bottle": COUNT, "a": NOISE})
    for option in {"numeric": ["1"]}, {"time": "bottle"}:
        assert features(frame, **option) == ["bottle", "a"]
    for X in frame.astype(float), frame.to_numpy(object):
        assert fastelm.TableEncoder().fit_transform(X).shape == (N, 2)
