"""The arguments of cv_path. Its routes are tested in tests/sweep."""

import numpy as np
import pytest

from fastelm import cv_path


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cv_path(np.eye(2), [1, 2], [3], [0, 1]), "only 2 columns"),
        (lambda: cv_path(np.eye(2), [1, 2], [0], [0, 1]), "at least 1"),
        (lambda: cv_path(np.eye(2), [1, 2], [], [0, 1]), "sizes is empty"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 0]), "one fold"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 1, 2]), "each of the 2 rows"),
        (lambda: cv_path(np.eye(2), [1, 2], [1], [0, 0.5]), "whole numbers"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
