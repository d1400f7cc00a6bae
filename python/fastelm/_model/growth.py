"""A stream's encoding, and how it gains categories, gaps and columns without the earlier rows.

An input whose scaled value was zero in every earlier row leaves their hidden outputs as they were,
whatever its weights and its spread. So a new input gets the offset that the earlier rows would have
had in it, and the sums of those rows stay exact. A column that has been constant is such an input
already, and lacks only a spread.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastelm import _core
from fastelm._backend.types import Floats, Matrix
from fastelm._backend.validation import dense
from fastelm._core import row_counts
from fastelm._model.features import FeatureMap, Recipe
from fastelm._model.kept import RawRows, joined_column
from fastelm._model.ranges import are_far, encoded_numbers, widened
from fastelm._model.rows import Rows
from fastelm._model.scaling import LEARNT_SCALES, ColumnStatistics, Scaler
from fastelm._tables import Encoding, Table, as_table
from fastelm._tables.categories import GAP, RARE_ROWS, UNSEEN, learn_categories
from fastelm._tables.column import Column
from fastelm._tables.features import Date, Feature, Number, Text
from fastelm._tables.learning import NoColumnsError, learn_feature
from fastelm._tables.texts import are_usual
from fastelm._tables.wild import beyond_bounds, lies_within, name_wild_cells, wild_among

# For each column that is left out because it has never varied, its one cell; "" is a gap.
Constants = dict[str, str]

# Where new values are judged for wildness, this many, evenly spaced, stand for the earlier ones.
N_TYPICAL = 100
# A column that starts to vary is scaled so that its farthest value is at most this.
_FARTHEST = 3
_ROUNDING = 1e-12  # a column that varies by less than this share of its value stays constant


class Encoded(NamedTuple):
    """What is known of the columns of rows that are gone."""

    encoding: Encoding
    constants: Constants
    n_rows: int


class Grown(NamedTuple):
    """An encoding that covers more rows, and their matrix under it.

    It is `surprised` if they held more than a wider range.
    """

    encoding: Encoding
    X: Matrix
    surprised: bool


def constant_cells(table: Table, names: list[str]) -> Constants:
    """Those of the named columns that have one category in every row, or only gaps."""
    constants = {}
    for name in names:
        found = learn_categories(table.column(table.names.index(name)), table.missing)
        if not found.names or (len(found.names) == 1 and found.codes.min() >= 0):
            constants[name] = "".join(found.names)
    return constants


def left_out(encoding: Encoding) -> list[str]:
    if len(encoding.features) == len(encoding.inputs):
        return []
    used = {feature.name for feature in encoding.features}
    return [name for name in encoding.inputs if name not in used]


def learnt_rows(
    raw: RawRows,
    weights: Floats,
    names: list[str] | None,
    as_given: bool,
    team: _core.Team,
    quiet: bool,
) -> tuple[Rows, Constants]:
    """The rows as `fit` encodes them, but under an encoding that can grow however few they are."""
    X = raw.X
    if as_given:
        encoding = Encoding.of_numbers(X.shape[1] if names is None else names)
        return Rows(X, raw.targets, weights, encoding), {}
    if not isinstance(X, Table):
        encoding, X = encoded_numbers(X, weights, names, team, quiet)
        if encoding.version == 1:  # all the rows are one, and it has no ranges
            features = Encoding.learn(X[[weights.argmax()]]).features
            named = [
                replace(f, name=name) for f, name in zip(features, encoding.names, strict=True)
            ]
            encoding = Encoding(encoding.names, named, encoding.header)
        return Rows(X, raw.targets, weights, encoding), {}
    table = replace(X, quiet=quiet, notes=[])
    try:
        encoding, X = Encoding.learn_and_apply(table, weights)
    except NoColumnsError:
        # No column has told anything yet, so the model is a constant. It still needs an input.
        constants = constant_cells(table, table.names)
        if len(constants) == len(table.names):
            name, cell = max(constants.items(), key=lambda item: bool(item[1]))
            feature = Text(name, "text", cell, [cell] * bool(cell), gaps=not cell)
        else:  # a text's values may yet recur
            texts = (n for at, n in enumerate(table.names) if table.column(at).kind == "text")
            if not (name := next((n for n in texts if n not in constants), "")):
                raise
            feature = Text(name, "text", "", [], pooled=True, gaps=True)
        encoding = Encoding(table.names, [feature], table.has_header)
        X = quietly_encoded(encoding, table)
    return Rows(X, raw.targets, weights, encoding), constant_cells(table, left_out(encoding))


def quietly_encoded(encoding: Encoding, X: Matrix | Table) -> Matrix:
    """The matrix of X, which is as `RawRows` holds it."""
    if isinstance(X, Table) or not (encoding.plain or encoding.version == 1):
        return encoding.apply(replace(as_table(X), quiet=True, notes=[]))
    return encoding.bounded(X) if encoding.version > 1 else X


def grown_encoding(earlier: Encoded, raw: RawRows, team: _core.Team, quiet: bool) -> Grown:
    """The encoding that also covers the raw rows. Unless `quiet`, it warns of unreadable cells."""
    encoding, X = earlier.encoding, raw.X
    if encoding.version == 1:
        return Grown(encoding, X, False)
    if not isinstance(X, Table):
        return _grown_numbers(earlier, raw, team)
    table = replace(X, quiet=quiet, notes=[], row_numbers=earlier.n_rows + np.arange(len(raw)))
    known = {feature.name: feature for feature in encoding.features}
    features, surprised = [], False
    for index, name in enumerate(table.names):
        feature: Feature | None = known.get(name)
        if isinstance(feature, Text):
            feature, news = _grown_text(feature, table.column(index), table, raw.weights)
        elif feature is not None:
            values = _values(feature, table, index, encoding.version)
            gaps = feature.gaps or bool(np.isnan(values).any())
            news = gaps != feature.gaps or bool(are_far(values, feature.low, feature.high).any())
            feature = replace(_widened(feature, values, earlier.n_rows), gaps=gaps)
        else:
            feature = _first_feature(earlier.constants, table, index)
            news = feature is not None
        features += [] if feature is None else [feature]
        surprised |= news
    encoding = replace(encoding, features=features)
    return Grown(encoding, quietly_encoded(encoding, table), surprised)


def warn_of_wild_cells(encoding: Encoding, raw: RawRows, team: _core.Team) -> None:
    """Name the cells of a batch that stay out of bounds, now that the encoding has seen them."""
    features, X = encoding.features, raw.X
    if not isinstance(X, Table):
        if not encoding.plain or not len(far := _far_columns(encoding, raw, team)[0]):
            return
        features = [features[at] for at in far]
        X = replace(as_table(X[:, far]), names=[feature.name for feature in features])
    for feature in features:
        if isinstance(feature, Number):
            index = X.names.index(feature.name)
            values = _values(feature, replace(X, quiet=True), index, encoding.version)
            if are_far(values, feature.low, feature.high).any():
                name_wild_cells(X, index, feature, values)


def _values(feature: Number | Date, table: Table, index: int, version: int) -> Floats:
    """Read without the feature's range, so that far values draw no warning."""
    numbers: Floats = replace(feature, high=feature.low).read(table, index, version).numbers
    return numbers


