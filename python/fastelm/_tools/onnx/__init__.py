"""A fitted model as an ONNX graph of standard operators. docs/export.md describes the graph."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from fastelm._backend.validation import check_flag
from fastelm._runtime.output import write_whole
from fastelm._runtime.startup import naming_missing_package

if TYPE_CHECKING:
    from fastelm._estimators.base import Estimator


def to_onnx(model: Estimator, path: str | os.PathLike[str], *, keep_rows: bool = False) -> None:
    """Write a fitted estimator as an ONNX file, which ONNX Runtime serves without fastelm.

    The file holds the table encoder, the scaling, the neurons, the readout and the calibration,
    all in float64. It needs the extra `fastelm[onnx]` to write.

    Parameters
    ----------
    model : a fitted classifier, regressor or `RandomLayer` of fastelm
        If it was fitted to an array, the graph has one input, "X", (N, d). If to a table, it has
        an input of shape (N, 1) for each column in use, under the column's name. The outputs are
        "prediction" and, for classes, "probabilities"; a `RandomLayer` gives "hidden". An
        `AutoELMRegressor` of one target also gives "interval", for the optional input "coverage".
    path : str or path
        The file is complete or absent: a failure leaves whatever was at `path` as it was.
    keep_rows : bool
        Whether the file may hold training rows, as that of a kernel ELM must.

    Raises
    ------
    ValueError
        If the model is not fitted, has an activation that is a Python function, or holds training
        rows and `keep_rows` is not set.

    Examples
    --------
    >>> import onnxruntime
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("iris")
    >>> fastelm.to_onnx(fastelm.ELMClassifier(50, random_state=0).fit(X, y), "iris.onnx")
    >>> labels, probabilities = onnxruntime.InferenceSession("iris.onnx").run(None, {"X": X[:1]})
    >>> labels.tolist(), probabilities.shape
    (['Iris-setosa'], (1, 3))
    """
    with naming_missing_package("export to ONNX"):
        from fastelm._tools.onnx.models import layer_graph, model_graph
    from fastelm._estimators.auto import AutoELMRegressor
    from fastelm._estimators.base import Predictor
    from fastelm._estimators.transformer import RandomLayer

    if not isinstance(model, Predictor | RandomLayer):
        raise ValueError(
            "to_onnx takes a fitted classifier, regressor or RandomLayer of fastelm, not a "
            f"{type(model).__name__}; call it as to_onnx(model, path). The estimators encode and "
            "scale raw tables themselves, so they need no Pipeline around them"
        )
    keep_rows = check_flag(keep_rows, "keep_rows")
    if isinstance(model, Predictor):
        fitted = model.__fastelm_model__()
        for group in fitted.features.groups:
            group.guard_rows(keep_rows)
        has_intervals = isinstance(model, AutoELMRegressor) and len(fitted.readout.intercept) == 1
        graph = model_graph(fitted, model._errors if has_intervals else None)
    else:
        graph = layer_graph(*model.__fastelm_parts__())
    write_whole(path, graph.serialized())
