"""The candidates of a search: those that the user lists, and the built-in ones for the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from fastelm._backend.activation import Activation, ActivationLike, as_activations
from fastelm._backend.layer import resolve_weight_scale
from fastelm._backend.validation import check_sizes
from fastelm._estimators.search import Layer, Penalty, Search
from fastelm._model.rows import Rows
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.settings import check_alpha, check_dropout, is_sampled
from fastelm._runtime.team import team

MOST_CANDIDATES = 1_000_000

# Weight scales, as the standard deviation that they give X W. Wide layers act as kernels: mish as
# a low polynomial that sharpens with the scale, cosine as a Gaussian, resqrt as a rough one.
_LAYERS = {"mish": (0.5, 2, 4), "cosine": (0.5, 1, 2), "resqrt": (1, 4)}
_OTHER_SCALES = (0.5, 1, 2, 4)  # for an activation that the caller names
_WIDTHS = (125, 250, 500, 1000, 2000, 4000)
_DROPOUT_RATES = (0.01, 0.03, 0.1, 0.3)
# Layers are compared at one width: the first of these, unless the rows are few, when the cost
# hardly depends on it.
_COMPARED_WIDTH, _WIDTH_FOR_FEW_ROWS, _FEW_ROWS = 1000, 2000, 1500
# A classifier of more rows compares them at half that width first, and takes this many on. The best
# is then widened for as long as that gains this share of the score's standard error. A regressor
# does not take that shortcut, which costs it up to 0.02 of R².
_FINALISTS, _LEAST_GAIN = 3, 0.25
# A weight from U(-1, 1) has a variance of 1 / 3, which this factor brings to 1.
_UNIT_VARIANCE = math.sqrt(3)

Value = TypeVar("Value")
Choices: TypeAlias = Iterable[Value] | Value | None  # None stands for the built-in candidates
Evaluate = Callable[[Sequence[Layer], Sequence[int], Sequence[Penalty]], None]


@dataclass(frozen=True)
class Grid:
    """`widths` and `rates` are None where they are left to the search."""

    layers: list[Layer]
    widths: list[int] | None
    alphas: list[float | None]
    rates: list[float] | None
    sampled: bool
    names: dict[Activation, ActivationLike]  # each activation as the user wrote it

    @classmethod
    def of(cls, search: BaseEstimator, rows: Rows) -> "Grid":
        n_features = rows.X.shape[1]
        given = _LAYERS if search.activation is None else search.activation
        written = _listed(given, "activation")
        names = dict(zip(as_activations(written), written, strict=True))
        auto = resolve_weight_scale("auto", n_features, search.init)
        if search.weight_scale is None:
            unit = _unit_weight_scale(rows, search.scale, search.n_threads)
            unit *= auto / resolve_weight_scale("auto", n_features)  # from uniform weights to these
            own_scales = _LAYERS if search.activation is None else {}
            layers = [(f, unit * s) for f in names for s in own_scales.get(f.name, _OTHER_SCALES)]
        else:
            listed = _listed(search.weight_scale, "weight_scale")
            scales = (resolve_weight_scale(auto if s == "auto" else s, n_features) for s in listed)
            layers = list(product(names, _unique(scales)))
        widths = None if search.n_hidden is None else check_sizes(search.n_hidden).tolist()
        alphas = _unique(map(check_alpha, _listed(search.alpha, "alpha")))
        rates = None
        if search.dropout is not None:
            rates = _unique(map(check_dropout, _listed(search.dropout, "dropout")))
        count = len(layers) * len(widths or [0]) * len(alphas) * len(rates or [0])
        if count > MOST_CANDIDATES:
            raise MemoryError(
                f"the grid has {count:,} candidates, past the limit of {MOST_CANDIDATES:,}; "
                "shorten the lists"
            )
        return cls(layers, widths, alphas, rates, is_sampled(search.dropout_method), names)

    def _penalties(self, rates: Sequence[float]) -> list[Penalty]:
        # Expected dropout is itself a ridge, on columns of unit length. It stands in for the
        # automatic one, so that one decomposition serves every rate.
        return _unique(
            (0.0 if alpha is None and rate and not self.sampled else alpha, rate)
            for rate, alpha in product(rates, self.alphas)
        )

    def explore(self, evaluate: Evaluate, search: Search) -> None:
        """Try every combination of what is listed, and then vary the rest around the best."""
        penalties = self._penalties(self.rates or [0.0])
        few = np.count_nonzero(search.rows.weights) <= _FEW_ROWS
        if self.widths is None and not few and search.rows.targets.classes is not None:
            return self._widen(evaluate, search, penalties)
        first_width = _WIDTH_FOR_FEW_ROWS if few else _COMPARED_WIDTH
        evaluate(self.layers, self.widths or [first_width], penalties)
        self._try_dropout(evaluate, search)
        if self.widths is None:
            best = search.ranked()[0]
            others = [width for width in _WIDTHS if width != first_width]
            evaluate([best.layer], others, self._penalties([best.penalty[1]]))

    def _try_dropout(self, evaluate: Evaluate, search: Search) -> None:
        if self.rates is None:
            best = search.ranked()[0]
            evaluate([best.layer], [best.n_hidden], self._penalties(_DROPOUT_RATES))

    def _widen(self, evaluate: Evaluate, search: Search, penalties: list[Penalty]) -> None:
        """Each doubling of the width costs four times as much, so fewer candidates go on to it."""
        first_width = _COMPARED_WIDTH // 2
        evaluate(self.layers, [first_width], penalties)
        self._try_dropout(evaluate, search)
        _, rate = search.ranked()[0].penalty
        penalties = self._penalties([rate])
        finalists = _unique(each.layer for each in search.ranked())[:_FINALISTS]
        evaluate(finalists, [_COMPARED_WIDTH], penalties)
        best = search.ranked()[0]
        evaluate([best.layer], [width for width in _WIDTHS if width < first_width], penalties)
        for width in _WIDTHS[_WIDTHS.index(_COMPARED_WIDTH) + 1 :]:
            narrower = search.records[best]
            if best.n_hidden < width // 2 or narrower.failure:
                return
            # H H' grows in proportion to the width, and so does the best penalty. A known penalty
            # takes one Cholesky factorisation, at a third of the cost of choosing one.
            doubled = [(2 * float(np.median(narrower.alphas)), rate)]
            evaluate([best.layer], [width], doubled if penalties == [(None, rate)] else penalties)
            best = search.ranked()[0]
            if search.records[best].mean - narrower.mean < _LEAST_GAIN * narrower.standard_error:
                return


def _listed(values: object, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    values = np.atleast_1d(values) if isinstance(values, np.ndarray) else values
    listed = list(islice(values, MOST_CANDIDATES + 1))
    if len(listed) > MOST_CANDIDATES:
        raise MemoryError(f"{name} lists more than {MOST_CANDIDATES:,} candidates; shorten it")
    if not listed:
        raise ValueError(f"{name} is empty; give at least one candidate")
    return listed


def _unique(values: Iterable[Value]) -> list[Value]:
    return list(dict.fromkeys(values))


def _unit_weight_scale(rows: Rows, scale: str | None, n_threads: int | None) -> float:
    """The factor that gives X W a mean square of 1: sqrt(3 / d) for d standardised features."""
    if scale == "l2":
        return _UNIT_VARIANCE
    with team(n_threads) as t:
        statistics = ColumnStatistics.of(rows.X, rows.weights, t)
        scaler = rows.scaler(scale, t)
    sizes = np.hypot(statistics.mean - scaler.offset, statistics.std) / scaler.spread
    if scale == "robust":  # outliers inflate a deviation, and that scaling draws them in
        sizes = np.minimum(sizes, 1)
    return _UNIT_VARIANCE / (math.hypot(*sizes) or 1)
