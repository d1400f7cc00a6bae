"""The inputs that a model looks up by a row's values, as in cpp/fastelm/features/lookups.hpp."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fastelm._model.lookups import Codebook, Lookups
from fastelm._tools.onnx.graph import Tensor, look_up, side_by_side, where
from fastelm._tools.onnx.searching import Lists, translated


def with_lookups(x: Tensor, lookups: Lookups) -> Tensor:
    """The scaled rows, and after their columns the outputs of the lookups."""
    if not lookups.n_outputs:
        return x
    found = []
    for table, keys in zip(lookups.tables, _keys(x, lookups), strict=True):
        levels = table.levels.reshape(len(table.keys), -1)
        places = {key: place for place, key in enumerate(table.keys.tolist(), 1)}
        found.append(look_up(np.pad(levels, [(1, 0), (0, 0)]), translated(keys, places, 0)))
    # Each output is a sum of columns of these. Shorter sums are filled up with a last, zero column.
    every = side_by_side(found).op("Pad", [0, 0, 0, 1])
    terms: list[list[int]] = [[] for _ in range(lookups.n_outputs)]
    for column, output in enumerate(o for table in lookups.tables for o in table.outputs):
        terms[output].append(column)
    last = sum(map(len, terms))
    first, *others = map(every.columns, itertools.zip_longest(*terms, fillvalue=last))
    return side_by_side([x, sum(others, first)])


def _keys(x: Tensor, lookups: Lookups) -> list[Tensor]:
    """Each table's key for each row, (N,)."""
    digits = np.zeros((len(lookups.tables), len(lookups.codebooks)), np.int64)
    for worth, table in zip(digits, lookups.tables, strict=True):
        bases = [len(lookups.codebooks[book].values) + 1 for book in table.codebooks]
        for place, book in enumerate(table.codebooks):
            worth[book] += math.prod(bases[place + 1 :])
    keys = x.graph.node("MatMul", digits, _codes(x, lookups.codebooks), dtype=np.int64)
    return [keys.op("Gather", table) for table in range(len(digits))]


def _codes(x: Tensor, codebooks: Sequence[Codebook]) -> Tensor:
    """(codebooks, N)."""
    cells = x.columns([book.column for book in codebooks]).op("Transpose")
    tolerances = np.array([[book.tolerance] for book in codebooks])
    values = Lists([book.values for book in codebooks], x)
    places = values.last_up_to(cells + tolerances)
    is_known = abs(cells - values.at(places)) <= tolerances
    return where(is_known, places - values.starts, values.sizes)
