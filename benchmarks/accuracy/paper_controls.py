"""Two controls that the activation paper lacks, under the usual ELM."""

from collections.abc import Iterator
from pathlib import Path

from sklearn.model_selection import KFold

import fastelm
from fastelm._selection.statistics import cross_selected
from fastelm._tools.report.tables import TextTable
from fastelm._tools.reproduce.activation_paper import load

SMALL = ("australian", "breast_cancer", "sonar", "ionosphere", "vehicle")
SCALES = [1, "auto"]


def weight_scales(out: Path) -> Iterator[TextTable]:
    """The `expected_score` of the periodic activations and of mish, at each weight scale."""
    rows = []
    for activation in ("cosine", "sine", "mish"):
        results = [
            fastelm.sweep(
                *load(name), activation, weight_scale=SCALES, n_repeats=10, random_state=0
            )
            for name in SMALL
        ]
        for place, scale in enumerate(SCALES):
            scores = [cross_selected(result.scores[:, :, place]).mean() for result in results]
            rows.append([activation, scale, *(f"{100 * score:.1f}" for score in scores)])
    yield TextTable(["activation", "weight scale", *SMALL], rows, n_labels=2)


def folds_in_time(out: Path) -> Iterator[TextTable]:
    """eye_state is one recording, so a shuffled fold has its rows' neighbours to learn from."""
    rows = []
    for folds, cv in (("shuffled", 10), ("contiguous", KFold(10))):
        result = fastelm.sweep(*load("eye_state"), "mish", [100, 1000], cv=cv, random_state=0)
        scores = [*result.summary()["mean"], result.constant_scores.mean()]
        rows.append([folds, *(f"{100 * score:.1f}" for score in scores)])
    yield TextTable(["ten folds", "L = 100", "L = 1000", "commonest training class"], rows)