def _far_columns(
    encoding: Encoding, raw: RawRows, team: _core.Team
) -> tuple[NDArray[np.intp], ColumnStatistics]:
    """The columns of a matrix that have a cell out of bounds, and the statistics of all."""
    seen, (least, greatest) = ColumnStatistics.of(raw.X, raw.weights, team), encoding.bounds
    return np.flatnonzero((seen.minimum < least) | (seen.maximum > greatest)), seen


def _grown_numbers(earlier: Encoded, raw: RawRows, team: _core.Team) -> Grown:
    if isinstance(raw.X, np.ndarray) and lies_within(raw.X, earlier.encoding.ranges):
        return Grown(earlier.encoding, raw.X, False)
    far, statistics = _far_columns(earlier.encoding, raw, team)
    encoding = widened(earlier.encoding, statistics)
    numbers = earlier.encoding.numbers
    if not (ranged := [at for at in far if numbers[at].low < numbers[at].high]):
        return Grown(encoding, raw.X, len(far) > 0)
    features, columns = list(encoding.features), raw.X[:, ranged].T
    columns = columns.toarray() if sparse.issparse(columns) else columns
    for at, values in zip(ranged, columns, strict=True):
        features[at] = _widened(numbers[at], values, earlier.n_rows)
    encoding = replace(encoding, features=features)
    return Grown(encoding, encoding.bounded(raw.X), True)


def _widened(feature: Number | Date, values: Floats, n_earlier: int) -> Number | Date:
    """With a range that covers the tame values. A few far ones are wild, and more are a shift."""
    values = values[~np.isnan(values)]
    if feature.low < feature.high and are_far(values, feature.low, feature.high).any():
        earlier = np.linspace(feature.low, feature.high, np.clip(n_earlier, 2, N_TYPICAL))
        if wild := wild_among(judged := np.concatenate([values, earlier])):
            values = np.array([wild.low, wild.high])
            if isinstance(feature, Number):
                feature = replace(feature, **beyond_bounds(len(judged), wild))
    low, high = float(values.min(initial=feature.low)), float(values.max(initial=feature.high))
    return replace(feature, low=low, high=high)


