"""Finding equal and nearly equal rows, so that they can be held out together.

A row that is held out while its near copy is trained on flatters the model. But in few dimensions
unrelated rows lie close together too, so distance alone does not mark a copy. Copies show as a gap:
many rows have a neighbour within some radius, and few more have one within four times that radius.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastelm import _core
from fastelm._arrays.activation import Activation
from fastelm._model.features import FeatureMap
from fastelm._model.neurons import LayerNeurons
from fastelm._model.scaling import Scaler
from fastelm._model.targets import Targets

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

# Rows are compared in a random projection, in which their root-mean-square distance from the mean
# is about 1.
_DIMENSIONS = 12
_RADII = 0.05 / 4.0 ** np.arange(6)
_GRIDS = 4
# Fewer near copies than both of these could be chance, and would hardly move a score.
_LEAST_COPIES, _LEAST_SHARE = 5, 0.02
# A group with more of the distinct rows than this is a cluster of the data, not copies of a row.
_LARGEST_GROUP = 0.1


def near_copies(
    X: Any, team: _core.Team, weights: Floats | None = None, targets: Targets | None = None
) -> Indices:
    """For each row, (N,), the index of the row that represents it and its equal or near copies.

    X is a float array or a CSR matrix. Near means within at most 5% of the rows' spread, once the
    columns are standardised. With `targets`, copies must be as near in those too. Rows of weight
    zero stand alone. The groups do not depend on the order of the rows. Cost: N (d + log N).
    """
    return _representatives(X, team, weights, targets, _LEAST_SHARE)[0]


def unequal_copies(X: Any, team: _core.Team, weights: Floats, targets: Targets) -> Indices | None:
    """The same, or None if all copies are exact. The core finds those by itself."""
    # A sample of 40 sqrt(N) rows keeps about 800 pairs if every row has one copy.
    n_rows = len(weights)
    n_sampled = 40 * math.isqrt(n_rows)
    if n_rows > 2 * n_sampled:
        rows, some = np.random.default_rng(0).choice(n_rows, n_sampled, replace=False), 0 * weights
        some[rows] = weights[rows]
        if some.any() and not _representatives(X, team, some, targets, 0)[1]:
            return None
    representatives, any_near = _representatives(X, team, weights, targets, _LEAST_SHARE)
    return representatives if any_near else None


def _representatives(
    X: Any, team: _core.Team, weights: Floats | None, targets: Targets | None, least_share: float
) -> tuple[Indices, bool]:
    """The answer of `near_copies`, and whether any of the copies are unequal."""
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    points = _projected(X, rows, weights, team, seed=0)
    if targets is not None and targets.classes is None:
        points = (points + _projected(targets.values, rows, weights, team, seed=1)) / math.sqrt(2)
    elif targets is not None:
        points += 100 * targets.values[rows, None]  # far more than any radius
    _, firsts, distinct = np.unique(points[:, 0], return_index=True, return_inverse=True)
    points = points[firsts]
    leaders = _near_leaders(points, least_share)
    representatives = np.arange(X.shape[0])
    representatives[rows] = rows[firsts[distinct if leaders is None else leaders[distinct]]]
    return representatives, leaders is not None


def _projected(
    X: Any, rows: Indices, weights: Floats | None, team: _core.Team, seed: int
) -> Floats:
    """By a layer of linear neurons, which gives equal rows equal outputs to the last bit."""
    scaler, zeros = Scaler.fit(X, "standard", team, weights), np.zeros(_DIMENSIONS)
    directions = np.random.default_rng(seed).standard_normal((X.shape[1], _DIMENSIONS))
    layer = LayerNeurons(directions, zeros, zeros, Activation("identity"))
    points = FeatureMap(scaler, (layer,)).matrix(X, team, rows)
    squares = np.einsum("ij,ij->i", points, points)
    shares = None if weights is None else weights[rows] / weights.max()
    points /= math.sqrt(np.average(squares, weights=shares)) or 1
    return points


def _near_leaders(points: Floats, least_share: float) -> Indices | None:
    """The first of each point's group, at the largest radius that has a gap above it, if any."""
    n_points, wider = len(points), None
    least = max(_LEAST_COPIES, least_share * n_points)
    for radius in _RADII:
        leaders = _linked(points, radius)
        n_groups = _count(leaders)
        if n_points - n_groups < least:
            break
        # A chain of neighbours, as along a finely sampled curve, is not a group of copies.
        far = np.linalg.norm(points - points[leaders], axis=1) > 3 * radius
        refused = np.bincount(leaders, far, n_points) > 0
        refused |= np.bincount(leaders, None, n_points) > _LARGEST_GROUP * n_points
        leaders = np.where(refused[leaders], np.arange(n_points), leaders)
        n_copies = n_points - _count(leaders)
        # Without a gap, four times the radius links at least as large a share again.
        wider = wider or _count(_linked(points, 4 * radius))
        if n_copies >= least and 3 * (n_groups - wider) / n_groups < n_copies / n_points:
            return leaders
        wider = n_groups
    return None


def _count(leaders: Indices) -> int:
    return int(np.count_nonzero(leaders == np.arange(len(leaders))))


def _linked(points: Floats, radius: float) -> Indices:
    """The first point of each one's connected component, where points within `radius` are linked.

    Each point is compared with the next in its cell, in a few randomly shifted grids. A pair well
    within the radius is all but sure to be found, and one at the radius may be missed.
    """
    random, n_points = np.random.default_rng(0), len(points)
    pairs = []
    for _ in range(_GRIDS):
        shifts, factors = random.random(_DIMENSIONS), random.integers(2**62, size=_DIMENSIONS)
        hashes = np.zeros(n_points, np.int64)  # the sum wraps around
        for coordinate, shift, factor in zip(points.T, shifts, factors, strict=True):
            hashes += np.floor(coordinate / (4 * radius) + shift).astype(np.int64) * factor
        order = np.argsort(hashes, kind="stable")
        shared = np.flatnonzero(np.diff(hashes[order]) == 0)
        pair = np.stack([order[shared], order[shared + 1]])
        pairs.append(pair[:, np.linalg.norm(points[pair[0]] - points[pair[1]], axis=1) <= radius])
    first, second = np.hstack(pairs)
    if not len(first):
        return np.arange(n_points)
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(n_points, n_points))
    components = connected_components(links, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]
