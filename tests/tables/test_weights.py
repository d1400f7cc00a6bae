import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastelm._core import row_counts


@pytest.mark.parametrize("factor", [1, 1e-9, 0.3, 7e20])
@pytest.mark.parametrize(
    ("weights", "counts"),
    [
        ([1, 0, 2, 70], [1, 0, 2, 70]),
        ([2, 3, 4], [2, 3, 4]),
        ([5, 5], [1, 1]),
        ([1523, 0, 2210.5], [1, 0, 1]),
        ([0, 0], [0, 0]),
    ],
)
def test_only_weights_in_a_coarse_unit_are_counts(weights, counts, factor):
    assert_array_equal(row_counts(factor * np.array(weights, float)), counts)
