"""The graph's inputs, and the encoding that turns them into the matrix X.

Each function here follows the `write` of a feature in fastelm._tables.features.
"""

import warnings
from collections.abc import Collection, Sequence

import numpy as np

from fastelm._tables import Encoding
from fastelm._tables.column import MISSING
from fastelm._tables.features import CYCLES, Date, Feature, Number, Text
from fastelm._tables.numerals import numbers_among
from fastelm._tables.trends import moved_together
from fastelm._tools.onnx.categories import GAPS_AS_TEXT, category_codes
from fastelm._tools.onnx.functions import cos, sin
from fastelm._tools.onnx.graph import Graph, Tensor, look_up, side_by_side, where
from fastelm._tools.onnx.parsing import days_in, numbers_in
from fastelm._tools.onnx.patterns import fits
from fastelm._tools.onnx.rows import Part, Rows


def declared_inputs(encoding: Encoding, outputs: Collection[str]) -> list[Tensor]:
    """The inputs of a new graph, whose outputs will have the given names."""
    if _takes_one_matrix(encoding):
        graph = Graph(frozenset({"X", *outputs}))
        return [graph.input("X", np.float64, ["N", len(encoding.inputs)], "numbers; NaN is a gap")]
    names = _input_names([f.name for f in encoding.features], outputs)
    graph, inputs = Graph(frozenset({*names, *outputs})), []
    for f, name in zip(encoding.features, names, strict=True):
        inputs.append(
            graph.input(
                name, object if _takes_text(f) else np.float64, ["N", 1], _form(f, encoding.version)
            )
        )
        if not isinstance(f, Date):
            _warn_of_names_like_gaps(f)
    return inputs


