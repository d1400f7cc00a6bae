"""A row's dates keep the time between them, also outside the training range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import fastelm
from fastelm._tables import Encoding
from fastelm._tables.features import Date
from fastelm._tables.trends import held_where_dates_overlap, moved_together

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside its training range")
DAY = pd.Timedelta(days=1)


def spells(first, longest, n=600, seed=0):
    """Starts within a year from `first`, each with an end up to `longest` days later."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp(first) + pd.to_timedelta(rng.integers(365 * 86400, size=n), "s")
    end = start + pd.to_timedelta(rng.integers(longest * 86400, size=n), "s")
    return pd.DataFrame({"end": end, "size": rng.normal(size=n), "start": start})


def trends(encoding, X):
    return pd.DataFrame(encoding.apply(X), columns=encoding.output_names)


@pytest.mark.parametrize("longest", [0.05, 40, 300])
@pytest.mark.parametrize("first", ["2015", "2022-06", "2023", "2023-06", "2024", "2031"])
def test_the_time_between_two_dates_is_kept_within_their_ranges(first, longest):
    old, new = spells("2023", longest), spells(first, longest, seed=1)
    encoding = Encoding.learn(old)
    found = trends(encoding, new)
    lost = (new.end - new.start) / DAY - (found.end - found.start)
    # A spell that is under way on training's first or last day is cut off there.
    cut = [(new.start < day) & (day < new.end) for day in (old.start.min(), old.end.max())]
    assert_allclose(lost[~(cut[0] | cut[1])], 0, atol=1e-9)
    assert lost.min() > -1e-9
    for feature in encoding.linked_dates.values():
        assert found[feature.name].between(feature.low, feature.high).all()


def test_a_birthday_a_gap_or_a_wild_date_neither_moves_nor_is_moved():
    old = spells("2023", 40).assign(born=spells("1980", 1).start, closed=spells("2023", 1).end)
    old.loc[0, "closed"] = pd.NaT
    new = old[:3].assign(start=old.start[:3] + 500 * DAY, end=old.end[:3] + 500 * DAY)
    new["closed"] = [pd.NaT, pd.Timestamp("2200"), pd.Timestamp("1900")]
    encoding = Encoding.learn(old)
    found, before, closed = trends(encoding, new), trends(encoding, old[:3]), encoding.features[-1]
    assert_allclose(found.end - found.start, before.end - before.start, atol=1e-9)
    assert found.born.equals(before.born)
    assert list(found.closed) == [closed.fill, closed.high, closed.low]


def test_a_row_alone_is_encoded_as_in_a_batch():
    encoding, new = Encoding.learn(spells("2023", 40)), spells("2023-06", 40, n=30)
    alone = [encoding.apply(row[None])[0] for row in new.to_numpy(object)]
    assert_allclose(alone, encoding.apply(new), atol=1e-9)


def test_a_record_of_version_2_clips_each_date_alone():
    encoding = Encoding.from_record(Encoding.learn(spells("2023", 40)).to_record() | {"version": 2})
    found = trends(encoding, spells("2025", 40))
    assert found.start.nunique() == found.end.nunique() == 1


def test_next_years_fares_follow_the_length_of_the_trip():
    old, new = spells("2023", 0.05), spells("2024", 0.05, seed=1)
    model = fastelm.AutoELMRegressor(random_state=0).fit(old, (old.end - old.start) / DAY)
    assert r2_score((new.end - new.start) / DAY, model.predict(new)) > 0.99


def test_only_the_dates_that_share_a_day_with_another_are_held():
    ranges = np.random.default_rng(0).integers(0, 150, (60, 1)) + [[0, 0], [0, 2]] * 30
    dates = [Date(f"d{at}", "date", a, "", a, b, goes_on=True) for at, (a, b) in enumerate(ranges)]
    shared = (ranges[:, :1] <= ranges[:, 1]) & (ranges[:, 0] <= ranges[:, 1:])
    alone = (shared.sum(axis=1) == 1).tolist()
    assert 0 < sum(alone) < len(alone)
    assert [date.goes_on for date in held_where_dates_overlap(dates)] == alone


def test_no_row_within_the_ranges_has_its_dates_compared_in_pairs(monkeypatch):
    def counted(trends, *others):
        n_rows.append(len(trends))
        return moved_together(trends, *others)

    n_rows, old = [], spells("2023", 40)
    monkeypatch.setattr("fastelm._tables.encoding.moved_together", counted)
    encoding = Encoding.learn_and_apply(old)[0]
    encoding.apply(pd.concat([old, spells("2024-06", 40, n=3)]))
    assert n_rows == [0, 3]
