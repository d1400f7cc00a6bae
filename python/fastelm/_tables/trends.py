"""The trends of a row's several dates, which keep the time between them.

A trend stays within its training range. Were each date clipped alone, every later trip would start
and end at the last ones of training, and its length would be lost.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastelm._tables.features import Date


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
    low, high = np.array([(f.low, f.high) for f in features]).T
    for own, f in zip(days, features, strict=True):
        back, forward = every - own + f.high, every - own + f.low
        late, early = (own > f.high) & (every > f.high), (own < f.low) & (every < f.low)
        trends = where(late & (back >= low) & (back < trends), back, trends)
        trends = where(early & (forward <= high) & (forward > trends), forward, trends)
    return trends
