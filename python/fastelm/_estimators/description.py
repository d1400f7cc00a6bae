"""A fitted estimator as JSON-able fields and named arrays, and back: see docs/model-format.md.

Everything read is checked against the shapes that the rest implies, before the core can see it.
"""

import json
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastelm._arrays.activation import as_activation
from fastelm._arrays.validation import check_count, check_penalty
from fastelm._estimators.cv import BaseSearch, ELMClassifierCV, ELMRegressorCV, results_table
from fastelm._estimators.data import Rows
from fastelm._estimators.elm import ELMClassifier, ELMRegressor
from fastelm._estimators.settings import Settings, check_alpha, check_dropout, check_flag
from fastelm._estimators.transformer import RandomLayer
from fastelm._estimators.values import (
    decode_classes,
    decode_parameter,
    encode_classes,
    encode_parameter,
)
from fastelm._model.scaling import Scaler, check_scale
from fastelm._runtime.resources import resolve_threads

Tensors = dict[str, NDArray[Any]]
Fields = dict[str, Any]

_KINDS = {
    kind.__name__: kind
    for kind in (ELMClassifier, ELMRegressor, ELMClassifierCV, ELMRegressorCV, RandomLayer)
}
_FORMS = ("none", "scatter", "triangle")  # in the order of the core's enum


def describe(model: Any) -> tuple[Fields, Tensors]:
    if type(model) not in _KINDS.values():
        raise ValueError(
            f"save takes a fitted {', '.join(_KINDS)}, not a {type(model).__name__}; "
            "call it as save(model, path), and pickle a Pipeline or a subclass"
        )
    check_is_fitted(model, "input_weights_")
    params = model.get_params(deep=False)
    if isinstance(params.get("cv"), list | tuple):  # indices into rows that the file does not hold
        params["cv"] = None
    fields: Fields = {
        "kind": type(model).__name__,
        "params": {name: encode_parameter(value) for name, value in params.items()},
    }
    tensors: Tensors = {}
    if hasattr(model, "columns_"):
        try:
            fields["columns"] = json.loads(json.dumps(model.columns_))
        except TypeError as error:
            raise ValueError(f"columns_ must hold only what JSON can: {error}") from None

    if isinstance(model, BaseSearch):
        fields["best"], tensors = describe(model.best_estimator_)
        fields["best_index"] = model.best_index_
        fields["candidates"] = encode_parameter(model.cv_results_["params"])
        fields["scores"] = [name for name in model.cv_results_ if name.endswith("_test_score")]
        tensors |= {f"results.{name}": model.cv_results_[name] for name in fields["scores"]}
    else:
        if hasattr(model, "feature_names_in_"):
            fields["feature_names"] = model.feature_names_in_.tolist()
        tensors |= {"input_weights": model.input_weights_, "biases": model.biases_}
        tensors["slopes"] = model._slopes
        if isinstance(model, RandomLayer):
            fields["activation"] = str(model._activation)
        else:
            _describe_model(model, fields, tensors)
    return fields, {name: np.ascontiguousarray(array) for name, array in tensors.items()}


