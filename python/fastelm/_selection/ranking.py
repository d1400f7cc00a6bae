"""The one order among scores: greater is better, NaN is last, and rounding breaks no tie."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Equal means can differ in their last bits, by the order in which their folds were summed.
_TIED = 1e-12


def settle(scores: ArrayLike) -> NDArray[np.float64]:
    """Give scores that differ only by rounding one value, the greatest among them."""
    values = np.asarray(scores, np.float64)
    distinct, places = np.unique(-values, return_inverse=True)
    starts_run = np.ones(len(distinct), bool)
    starts_run[1:] = ~np.isclose(distinct[1:], distinct[:-1], rtol=_TIED, atol=0)
    return -distinct[starts_run][starts_run.cumsum() - 1][places].reshape(values.shape)


def ranked(scores: ArrayLike, *tie_breakers: ArrayLike) -> NDArray[np.intp]:
    """Indices along the last axis, best first.

    Among tied scores the greater of each tie breaker wins, in turn, and then the earlier place.
    """
    keys = settle(scores), *(np.asarray(each, np.float64) for each in tie_breakers)
    return np.lexsort([-key for key in reversed(keys)])


def first_best(scores: ArrayLike, axis: int = -1) -> NDArray[np.intp]:
    """The index of the best score along an axis."""
    return ranked(np.moveaxis(np.asarray(scores), axis, -1))[..., 0]
