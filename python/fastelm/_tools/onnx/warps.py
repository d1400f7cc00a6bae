"""Piecewise linear functions of single inputs. Tensors here have a column for each row of X."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastelm._model.warped import WarpedNeurons
from fastelm._tools.onnx.graph import Tensor
from fastelm._tools.onnx.searching import Lists


class _Knotted(NamedTuple):
    """The input `x[column] - factor * x[other]`, and the knots among which it is placed."""

    column: int
    other: int
    factor: float
    knots: tuple[float, ...]


class Curve(NamedTuple):
    """Has these `levels` at the knots of a row of the input."""

    row: int
    levels: tuple[float, ...]


def warped(x: Tensor, groups: Sequence[WarpedNeurons]) -> tuple[Tensor, list[np.ndarray]]:
    """The distinct warped inputs of the rows x, (N, d), and the places of each group's in them."""
    inputs: dict[_Knotted, int] = {}
    curves: dict[Curve, int] = {}
    places = []
    for group in groups:
        own = []
        for j, column in enumerate(group.columns):
            knots, firsts = np.unique(group.knots[j], return_index=True)
            other, factor = (group.others[j], group.factors[j]) if len(group.others) else (0, 0.0)
            knotted = _Knotted(column, other if factor else column, factor, tuple(knots))
            curve = Curve(inputs.setdefault(knotted, len(inputs)), tuple(group.levels[j, firsts]))
            own.append(curves.setdefault(curve, len(curves)))
        places.append(np.array(own))
    columns, others, factors, knots_of_each = zip(*inputs, strict=True)
    x = x.op("Transpose")
    values = x.rows(columns)
    if any(factors):
        values = values - x.rows(others) * np.array(factors)[:, None]
    return interpolated(values, list(map(np.array, knots_of_each)), list(curves)), places


def interpolated(x: Tensor, knots: Sequence[np.ndarray], curves: Sequence[Curve]) -> Tensor:
    """A row for each curve, as `np.interp` gives it. Each row of x has its own distinct `knots`."""
    x = x.clip([each[:1] for each in knots], [each[-1:] for each in knots])
    lefts, widths = Lists(knots, x), Lists([np.r_[np.diff(each), 1] for each in knots], x)
    places = lefts.last_up_to(x)
    shares = (x - lefts.at(places)) / widths.at(places)
    rows = [curve.row for curve in curves]
    lows = Lists([np.array(curve.levels) for curve in curves], x)
    rises = Lists([np.r_[np.diff(curve.levels), 0] for curve in curves], x)
    places = places.rows(rows) + (lows.starts - lefts.starts[rows])
    return lows.at(places) + shares.rows(rows) * rises.at(places)
