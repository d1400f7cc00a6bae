"""Piecewise linear functions of single inputs. Tensors here have a column for each row of X."""

from collections.abc import Iterator, Sequence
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


_Warp = tuple[_Knotted, tuple[float, ...]]  # with its levels


def warped(x: Tensor, groups: Sequence[WarpedNeurons]) -> tuple[Tensor, list[np.ndarray]]:
    """The distinct warped inputs of the rows x, (N, d), and the places of each group's in them."""
    of_groups = [list(_warps(group)) for group in groups]
    distinct = dict.fromkeys(warp for warps in of_groups for warp in warps)
    # A search takes the steps of its longest list, so the many indicators have one of their own.
    short = [warp for warp in distinct if len(warp[0].knots) <= 2]
    long = [warp for warp in distinct if len(warp[0].knots) > 2]
    x, places = x.op("Transpose"), {warp: place for place, warp in enumerate(short + long)}
    first, *others = (_applied(x, warps) for warps in (short, long) if warps)
    own = [np.array([places[warp] for warp in warps]) for warps in of_groups]
    return first.op("Concat", *others, axis=0), own


def _warps(group: WarpedNeurons) -> Iterator[_Warp]:
    for j, column in enumerate(group.columns):
        knots, firsts = np.unique(group.knots[j], return_index=True)
        other, factor = (group.others[j], group.factors[j]) if len(group.others) else (0, 0.0)
        knotted = _Knotted(column, other if factor else column, factor, tuple(knots.tolist()))
        yield knotted, tuple(group.levels[j, firsts].tolist())


def _applied(x: Tensor, warps: Sequence[_Warp]) -> Tensor:
    """Warps that differ only in their levels share one search among the knots."""
    rows: dict[_Knotted, int] = {}
    curves = [Curve(rows.setdefault(knotted, len(rows)), levels) for knotted, levels in warps]
    columns, others, factors, knots = zip(*rows, strict=True)
    values = x.rows(columns)
    if any(factors):
        values = values - x.rows(others) * np.array(factors)[:, None]
    return interpolated(values, list(map(np.array, knots)), curves)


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
