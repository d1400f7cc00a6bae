"""Our readouts in the place of aeon's and reservoirpy's.

Run `pip install aeon reservoirpy`, and then `python -m benchmarks.other_libraries`.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.datasets import load_arrow_head, load_gunpoint, load_italy_power_demand
from reservoirpy.datasets import mackey_glass, to_forecasting
from reservoirpy.nodes import Reservoir, Ridge

import fastelm
from benchmarks.compare.timing import SPINNING, best_of

DATASETS = load_arrow_head, load_gunpoint, load_italy_power_demand  # they ship inside aeon
PENALTIES = np.logspace(-3, 3, 10)  # aeon's own
UNITS, WARM_UP, TRAINED = 1000, 100, 5000


def rocket_rows() -> Iterator[list[str]]:
    """Each trains on its larger split. Only the readout is timed, on the features aeon made."""
    for load in DATASETS:
        train, test = load("train"), load("test")
        (X, y), (X_test, y_test) = sorted((train, test), key=lambda part: -len(part[1]))
        theirs = MiniRocketClassifier(random_state=0).fit(X, y)
        ours = MiniRocketClassifier(estimator=fastelm.ReadoutClassifier(PENALTIES), random_state=0)
        pair = {"theirs": theirs, "ours": ours.fit(X, y)}
        H = theirs.pipeline_[:-1].transform(X)
        answers = [model.predict(X_test) for model in pair.values()]
        times = best_of(
            {k: partial(model.estimator_.fit, H, y) for k, model in pair.items()}, pause=SPINNING
        )
        yield [
            f"{load.__name__.removeprefix('load_')}, {H.shape[0]:,} x {H.shape[1]:,}",
            " / ".join(f"{model.estimator_.alpha_:.3g}" for model in pair.values()),
            " / ".join(f"{np.mean(each == y_test):.1%}" for each in answers),
            f"{np.mean(answers[0] == answers[1]):.1%}",
            " / ".join(f"{seconds:.3f}" for seconds in times.values()),
        ]


def reservoir_rows() -> Iterator[list[str]]:
    """Mackey-Glass, ten steps ahead. The reference is reservoirpy's own QR solver."""
    x, y = to_forecasting(mackey_glass(7000, seed=0), forecast=10)
    states = Reservoir(UNITS, lr=0.3, sr=0.9, seed=0).run(x)
    train, test = slice(WARM_UP, WARM_UP + TRAINED), slice(WARM_UP + TRAINED, None)
    for alpha in 1e-3, 1e-7, 1e-11:
        nodes = Ridge(alpha), Ridge(alpha, solver="qr")
        ours = fastelm.ReadoutRegressor(alpha)
        fits = [partial(each.fit, states[train], y[train]) for each in (*nodes, ours)]
        times = best_of(dict(zip(("default", "qr", "ours"), fits, strict=True)), pause=SPINNING)
        in_their_node = Ridge(Wout=ours.coef_.T, bias=ours.intercept_)
        answers = [node.run(states[test]) for node in (*nodes, in_their_node)]
        yield [
            f"{alpha:g}",
            " / ".join(f"{np.sqrt(np.mean((each - y[test]) ** 2)):.2e}" for each in answers),
            " / ".join(f"{np.abs(each - answers[1]).max():.0e}" for each in answers[::2]),
            " / ".join(f"{seconds:.3f}" for seconds in times.values()),
        ]


def show(header: list[str], rows: Iterator[list[str]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|")
    print()


if __name__ == "__main__":
    show(
        ["MiniRocket: theirs / ours", "alpha", "accuracy", "equal predictions", "fit, s"],
        rocket_rows(),
    )
    show(
        ["alpha", "RMSE: default / QR / ours", "from QR: default / ours", "fit, s: as RMSE"],
        reservoir_rows(),
    )
