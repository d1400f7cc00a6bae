"""A large batch of categories is predicted from a sparse matrix, so time follows its rows."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from scipy import sparse

from fastelm._tables import Encoding


def test_a_large_batch_of_indicators_may_be_sparse():
    rows = np.arange(30_000)
    frame = pd.DataFrame({"shop": [f"s{k}" for k in rows % 100], "x": np.sin(rows)})
    frame.loc[::7, "x"] = np.nan
    encoding = Encoding.learn(frame)
    matrix = encoding.apply(frame, any_form=True)
    assert sparse.issparse(matrix)
    assert_array_equal(matrix.toarray(), encoding.apply(frame))
    assert not sparse.issparse(encoding.apply(frame[:100], any_form=True))
