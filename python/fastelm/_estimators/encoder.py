"""The table encoder as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastelm._backend.types import Matrix, TableLike
from fastelm._backend.validation import check_flag, dense
from fastelm._estimators.data import record_inputs
from fastelm._runtime.resources import require_memory
from fastelm._tables import Encoding


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into a matrix of finite numbers, as the estimators and commands do.

    X is a pandas or polars frame, or a two-dimensional array, that may hold numbers, text,
    categories, booleans, dates, durations and gaps.

    - A number stays itself. A gap becomes the median, beside an indicator that flags it.
    - Text becomes an indicator for each category. Rare and unseen categories share one.
    - A date becomes a trend, held within the training range, and calendar features.
    - Ids and free text are left out, with a warning.
    - A cell wildly far from the rest of its column is replaced, with a warning.

    Columns are matched by name if both tables have names, and otherwise by position. Nothing is
    scaled. docs/files.md has the details.

    Parameters
    ----------
    sparse_output : bool
        Whether to give a CSR matrix, as suits thousands of categories. Otherwise the output is an
        array, unless X is sparse.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if X named its columns.
    sources_ : ndarray of shape (n_outputs,)
        For each output, the index of the column of X that it comes from.
    indicators_ : ndarray of shape (n_outputs,)
        Whether each output is a 0/1 indicator, which is better centred than standardised.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastelm
    >>> plots = pd.DataFrame({"soil": ["clay", "sand"] * 30, "rain": [3.0, None, 8.0] * 20})
    >>> encoder = fastelm.TableEncoder().fit(plots)
    >>> encoder.get_feature_names_out().tolist()
    ['soil=clay', 'soil=sand', 'rain', 'rain (missing)']
    >>> encoder.transform(plots[:2])
    array([[1. , 0. , 3. , 0. ],
           [0. , 1. , 5.5, 1. ]])
    """

    def __init__(self, *, sparse_output: bool = False) -> None:
        self.sparse_output = sparse_output

    def fit(self, X: TableLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn what each column means. A weight of 2 counts as a repeated row."""
        return self._keep(Encoding.learn(X, sample_weight))

    def fit_transform(
        self, X: TableLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Learn from X and return its matrix, (N, n_outputs)."""
        encoding, matrix = Encoding.learn_and_apply(X, sample_weight)
        self._keep(encoding)
        return self._output(X, matrix)

    def transform(self, X: TableLike) -> Matrix:
        """Return the matrix of X, (N, n_outputs)."""
        if not hasattr(self, "_encoding"):
            check_is_fitted(self)
        matrix = self._encoding.apply(X)
        return self._output(X, matrix)

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> np.ndarray:
        """Name the outputs, as in `age`, `age (missing)`, `colour=red` and `colour (other)`."""
        check_is_fitted(self)
        encoding = self._encoding
        own = encoding.inputs
        given = own if input_features is None else [str(name) for name in input_features]
        if encoding.header and given != own:
            raise ValueError("input_features is not equal to feature_names_in_")
        if len(given) != len(own):
            raise ValueError(
                f"input_features should have length equal to number of features ({len(own)}), "
                f"got {len(given)}"
            )
        pairs = zip(encoding.output_names, encoding.sources, strict=True)
        return np.array([given[at] + name.removeprefix(own[at]) for name, at in pairs], object)

    def _output(self, X: Matrix, matrix: Matrix) -> Matrix:
        """An encoding hands back an X that needs no change, but this result is a copy."""
        if check_flag(self.sparse_output, "sparse_output"):
            return sparse.csr_array(matrix, copy=X is matrix)
        if self._encoding.is_wide:
            n_rows, width = matrix.shape
            what = f"an array of {n_rows:,} rows by {width:,} features"
            require_memory(8 * n_rows * width, what, "set sparse_output=True")
            return dense(matrix)
        return matrix.copy() if X is matrix else matrix

    def _keep(self, encoding: Encoding) -> Self:
        self._encoding = encoding
        self.sources_, self.indicators_ = encoding.sources, encoding.indicators
        self.__dict__.pop("feature_names_in_", None)  # of an earlier fit
        record_inputs(self, encoding)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
