"""What must stay the same for a study to resume, as text that can be stored and compared.

These values are part of the store's format: changing how one is computed needs a new version.
"""

from __future__ import annotations

import hashlib
import json

import numpy as np

from fastelm._runtime.team import ONE_THREAD
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design

SHARED = "shared"  # the fact "scaling", where every fold takes the encoding of all the rows

_FIXED = (
    "n_hidden",
    "alpha",
    "scale",
    "scale_per_fold",
    "dropout",
    "return_train_score",
    "random_state",
    "protocol",
    "fit_intercept",
    "class_weight",
    "init",
    "direct_links",
)


def design_facts(design: Design) -> dict[str, str]:
    """The settings that every unit depends on, as JSON. The units' own may grow."""
    settings = design.settings()
    facts = {name: settings[name] for name in _FIXED}
    # A splitter's repr can change with scikit-learn, so it is known by the folds that it gives.
    facts["cv"] = design.cv if isinstance(design.cv, int) else "a splitter"
    return {name: json.dumps(value) for name, value in facts.items()}


def dataset_facts(data: Dataset) -> dict[str, str]:
    """The facts about one dataset, each before those that follow from it."""
    classes, indicators = data.targets.classes, data.encoding.indicators
    facts = {
        "sample_weight": "none" if data.sample_weight is None else _digest(data.sample_weight),
        "X": _digest_of_X(data),
        "task": data.targets.task,
        "y": _digest(data.targets.values),
        "class labels": json.dumps(
            None if classes is None else list(map(_label, classes.tolist()))
        ),
        "groups": "none" if data.groups is None else _digest(data.groups),
        "scoring": data.metrics[0].name,
        "other metrics": json.dumps([metric.name for metric in data.metrics[1:]]),
        "positive class": next((str(m.positive) for m in data.metrics if m.about_positive), "none"),
        "indicator columns": _digest(indicators) if indicators.any() else "none",
        "scaling": SHARED if data.design.as_in_papers else "by fold where needed",
    }
    every_row = np.arange(data.n_rows)
    for repeat, splits in enumerate(data.repeats):
        arrays = (array for split in splits for array in (every_row[split.rows], split.fold_ids))
        facts[f"cv (the folds of repeat {repeat})"] = _digest(*arrays)
    return facts


def sharing_changes_nothing(data: Dataset, repeat: int) -> bool:
    """Whether a repeat gets the scores that it would get if its scaling were `SHARED`."""
    for split, apart in zip(data.repeats[repeat], data.apart[repeat], strict=True):
        for fold in np.flatnonzero(apart).tolist():
            if split.is_partition and not data.design.scale_per_fold:
                return False
            # The fold has its own scaling either way, so only its own encoding could matter.
            own = data.encoded.learnt_from(data.seen(split.alone(fold)), ONE_THREAD).X
            if own.shape != data.X.shape or (own != data.X).sum():
                return False
    return True


def _label(value: object) -> str:
    """Text that is the same whether a whole number was read as an int or as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(json.dumps(array.shape).encode())
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()


def _digest_of_X(data: Dataset) -> str:
    """What `_digest` would give for a dense copy."""
    digest = hashlib.sha256(json.dumps(data.X.shape).encode())
    for block in data.blocks():
        digest.update(block.astype("<f8", copy=False).data)
    return digest.hexdigest()
