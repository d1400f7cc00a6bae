"""A dense column is sorted only if it may have wild cells. A sparse one always is."""

import numpy as np
from scipy import sparse

from fastelm._tables.wild import wild_columns


def test_the_screen_of_dense_columns_misses_no_wild_cell():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.standard_t(2, (400, 300)), rng.lognormal(0, 1.5, (400, 300))])
    X[:2] *= 10 ** rng.uniform(0, 4, (2, 600))
    by_screen, by_sorting = (
        [(w.column, w.low, w.high) for w in wild_columns(each, None, X.min(0), X.max(0))]
        for each in (X, sparse.csr_array(X))
    )
    assert by_screen == by_sorting
    assert 100 < len(by_screen) < 500
