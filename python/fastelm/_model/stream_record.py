"""A stream's place in a model's file. Without `keep_rows`, that is only the sums of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._backend.validation import check_count, check_flag, check_penalty
from fastelm._model.drift import Drift
from fastelm._model.features import FeatureMap
from fastelm._model.fitted import Model, read_encoding, write_encoding
from fastelm._model.kept import Kept, RawRows
from fastelm._model.record import Record, require
from fastelm._model.scaling import ColumnStatistics
from fastelm._model.stream import Stream
from fastelm._model.training import Training
from fastelm._runtime.team import team

_FLAGS, _TIMES = ("stale", "scales_weights"), ("now", "settled_at", "idle")


def write_stream(stream: Stream, record: Record, n_threads: int | None) -> None:
    """What the fitted model does not hold already."""
    solved, model = stream.solved(n_threads)
    if not record.keep_rows:
        with team(n_threads) as t:
            return solved.without_rows(model.readout, t).write(record)
    solved.write(record)
    if not (stream.kept.n_rows or stream.stand_ins or stream.idle):
        return None
    fields = {name: getattr(stream, name) for name in (*_FLAGS, *_TIMES, "credit", "verbatim")}
    record.fields["stream"] = fields

    def part(name: str) -> Record:
        return record.part(fields.setdefault(name, {}), f"stream.{name}.")

    for name, training in (("training", stream.training), ("settled", stream.settled)):
        if training is solved:
            fields[name] = "solved"
        elif training is not None:
            training.features.write(part(name))
            write_encoding(training.encoding, part(name))
            training.write(part(name))
    if stream.kept.n_rows:
        stream.kept.joined().write(part("kept"))
    if stream.stand_ins:
        stream.stand_ins.write(part("stand_ins"))
    for name, statistics in stream.drift._asdict().items() if stream.drift else ():
        part(name).put(columns=np.array(statistics[:-1]), weight=np.array([statistics.weight]))
    return None


def read_stream(record: Record, model: Model) -> Stream:
    solved = Training.read(record, model.features, model.encoding, model)
    if "stream" not in record.fields:
        return _of_earlier_version(record, solved, model).solved_as(solved, model)
    fields = record.fields["stream"]

    def part(name: str) -> Record:
        return record.part(fields[name], f"stream.{name}.")

    def training(name: str) -> Training:
        if fields[name] == "solved":
            return solved
        features = FeatureMap.read(part(name))
        return Training.read(part(name), features, read_encoding(part(name), features), model)

    def rows(name: str) -> RawRows:
        return _read_rows(part(name), model)

    def statistics(name: str) -> ColumnStatistics:
        columns = part(name).take("columns", len(ColumnStatistics._fields) - 1, None)
        return ColumnStatistics._make([*columns, part(name).take("weight", 1).item()])

    require("settled" in fields or "kept" in fields, "its stream has no rows")
    drift = Drift(statistics("reviewed"), statistics("current")) if "current" in fields else None
    scalars: dict[str, Any] = {name: check_flag(fields[name], name) for name in _FLAGS}
    scalars |= {name: check_penalty(fields[name], name) for name in _TIMES}
    stream = Stream(
        training("training"),
        training("settled") if "settled" in fields else None,
        Kept.of(rows("kept")) if "kept" in fields else Kept(),
        rows("stand_ins") if "stand_ins" in fields else None,
        drift,
        credit=check_count(fields["credit"], "credit", 0),
        verbatim=check_flag(fields.get("verbatim", False), "verbatim"),
        **scalars,
    )
    return stream.solved_as(solved, model)


def _of_earlier_version(record: Record, solved: Training, model: Model) -> Stream:
    """Versions 1 and 2 hold a short stream's rows encoded, which are raw if they are numbers."""
    if "n_first_rows" not in record.fields or not model.encoding.plain or model.encoding.targets:
        return Stream(solved, solved)
    first = _read_rows(record.part({}, "first."), model)
    times = -np.log(solved.settings.forgetting) * np.arange(len(first))
    first = replace(first, X=first.X.toarray(), times=times)[np.flatnonzero(first.weights)]
    return Stream(solved, None, Kept.of(first), stale=True, now=float(times[-1]))


def _read_rows(record: Record, model: Model) -> RawRows:
    return RawRows.read(record, model.encoding, model.meaning.classes, len(model.readout.intercept))
