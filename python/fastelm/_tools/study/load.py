"""`load_study`: a study's results from its store alone."""

from __future__ import annotations

import json
import os
import warnings
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fastelm._backend.types import Json
from fastelm._runtime.text import terminal_text
from fastelm._selection.splits import Split
from fastelm._sweep import SweepResult
from fastelm._sweep.design import one_or_all
from fastelm._sweep.grid import in_order
from fastelm._sweep.loop import assemble
from fastelm._tools.study.contents import Contents
from fastelm._tools.study.database import FILE_NAME, damaged, read_only
from fastelm._tools.study.result import StudyResult

_Tables = dict[str, list[tuple[Any, ...]]]


def load_study(folder: str | os.PathLike[str]) -> StudyResult:
    """Reopen the study that `study(..., out=folder)` stored. It needs no data, and writes nothing.

    The result has every stored dataset, activation and weight scale. A study that is running or
    was stopped gives, with a warning, the repeats that all of a dataset's activations have
    finished, and NaN at a weight scale that one of them has not begun.

    Raises
    ------
    FileNotFoundError
        If the folder has no study.sqlite.
    ValueError
        If the store is damaged, from a newer format, or without finished work.

    Examples
    --------
    >>> import fastelm
    >>> datasets = {"cancer": fastelm.load_dataset("breast_cancer")}
    >>> _ = fastelm.study(datasets, "mish", [2, 20], out="results", random_state=0)
    >>> fastelm.load_study("results")["cancer"].best.n_hidden
    20
    """
    path = Path(folder)
    path = path if path.name == FILE_NAME else path / FILE_NAME
    if not path.is_file():
        raise FileNotFoundError(
            f"{folder} holds no study: there is no {FILE_NAME}. Give the folder that was `out`."
        )
    database = read_only(path)
    results = {}
    try:
        stored = Contents(database)
        for name in dict.fromkeys(dataset for dataset, _ in stored.facts):
            if (result := _sweep_of(name, stored, database.rows)) is not None:
                results[name] = result
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(path, f"its tables disagree ({error!a})") from error
    if not results:
        raise ValueError(f"The study in {folder} has finished no work yet. Run it again to resume.")
    if unfinished := _unfinished(stored):
        warnings.warn(
            f"The study in {folder} is unfinished for {terminal_text(', '.join(unfinished))}, so "
            "the result has only the activations and weight scales that have a first repeat, and "
            "the repeats that all of them have. Run the study again to finish it.",
            stacklevel=2,
        )
    return StudyResult(results)


def _sweep_of(name: str, stored: Contents, rows: _Tables) -> SweepResult | None:
    finished = {
        (label, scale): stored.first_repeats(name, label, scale)
        for label, scale in product(stored.labels, stored.weight_scales)
    }
    n_repeats = min(filter(None, map(len, finished.values())), default=0)
    if not n_repeats:
        return None
    outcomes = {pair: repeats[:n_repeats] for pair, repeats in finished.items() if repeats}
    labels = list(dict.fromkeys(label for label, _ in outcomes))
    settings = {key: json.loads(value) for key, value in stored.settings.items() if key != "reader"}
    metrics = [stored.facts[name, "scoring"], *json.loads(stored.facts[name, "other metrics"])]
    description = _description(name, stored, rows, settings["cv"])
    settings |= description.pop("settings")
    settings = {"activation": labels, **settings, "n_repeats": n_repeats}
    settings["weight_scale"] = one_or_all(in_order(scale for _, scale in outcomes))

    splits: dict[int, list[Split]] = defaultdict(list)
    constants: dict[int, list[float]] = defaultdict(list)
    for _, repeat, _, places, folds, constant in sorted(r for r in rows["splits"] if r[0] == name):
        subset = slice(None) if places is None else np.frombuffer(places, "<i8")
        splits[repeat].append(Split(subset, np.frombuffer(folds, "<i4")))
        constants[repeat].extend(np.frombuffer(constant, "<f8"))
    known = range(n_repeats) if len(splits) >= n_repeats else range(0)
    return assemble(
        outcomes,
        metrics,
        settings=settings,
        splits=[splits[repeat] for repeat in known],
        constant_scores=np.array([constants[repeat] for repeat in known]),
        **description,
    )


def _description(name: str, stored: Contents, rows: _Tables, cv: int | str) -> Json:
    """What `Dataset.description` gave or, for a dataset of version 1, as much as can be known."""
    for dataset, text in rows["descriptions"]:
        if dataset == name:
            return json.loads(text)
    task, metric = stored.facts[name, "task"], stored.facts[name, "scoring"]
    return {
        "n_rows": None,
        "n_features": None,
        "n_train": np.nan,
        "n_test": np.nan,
        "disjoint_folds": isinstance(cv, int),
        "settings": {"task": task, "scoring": metric},
    }


def _unfinished(stored: Contents) -> list[str]:
    """The datasets with fewer units than the study's activations, scales and repeats call for."""
    n_repeats = 1 + max(unit.repeat for unit in stored.units)
    whole = len(stored.functions) * len(stored.weight_scales) * n_repeats
    counts = Counter(unit.dataset for unit in stored.units)
    return sorted(name for name, count in counts.items() if count < whole)
