"""The trends of a row's several dates, which keep the time between them.

A trend stays within its bounds, as a rule its training range. Were each date clipped alone, every
later trip would start and end at the last ones of training, and its length would be lost.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._tables.features import Date, Feature


def held_where_dates_overlap(features: list[Feature]) -> list[Feature]:
    """Without `goes_on` in the dates that share some days, as the start and end of a trip do.

    A model that holds each of them flat beyond its range would lose the time between them.
    """
    dates = [f for f in features if isinstance(f, Date)]
    lows, highs = sorted(f.low for f in dates), sorted(f.high for f in dates)

    def overlaps(date: Date) -> bool:
        """The ranges that start by its end, less those that end before its start, include it."""
        return bisect_right(lows, date.high) - bisect_left(highs, date.low) > 1

    return [
        replace(f, goes_on=False) if isinstance(f, Date) and overlaps(f) else f for f in features
    ]


def moved_together(
    trends: Any,
    days: Sequence[Any],
    features: Sequence[Date],
    side_by_side: Callable[..., Any] = np.hstack,
    where: Callable[..., Any] = np.where,
) -> Any:
    """The clipped `trends`, (N, m), where each date has taken along the others that it passed over.

    A date goes back to its last training day, and those of the row's dates that are later than that
    day go back as far. One that would leave its own range stays, so a wild date moves no other.
    Early dates go forward likewise. `days` are the m columns, (N, 1), in which a gap is NaN. They
    may be an ONNX graph's tensors, with its two functions.
    """
    every = side_by_side(days)
    low, high = np.array([f.bounds for f in features]).T
    for own, (first, last) in zip(days, (f.bounds for f in features), strict=True):
        back, forward = every - own + last, every - own + first
        late, early = (own > last) & (every > last), (own < first) & (every < first)
        trends = where(late & (back >= low) & (back < trends), back, trends)
        trends = where(early & (forward <= high) & (forward > trends), forward, trends)
    return trends