def _describe_model(model: Any, fields: Fields, tensors: Tensors) -> None:
    settings = model._settings
    fields |= settings._asdict() | {"activation": str(settings.activation), "seed": model._seed}
    fields |= {"weight_scale": model.weight_scale_, "alpha_used": model.alpha_}
    fields["float32_safe"] = model._float32_safe
    tensors |= {"offset": model._scaler.offset, "spread": model._scaler.spread}
    tensors["output_weights"] = model.output_weights_.reshape(settings.n_hidden, -1)
    tensors["intercept"] = np.atleast_1d(model.intercept_)
    if isinstance(model, ELMClassifier):
        fields |= {"classes": encode_classes(model.classes_), "link": model._link}
        fields["classes_may_grow"] = model._classes_may_grow
    else:
        fields["one_target"] = model._one_target

    if evidence := model._evidence:
        fields["evidence"] = {name: evidence[name] for name in ("n_rows", "complete", "weight")}
        fields["evidence"]["form"] = _FORMS[evidence["form"]]
        for name in ("keys", "weights", "sample", "mean", "moments"):
            tensors[f"evidence.{name}"] = evidence[name]
    if (rows := model._first_rows) is not None:
        fields["n_first_rows"] = len(rows.weights)
        tensors |= {"first.targets": rows.targets, "first.weights": rows.weights}
        tensors |= {"first.values": rows.X.data, "first.columns": rows.X.indices.astype(np.int64)}
        tensors["first.starts"] = rows.X.indptr.astype(np.int64)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _take(
    tensors: Tensors, name: str, *shape: int | None, dtype: Any = np.float64, finite: bool = True
) -> NDArray[Any]:
    """The tensor of this name, type and shape, in which None stands for any length."""
    array = tensors[name]
    fits = array.ndim == len(shape) and all(
        n in (None, m) for n, m in zip(shape, array.shape, strict=True)
    )
    _require(fits, f"{name} has shape {array.shape}, not {shape}")
    _require(array.dtype == dtype, f"{name} holds {array.dtype}, not {np.dtype(dtype)}")
    _require(not finite or np.isfinite(array).all(), f"{name} holds NaN or infinity")
    return np.require(array, requirements=["C", "A"])


def rebuild(fields: Fields, tensors: Tensors) -> Any:
    _require(fields["kind"] in _KINDS, "it is of an unknown kind")
    params = {name: decode_parameter(value) for name, value in fields["params"].items()}
    model = _KINDS[fields["kind"]](**params)
    resolve_threads(model.n_threads)
    if "columns" in fields:
        model.columns_ = fields["columns"]
    if isinstance(model, BaseSearch):
        _rebuild_search(model, fields, tensors)
        return model

    W = model.input_weights_ = _take(tensors, "input_weights", None, None)
    _require(W.size, "input_weights is empty")
    model.n_features_in_, n_hidden = W.shape
    model.biases_ = _take(tensors, "biases", n_hidden)
    model._slopes = _take(tensors, "slopes", n_hidden)
    if "feature_names" in fields:
        names = fields["feature_names"]
        fits = isinstance(names, list) and [type(name) for name in names] == [str] * len(W)
        _require(fits, "its feature names do not match its features")
        model.feature_names_in_ = np.array(names, object)
    if isinstance(model, RandomLayer):
        model._activation = as_activation(fields["activation"])
    else:
        _rebuild_model(model, fields, tensors)
    return model


def _rebuild_search(model: Any, fields: Fields, tensors: Tensors) -> None:
    _require(fields["best"]["kind"] == model._model.__name__, "its best model is of another kind")
    best = model.best_estimator_ = rebuild(fields["best"], tensors)
    for name in vars(best).keys() & {"n_features_in_", "feature_names_in_", "classes_"}:
        setattr(model, name, getattr(best, name))
    params = decode_parameter(fields["candidates"])
    scores = {}
    for name in fields["scores"]:
        dtype = np.int64 if name == "rank_test_score" else np.float64
        scores[name] = _take(tensors, f"results.{name}", len(params), dtype=dtype, finite=False)
    model.cv_results_ = results_table(params, scores)
    index = model.best_index_ = check_count(fields["best_index"], "best_index", 0)
    model.best_params_ = dict(params[index])
    model.best_score_ = float(scores["mean_test_score"][index])


