"""AutoELM on real tables, against lightly tuned LightGBM and CatBoost at its defaults."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

import fastelm
from benchmarks.accuracy import real_tables
from benchmarks.accuracy.real_tables import FIRST, NEW, Figures, Split, with_cpu_seconds
from benchmarks.accuracy.resources import in_new_process, peak_bytes, reset_peak
from fastelm._selection.coverage import coverage_by_tenths
from fastelm._tools.report.tables import TextTable

COVERAGES = (0.5, 0.9, 0.99)
SERVED_ROWS = (2_000, 20_000)


class Result(NamedTuple):
    lightgbm: Figures
    catboost: Figures
    own: Figures
    served: list[float]  # ONNX Runtime's seconds for the test rows, and bytes for the SERVED_ROWS
    coverages: list[float]  # for the COVERAGES, and for 90% in each tenth of the predictions

    @property
    def loss_ratio(self) -> float:
        return self.own.loss / min(self.lightgbm.loss, self.catboost.loss)

    @property
    def cost_ratios(self) -> list[float]:
        return [*np.divide(self.own, self.lightgbm)[1:], self.served[0] / self.own.predict]


def serve(graph: Path, X: pd.DataFrame) -> list[float]:
    """On one thread. Memory is what the runs add to the loaded session."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)

    def feed(rows: pd.DataFrame) -> dict[str, np.ndarray]:
        types = {"tensor(string)": str, "tensor(double)": float}
        return {
            each.name: rows[[each.name]].to_numpy().astype(types[each.type])
            for each in session.get_inputs()
        }

    batches = [feed(X.iloc[np.arange(n_rows) % len(X)]) for n_rows in SERVED_ROWS]
    before, peaks = reset_peak(), []
    for batch in batches:
        session.run(None, batch)
        peaks.append(peak_bytes() - before)
    return [with_cpu_seconds(partial(session.run, None, feed(X)), repeats=2)[1], *peaks]


def coverages_of(model: Any, data: Split) -> list[float]:
    X, y = data.X_test, data.y_test
    intervals = {coverage: model.predict_interval(X, coverage) for coverage in COVERAGES}
    shares = [np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])) for ends in intervals.values()]
    return [*shares, *coverage_by_tenths(y, model.predict(X), intervals[0.9])]


def result_of(name: str, out: Path) -> Result:
    data = real_tables.split(name)
    rivals = [real_tables.rival_figures(each, name, data, out) for each in real_tables.RIVALS]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model, own = real_tables.measure(real_tables.auto_elm, fastelm.save, data, path)
        fastelm.to_onnx(model, path)
        served = in_new_process(serve, path, data.X_test)
    return Result._make(
        [*rivals, own, served, [] if data.classifies else coverages_of(model, data)]
    )


def losses(results: dict[str, Result]) -> Iterator[TextTable]:
    rows = [
        [name, *(f"{each.loss:.4f}" for each in result[:3]), f"{result.loss_ratio:.3f}"]
        for name, result in results.items()
    ]
    yield TextTable(["table", "LightGBM", "CatBoost", "AutoELM", "against the better"], rows)
    rows = []
    for label, names in {
        "ames to puma32h": FIRST,
        "adult to pol": NEW,
        "all": FIRST + NEW,
    }.items():
        if ratios := [results[name].loss_ratio for name in names if name in results]:
            summary = (f"{each(ratios):.3f}" for each in (gmean, np.median, max))
            rows.append([label, *summary, f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"])
    yield TextTable(["against the better", "geometric mean", "median", "worst", "won"], rows)


def costs(results: dict[str, Result]) -> TextTable:
    rows = []
    for name, result in results.items():
        seconds = (f"{each.fit:.1f}" for each in result[:3])
        ratios = (f"{ratio:.2f}" for ratio in result.cost_ratios)
        rows.append([name, *seconds, *ratios, *(f"{peak / 1e6:.0f}" for peak in result.served[1:])])
    every = [result.cost_ratios for result in results.values()]
    for label, summary in {"geometric mean": gmean, "median": np.median, "worst": np.max}.items():
        rows.append([label, "", "", "", *(f"{r:.2f}" for r in summary(every, axis=0)), "", ""])
    header = [
        *("table", "LightGBM's fit, s", "CatBoost's", "AutoELM's"),
        *("against LightGBM: fit", "predict", "file", "ONNX Runtime against predict"),
        *(f"its MB for {n_rows:,} rows" for n_rows in SERVED_ROWS),
    ]
    return TextTable(header, rows)


def coverages(results: dict[str, Result]) -> TextTable:
    header = [f"asked {coverage:.0%}" for coverage in COVERAGES]
    header += ["90%, lowest tenth", *map(str, range(2, 10)), "highest"]
    rows = [
        [name, *(f"{share:.1%}" for share in result.coverages)]
        for name, result in results.items()
        if result.coverages
    ]
    return TextTable(["table", *header], rows)


def against_rivals(out: Path) -> Iterator[TextTable]:
    real_tables.warm_up()
    results = {name: result_of(name, out) for name in real_tables.chosen()}
    yield from losses(results)
    yield costs(results)
    if any(result.coverages for result in results.values()):
        yield coverages(results)
