"""What a store of any version holds, in the terms of the latest."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastelm._backend.activation import activations
from fastelm._selection.metrics import ABOUT_POSITIVE
from fastelm._selection.synonyms import function_label, synonyms
from fastelm._sweep.grid import WeightScale, in_order
from fastelm._sweep.unit import Outcome
from fastelm._tools.study.database import Database
from fastelm._tools.study.identity import SHARED

# Version 1 had no choice in these, and so did not store them.
_SETTINGS_OF_VERSION_1 = {
    "fit_intercept": False,
    "class_weight": None,
    "init": "uniform",
    "direct_links": False,
    "reader": 1,
}
_FACTS_OF_VERSION_1 = {"indicator columns": "none", "sample_weight": "none", "other metrics": "[]"}
_SETTINGS_BEFORE_VERSION_3 = {"dropout": 0.0, "return_train_score": False}


class StoredUnit(NamedTuple):
    dataset: str
    function: str  # its label
    weight_scale: WeightScale
    repeat: int


class Contents:
    """Only finished work binds: a run that was refused or stopped at once leaves no claim.

    The scores of the `units` are flat. `labels` has every name that was asked for, and for a
    custom function its fingerprint.
    """

    def __init__(self, database: Database) -> None:
        rows = database.rows
        self.units: dict[StoredUnit, Outcome] = {
            StoredUnit(dataset, label, json.loads(scale), repeat): (
                failure if scores is None else np.frombuffer(scores, "<f8")
            )
            for dataset, label, scale, repeat, scores, failure in rows["units"]
        }
        self.begun = {unit.dataset for unit in self.units}
        self.functions = list(dict.fromkeys(unit.function for unit in self.units))
        self.weight_scales = in_order(unit.weight_scale for unit in self.units)
        self.settings: dict[str, str] = dict(rows["settings"]) if self.begun else {}
        self.settings.pop("weight_scale", None)  # each unit has its own
        self.facts: dict[tuple[str, str], str] = {
            (dataset, fact): value
            for dataset, fact, value in rows["datasets"]
            if dataset in self.begun
        }
        self.labels: dict[str, str | None] = {
            label: fingerprint
            for label, fingerprint in rows["activations"]
            if function_label(label) in self.functions
        }
        if database.version == 1 and self.begun:
            self._upgrade_from_version_1(database.path.parent)
        if database.version < 3 and self.begun:
            self.settings |= {name: json.dumps(v) for name, v in _SETTINGS_BEFORE_VERSION_3.items()}
        for dataset in sorted(self.begun):
            self._add_unrecorded_facts(dataset)

    def first_repeats(self, dataset: str, label: str, weight_scale: WeightScale) -> list[Outcome]:
        """The outcomes up to the first repeat that is missing."""
        key = dataset, function_label(label), weight_scale
        units = (StoredUnit(*key, repeat) for repeat in count())
        return [self.units[unit] for unit in takewhile(self.units.__contains__, units)]

    def _add_unrecorded_facts(self, dataset: str) -> None:
        """Before these were recorded, all folds shared, and the later class or 1 was positive."""
        facts = self.facts
        facts.setdefault((dataset, "scaling"), SHARED)
        names = [
            facts.get((dataset, "scoring")),
            *json.loads(facts.get((dataset, "other metrics"), "[]")),
        ]
        labels = json.loads(facts.get((dataset, "class labels"), "null")) or []
        matters = len(labels) == 2 and any(name in ABOUT_POSITIVE for name in names)
        facts.setdefault(
            (dataset, "positive class"), str(int(labels[0] != "1")) if matters else "none"
        )

    def _upgrade_from_version_1(self, folder: Path) -> None:
        self.settings |= {name: json.dumps(v) for name, v in _SETTINGS_OF_VERSION_1.items()}
        for dataset in sorted(self.begun):
            self.facts |= {(dataset, fact): value for fact, value in _FACTS_OF_VERSION_1.items()}
        # It kept only the function, such as "swish" for "silu". The names that were asked for are
        # in scores.csv, if the study ever finished; the others get their function's usual name.
        asked = [each for each in _reported(folder) if function_label(each) in self.functions]
        usual = {function_label(name): name for name in synonyms(activations())}
        covered = set(map(function_label, asked))
        rest = [usual.get(each, each) for each in self.functions if each not in covered]
        self.labels = dict.fromkeys([*asked, *rest])


def _reported(folder: Path) -> Iterable[str]:
    with (
        suppress(OSError, ValueError, KeyError, csv.Error),
        (folder / "scores.csv").open(encoding="utf-8", newline="") as file,
    ):
        return dict.fromkeys(row["activation"] for row in csv.DictReader(file, restval=""))
    return []