def _rebuild_model(model: Any, fields: Fields, tensors: Tensors) -> None:
    n_features, n_hidden = model.input_weights_.shape
    _require(fields["n_hidden"] == n_hidden, "n_hidden does not match input_weights")
    settings = model._settings = Settings(
        n_hidden,
        as_activation(fields["activation"]),
        check_alpha("auto" if fields["alpha"] is None else fields["alpha"]),
        check_flag(fields["fit_intercept"], "fit_intercept"),
        check_dropout(fields["expected_dropout"]),
        check_dropout(fields["sampled_dropout"]),
        check_scale(fields["scale"]),
    )
    model._seed = check_count(fields["seed"], "seed", 0)
    model.weight_scale_ = check_penalty(fields["weight_scale"], "weight_scale")
    offset, spread = (_take(tensors, name, n_features) for name in ("offset", "spread"))
    _require((spread > 0).all(), "spread is not positive")
    model._scaler = Scaler(settings.scale, offset, spread)

    intercept = _take(tensors, "intercept", None)
    n_outputs, link = len(intercept), (0.0, 1.0)
    _require(n_outputs, "it has no outputs")
    if isinstance(model, ELMClassifier):
        model.classes_ = decode_classes(fields["classes"])
        _require(len(model.classes_) == n_outputs, "its classes do not match its outputs")
        model._classes_may_grow = check_flag(fields["classes_may_grow"], "classes_may_grow")
        linear, logarithmic = (check_penalty(value, "link") for value in fields["link"])
        link = linear, logarithmic
    else:
        model._one_target = check_flag(fields["one_target"], "one_target")
        _require(n_outputs == 1 or not model._one_target, "it has too many outputs")
    model._store(
        {
            "weights": _take(tensors, "output_weights", n_hidden, n_outputs),
            "intercept": intercept,
            "alpha": check_penalty(fields["alpha_used"]),
            "link": link,
            "amplification": 0 if check_flag(fields["float32_safe"], "float32_safe") else math.inf,
        }
    )
    model._evidence = model._first_rows = None
    if "evidence" in fields:
        model._evidence = _rebuild_evidence(fields["evidence"], tensors, settings, n_outputs)
    if "n_first_rows" in fields:
        model._first_rows = _rebuild_first_rows(model, fields["n_first_rows"], tensors, n_outputs)


def _rebuild_evidence(
    fields: Fields, tensors: Tensors, settings: Settings, n_outputs: int
) -> Fields:
    length = settings.n_hidden + n_outputs
    _require(fields["form"] in _FORMS, "its evidence is of an unknown form")
    form = _FORMS.index(fields["form"])
    weights = _take(tensors, "evidence.weights", None)
    evidence: Fields = {
        "n_rows": check_count(fields["n_rows"], "n_rows"),
        "n_neurons": settings.n_hidden,
        "mask_rate": settings.sampled_dropout,
        "complete": check_flag(fields["complete"], "complete"),
        "form": form,
        "weight": check_penalty(fields["weight"], "weight"),
        "weights": weights,
        "keys": _take(tensors, "evidence.keys", len(weights), dtype=np.uint64),
        "sample": _take(tensors, "evidence.sample", len(weights), length),
        "mean": _take(tensors, "evidence.mean", length),
        "moments": _take(tensors, "evidence.moments", length, settings.n_hidden if form else 0),
    }
    _require(len(weights) and weights[0] > 0 and weights.min() >= 0, "its sample has no weight")
    _require(evidence["weight"] if form else evidence["complete"], "its evidence is incomplete")
    _require(evidence["n_rows"] < 2**62, "it has seen too many rows")
    return evidence


def _rebuild_first_rows(model: Any, n_rows: int, tensors: Tensors, n_outputs: int) -> Rows:
    n_rows = check_count(n_rows, "n_first_rows")
    values = _take(tensors, "first.values", None)
    columns = _take(tensors, "first.columns", len(values), dtype=np.int64)
    starts = _take(tensors, "first.starts", n_rows + 1, dtype=np.int64)
    ordered = starts[0] == 0 and starts[-1] == len(values) and (starts[:-1] <= starts[1:]).all()
    inside = ((columns >= 0) & (columns < model.n_features_in_)).all()
    _require(ordered and inside, "an index of its first rows is out of range")
    if isinstance(model, ELMClassifier):
        targets = _take(tensors, "first.targets", n_rows, dtype=np.int64)
        _require(targets.min() >= 0 and targets.max() < n_outputs, "a label is not a class")
    else:
        targets = _take(tensors, "first.targets", n_rows, n_outputs)
    weights = _take(tensors, "first.weights", n_rows)
    _require(weights.min() >= 0 and weights.any(), "its first rows have no weight")
    X = sparse.csr_array((values, columns, starts), shape=(n_rows, model.n_features_in_))
    return Rows(X, targets, weights)
