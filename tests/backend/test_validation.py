import numpy as np
import pytest

from fastelm._backend.validation import require_finite

LAYOUTS = {
    "rows": lambda a: a,
    "columns": lambda a: a.T,
    "strided": lambda a: a[::-1, ::3],
    "repeated": lambda a: np.broadcast_to(a[-1], a.shape),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_value_that_is_not_finite_is_found_in_any_layout(layout, dtype):
    array = np.full((301, 100), np.finfo(dtype).max)
    require_finite(LAYOUTS[layout](array), "X")
    for column, bad, kind in [(0, np.nan, "NaN"), (51, np.inf, "infinity"), (99, -np.inf, "inf")]:
        spoilt = array.copy()
        spoilt[-1, column] = bad
        with pytest.raises(ValueError, match=f"X contains {kind}"):
            require_finite(LAYOUTS[layout](spoilt), "X")
