"""Resuming: compare a run with the stored study, and keep the run's finished units."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from fastelm._backend.activation import CustomActivation
from fastelm._selection.synonyms import function_label
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.grid import setting_text
from fastelm._sweep.loop import units_of
from fastelm._sweep.unit import Outcome, Unit
from fastelm._tools.study.contents import Contents, StoredUnit
from fastelm._tools.study.database import Database
from fastelm._tools.study.identity import (
    SHARED,
    dataset_facts,
    design_facts,
    sharing_changes_nothing,
)

# The version of the rules by which data is read and split. It is stored to explain a refusal.
_READER = 3
_EARLIER_RULES = (
    " (perhaps only because an earlier fastelm began it, which read files, scaled folds, or "
    "treated copies, wild cells or the positive class otherwise; load_study still opens it)"
)
_SETTING_NAMES = {
    "n_hidden": "n_hidden (the sizes)",
    "cv": "cv (the folds)",
    "random_state": "random_state (the seed)",
}


class Store:
    """The settings, the identity of each dataset, and the outcome of each finished unit."""

    def __init__(self, database: Database) -> None:
        self._database, self._stored = database, Contents(database)

    def continuing(self, design: Design, keeps_seed: bool) -> Design:
        """The design with the stored seed and choice of intercept, where it leaves those open."""
        stored = {name: json.loads(value) for name, value in self._stored.settings.items()}
        if keeps_seed:
            design = replace(design, seed=stored.get("random_state", design.seed))
        if design.fit_intercept == "auto":
            design = replace(design, fit_intercept=stored.get("fit_intercept", "auto"))
        return design

    def resume(
        self, design: Design, datasets: Mapping[str, Dataset], command: str | None = None
    ) -> dict[Unit, Outcome]:
        """Refuse what differs from the stored study, record what is new, return what is done.

        `command` is kept for a report that has to say how it was made.
        """
        database, stored = self._database, self._stored
        settings = design_facts(design)
        facts = {
            (name, fact): value
            for name, data in datasets.items()
            for fact, value in dataset_facts(data).items()
        }
        labels = {
            str(each): each.fingerprint if isinstance(each, CustomActivation) else None
            for each in design.activations
        }
        for name, data in datasets.items():
            self._reconcile_scaling(name, data, facts)
        self._refuse_changes(settings, facts, labels)
        notes = {"reader": str(_READER)} | stored.settings
        if command is not None:
            notes["command"] = json.dumps(command)

        database.prepare_for_writing()
        with database.transaction():
            for table in ("settings", "datasets", "activations"):
                database.clear(table)
            database.put("settings", (notes | settings).items())
            database.put("datasets", ((*key, fact) for key, fact in (stored.facts | facts).items()))
            database.put("activations", (stored.labels | labels).items())
            for name, data in datasets.items():
                if name not in stored.begun:
                    database.clear("splits", dataset=name)
                database.put("descriptions", [(name, json.dumps(data.description()))])
                database.put("splits", _split_rows(name, data))

        done: dict[Unit, Outcome] = {}
        for name, data in datasets.items():
            for unit in units_of(name, design):
                outcome = stored.units.get(StoredUnit(name, str(unit.activation), *unit[2:]))
                if isinstance(outcome, np.ndarray):
                    done[unit] = outcome.reshape(data.outcome_shape)
                # A custom function that failed gets another try, since it may have been mended.
                elif outcome is not None and labels.get(str(unit.activation)) is None:
                    done[unit] = outcome
        return done

    def left_out(self, design: Design, names: Iterable[str]) -> list[str]:
        """The stored datasets, activations and weight scales that a run would not cover."""
        functions = {function_label(str(each)) for each in design.activations}
        scales = [each for each in self._stored.weight_scales if each not in design.weight_scales]
        return [
            *sorted(self._stored.begun.difference(names)),
            *(label for label in self._stored.labels if function_label(label) not in functions),
            *(f"weight_scale={setting_text(scale)}" for scale in scales),
        ]

    def commit(self, outcomes: Mapping[Unit, Outcome]) -> None:
        """Store finished units, all or none of them, and wait until they are on disk."""
        rows = [
            (dataset, str(activation), json.dumps(scale), repeat, *_encode(outcome))
            for (dataset, activation, scale, repeat), outcome in outcomes.items()
        ]
        with self._database.transaction():
            self._database.put("units", rows)

    def _reconcile_scaling(
        self, name: str, data: Dataset, facts: dict[tuple[str, str], str]
    ) -> None:
        """Let scores from a shared scaling stand, if this run's rule would give the same ones."""
        key, stored = (name, "scaling"), self._stored
        if stored.facts.get(key) != SHARED or facts[key] == SHARED:
            return
        begun = {unit.repeat for unit in stored.units if unit.dataset == name}
        examined = begun.intersection(range(len(data.repeats)))
        if all(sharing_changes_nothing(data, repeat) for repeat in examined):
            stored.facts[key] = facts[key] = facts[key] if examined == begun else SHARED

    def _refuse_changes(
        self,
        settings: dict[str, str],
        facts: dict[tuple[str, str], str],
        labels: dict[str, str | None],
    ) -> None:
        stored = self._stored
        changes = [
            f"{_SETTING_NAMES.get(name, name)} was {_brief(stored.settings[name])} and is now "
            f"{_brief(value)}"
            for name, value in settings.items()
            if stored.settings.get(name, value) != value
        ]
        if not changes:
            # Facts come in order of cause, so a dataset's first difference is the one to name.
            first: dict[str, str] = {}
            for (name, fact), value in facts.items():
                if stored.facts.get((name, fact), value) != value:
                    first.setdefault(name, fact)
            changes = [f"{fact} of dataset {name!r} changed" for name, fact in first.items()]
            if changes and int(stored.settings.get("reader", _READER)) < _READER:
                changes[-1] += _EARLIER_RULES
        scored = {u.function for u, outcome in stored.units.items() if not isinstance(outcome, str)}
        changes += [
            f"the function of the activation {label!r} changed (to add it beside the stored one, "
            "give it a new name with Activation.custom)"
            for label, fingerprint in labels.items()
            if label in scored and stored.labels.get(label) != fingerprint
        ]
        if changes:
            raise ValueError(
                f"{self._database.path.parent} holds a different study: {'; '.join(changes)}. "
                "Restore that to resume it, or choose another folder."
            )


def _split_rows(name: str, data: Dataset) -> Iterator[tuple[str | int | bytes | None, ...]]:
    for repeat, splits in enumerate(data.repeats):
        ends = np.cumsum([len(split.test_sizes) for split in splits])
        constants = np.split(data.constant_scores[repeat], ends[:-1])
        for place, (split, constant) in enumerate(zip(splits, constants, strict=True)):
            rows = None if isinstance(split.rows, slice) else split.rows.astype("<i8").tobytes()
            folds = split.fold_ids.astype("<i4").tobytes()
            yield name, repeat, place, rows, folds, constant.astype("<f8").tobytes()


def _encode(outcome: Outcome) -> tuple[bytes | None, str | None]:
    return (None, outcome) if isinstance(outcome, str) else (outcome.astype("<f8").tobytes(), None)


def _brief(stored: str) -> str:
    value = json.loads(stored)
    if isinstance(value, list) and len(value) > 6:
        return f"[{value[0]}, {value[1]}, ..., {value[-1]}] ({len(value)} values)"
    return repr(value)