def _grown_text(feature: Text, column: Column, table: Table, weights: Floats) -> tuple[Text, bool]:
    found = learn_categories(column, table.missing)
    codes = np.array([*(feature.matcher.code(name, table.missing) for name in found.names), GAP])
    sizes = np.bincount(found.codes % len(codes), row_counts(weights), len(codes))
    unseen = sorted(np.flatnonzero(codes == UNSEEN), key=lambda at: -sizes[at])
    least = 2 if are_usual(sizes[(codes == UNSEEN) & (sizes < RARE_ROWS)]) else RARE_ROWS
    common = [found.names[at] for at in unseen if sizes[at] >= least]
    grown = replace(
        feature,
        categories=feature.categories + common,
        pooled=feature.pooled or len(common) < len(unseen),
        gaps=feature.gaps or bool(sizes[codes == GAP].any()),
    )
    return (feature if grown == feature else grown), grown != feature or bool(unseen)


def _first_feature(constants: Constants, table: Table, index: int) -> Feature | None:
    """The feature of a column that was left out, if it had been constant and now varies."""
    name = table.names[index]
    if name not in constants or constant_cells(table, [name]) == {name: constants[name]}:
        return None
    column = joined_column([Column.of_text([constants[name]] * RARE_ROWS), table.column(index)])
    learnt = learn_feature(replace(table, names=[name], columns=[column]), 0, None)
    return learnt[0] if learnt else None


def grown_features(
    features: FeatureMap, recipe: Recipe, earlier: Encoded, grown: Grown, team: _core.Team
) -> tuple[FeatureMap, NDArray[np.intp]]:
    """The feature map under a grown encoding, and the inputs before which new ones were put."""
    known = np.ones(grown.X.shape[1], bool)
    if len(known) > features.n_inputs:
        outputs = set(_outputs(earlier.encoding))
        known = np.array([each in outputs for each in _outputs(grown.encoding)])
    places = known.cumsum()[~known]
    scaler = _grown_scaler(features.scaler, known, earlier, grown, team)
    if not len(places):
        return replace(features, scaler=scaler), places
    # Drawn with the model's own seed, the new weights would repeat numbers that it has already.
    seed = int(np.random.SeedSequence([recipe.seed, len(known)]).generate_state(1)[0])
    drawn = recipe._replace(seed=seed, depth=1).draw(scaler)
    drawn.layer.weights[known] = features.layer.weights
    wider = FeatureMap(scaler, (*drawn.groups[:-1], features.groups[-1]))
    return wider.with_layer(replace(features.layer, weights=drawn.layer.weights)), places


def _grown_scaler(
    scaler: Scaler, known: NDArray[np.bool_], earlier: Encoded, grown: Grown, team: _core.Team
) -> Scaler:
    """`known` marks the outputs of the grown encoding that the earlier one had."""
    encoding, offset, spread = grown.encoding, np.zeros(len(known)), np.ones(len(known))
    offset[known], spread[known] = scaler.offset, scaler.spread
    for feature, first in zip(encoding.features, encoding.first_outputs, strict=True):
        if feature.name in earlier.constants and scaler.scale != "l2":
            alone = Encoding([feature.name], [feature], version=encoding.version)
            cell = Table("", "", alone.names, [Column.of_text([earlier.constants[feature.name]])])
            [before] = dense(quietly_encoded(alone, cell))
            offset[first : first + len(before)] = before
    if scaler.scale not in LEARNT_SCALES:
        return Scaler(scaler.scale, offset, spread)

    # A spread is free to be set where every earlier row had a scaled value of zero.
    free = ~known if known.all() else ~known & ~encoding.indicators
    firsts = np.flatnonzero(known)[earlier.encoding.first_outputs]
    for feature, first in zip(earlier.encoding.features, firsts, strict=True):
        free[first] = not isinstance(feature, Text) and feature.low == feature.high == offset[first]
    first_spreads = _spreads_about(offset, ColumnStatistics.of(grown.X, None, team))
    return Scaler(scaler.scale, offset, np.where(free & (first_spreads > 0), first_spreads, spread))


def _spreads_about(offset: Floats, seen: ColumnStatistics) -> Floats:
    """The root mean square distance from `offset` of the cells that differ from it, if any do.

    Those cells can be counted only where the offset is zero. Elsewhere all are taken.
    """
    farthest = np.maximum(seen.maximum - offset, offset - seen.minimum)
    differing = np.where((offset == 0) & (seen.nonzero > 0), seen.nonzero, 1)
    typical = np.hypot(seen.std, seen.mean - offset) / np.sqrt(differing)
    varies = farthest > _ROUNDING * np.abs(offset)
    return np.where(varies, np.maximum(typical, farthest / _FARTHEST), 0)


def _outputs(encoding: Encoding) -> list[tuple[str, str]]:
    return [(f.name, output.name) for f in encoding.features for output in f.outputs()]