def encoded(inputs: Sequence[Tensor], encoding: Encoding) -> Rows:
    """The unscaled X for some rows of the `declared_inputs`."""
    missing = encoding.missing if encoding.version > 1 else MISSING
    features = encoding.features
    numbers = encoding.numbers
    # The numbers are encoded together, so the outputs come in blocks and are sorted at the end.
    ends = np.cumsum([len(f.outputs()) for f in features])
    names = [f.name for f in features]
    places = dict(zip(names, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    blocks: list[Part] = []
    choices: list[Part] = []
    dates: list[Date] = []
    days = []

    if _takes_one_matrix(encoding):
        [raw] = inputs
        if len(features) < len(encoding.inputs):
            raw = raw.columns([encoding.inputs.index(name) for name in names])
    else:
        columns = []
        for f, cells in zip(features, inputs, strict=True):
            if isinstance(f, Text):
                # UNSEEN and GAP count from the end.
                codes = category_codes(cells, f.known, missing, f.exact)
                code_values, indicators = f.outcomes
                choices.append((look_up(indicators, codes), places[f.name][-f.n_indicators :]))
                if f.coded is not None:
                    blocks.append((look_up(code_values.astype(float), codes), places[f.name][:1]))
            elif isinstance(f, Date):
                dates.append(f)
                days.append(days_in(cells, f, encoding.version))
                if len(places[f.name]) > 1:
                    blocks.append((_calendar(days[-1], f), places[f.name][1:]))
            elif f.words:
                values, flags = _numbers_and_words(cells, f, missing)
                columns.append(values)
                blocks.append((flags, places[f.name][1 : 1 + len(f.words)]))
            else:
                columns.append(cells)
        if numbers:
            raw = side_by_side(columns)

    if dates:
        blocks.append((_trends(days, dates, encoding), [places[f.name][0] for f in dates]))
    if numbers:
        values, gaps = _bounded_and_filled(raw, numbers, missing)
        blocks.append((values, [places[f.name][0] for f in numbers]))
        if flagged := [at for at, f in enumerate(numbers) if f.gaps]:
            flags = gaps.columns(flagged).cast(np.float64)
            blocks.append((flags, [places[numbers[at].name][-1] for at in flagged]))
    return Rows(blocks, choices)


def _takes_text(feature: Feature) -> bool:
    return not isinstance(feature, Number) or bool(feature.words)


def _takes_one_matrix(encoding: Encoding) -> bool:
    """Whether training had only numbers, without names or with those of a LIBSVM file."""
    n = len(encoding.inputs)
    libsvm_names = ([*map(str, range(first, first + n)), "label"] for first in (0, 1))
    unnamed = not encoding.header or (bool(encoding.targets) and encoding.names in libsvm_names)
    return unnamed and not any(map(_takes_text, encoding.features))


def _input_names(columns: list[str], outputs: Collection[str]) -> list[str]:
    """The columns' own names. One that is empty or an output's gains "_input"."""
    names = list(columns)
    for at, name in enumerate(columns):
        if not name or name in outputs:
            while not name or name in outputs or name in names:
                name += "_input"
            names[at] = name
    return names


def _form(feature: Feature, version: int) -> str:
    """What a column's input takes, as its description in the file."""
    if not isinstance(feature, Number):
        return f"{'a category' if isinstance(feature, Text) else 'a date'}; empty is a gap"
    if feature.words:
        return f"a number or one of {', '.join(feature.words)}; empty is a gap"
    unit = "seconds" if feature.kind == "duration" else feature.style
    unit = "" if unit == "%" and version > 1 else unit  # 80% is 0.8
    return f"a number{f' in {unit}' if unit else ''}; NaN is a gap"


def _warn_of_names_like_gaps(feature: Number | Text) -> None:
    names = feature.known if isinstance(feature, Text) else feature.words
    for name in set(names).intersection(GAPS_AS_TEXT):
        warnings.warn(
            f"{feature.name!r} has the value {name!r}, which is also the text that ONNX Runtime "
            f"makes of a missing {name}. The graph takes it as that value; feed a gap in this "
            "column as an empty string",
            stacklevel=5,
        )


def _bounded_and_filled(
    raw: Tensor, features: Sequence[Number], missing: Collection[str]
) -> tuple[Tensor, Tensor]:
    """The values, and which of them were gaps."""
    gaps = raw.is_nan()
    if any(f.ticks for f in features):
        gaps = gaps | raw.equals([0 if f.ticks else np.nan for f in features])
    for code in numbers_among(missing):
        gaps = gaps | raw.equals(code)
    low, high = np.array([f.bounds for f in features]).T
    below, above = np.array([f.beyond for f in features]).T
    values = where(raw < low, below, where(raw > high, above, raw))
    values = where(gaps, [f.fill for f in features], values)
    faults = abs(raw).equals(np.inf) | values.is_nan()  # a fill of NaN refuses gaps
    reason = "the input holds infinity, or a NaN that this model has no value for"
    return values.refusing(faults, reason), gaps


def _numbers_and_words(
    cells: Tensor, feature: Number, missing: Collection[str]
) -> tuple[Tensor, Tensor]:
    """Each cell's value, NaN for a gap, and an indicator for each word."""
    codes = category_codes(cells, list(feature.words), missing)
    is_word = codes >= 0
    meant = look_up(np.array([*feature.words.values()], float), codes.at_least(0))
    others = where(is_word, "", cells)
    numbers = numbers_in(others, feature.name)
    if feature.decimal == ",":
        reason = f"a cell of {feature.name!r} may have a point for thousands; write 1234 or 1.2340"
        numbers = numbers.refusing(fits(others, r" *[+-]?[1-9]\d?\d?\.\d{3} *"), reason)
    values = where(is_word, meant, numbers)
    return values, codes.equals(np.arange(len(feature.words))).cast(np.float64)


def _trends(days: list[Tensor], features: list[Date], encoding: Encoding) -> Tensor:
    fill, low, high = np.array([(f.fill, *f.bounds) for f in features]).T
    every = side_by_side(days)
    trends = where(every.is_nan(), fill, every).clip(low, high)
    if encoding.linked_dates:
        trends = moved_together(trends, days, features, side_by_side, where)
    return trends


def _calendar(days: Tensor, feature: Date) -> Tensor:
    gaps = days.is_nan()
    days = where(gaps, feature.fill, days)
    columns = []
    for cycle in feature.cycles:
        turns = days / CYCLES[cycle]
        angle = 2 * np.pi * (turns - turns.op("Floor"))
        columns += [sin(angle), cos(angle)]
    if feature.weekdays:
        weekday = days.op("Floor").cast(np.int64).op("Mod", np.int64(7))
        columns.append(weekday.equals(feature.weekdays).cast(np.float64))
    if feature.gaps:
        columns.append(gaps.cast(np.float64))
    return side_by_side(columns)
