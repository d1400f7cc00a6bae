"""Evidence is what a readout needs of some rows. The core holds it; here it becomes arrays.

It has the rows' total weight, mean and centred moments, and a bounded sample of the rows on which
held-out errors are measured. `_core.merge` gives the evidence of two sets of rows together.
"""

import copyreg
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._arrays.validation import check_count, check_flag, check_penalty
from fastelm._model.copies import related_rows
from fastelm._model.record import Record, require
from fastelm._model.rows import Rows
from fastelm._model.targets import Targets

_Arrays = dict[str, NDArray[Any]]

# With this many rows for each neuron, a few copies of a row hardly pull the fit towards it.
_AMPLE_ROWS = 20


def keep_copies_together(
    examples: _core.TrainingRows, rows: Rows, width: int, alpha: float | None, team: _core.Team
) -> None:
    """Have a fit of `width` neurons hold out near copies together, where that could matter."""
    calibrates = rows.targets.classes is not None and len(rows.weights) < _AMPLE_ROWS * width
    if alpha is None or calibrates:
        related = rows.related_if_many(team)
        examples.set_related(*related.for_leave_one_out(rows.targets, rows.weights))


def solve_stream(
    team: _core.Team, evidence: _core.Evidence, penalty: _core.Penalty, task: _core.Task
) -> _core.Readout:
    """A stream's rows are gone, so near copies are sought among its sampled hidden outputs."""
    width, groups = evidence.n_neurons, None
    if (penalty.alpha is None or task.calibrates) and evidence.n_rows < _AMPLE_ROWS * width:
        H, T = evidence.sample[:, :width], evidence.sample[:, width:]
        classes = Targets(T.argmax(axis=1), np.arange(T.shape[1]))
        related = related_rows(H, team, evidence.weights)
        groups = related.for_leave_one_out(
            classes if task.calibrates else Targets(T), evidence.weights
        )[0]
    if groups is not None and len(groups):
        evidence = _core.with_groups(team, evidence, groups.tolist(), [])
        if not evidence.complete:
            warnings.warn(
                "the stream has nearly equal rows, and too many to hold them out together, so "
                "alpha='auto' may be too small and probabilities too confident; use fit, or give "
                "alpha a number",
                stacklevel=2,
            )
    return _core.solve_evidence(team, evidence, penalty, task)


def write_evidence(evidence: _core.Evidence, record: Record) -> None:
    fields, arrays = _taken_apart(evidence)
    record.fields["evidence"] = {
        key: fields[key] for key in ("n_rows", "complete", "weight", "form")
    }
    record.part({}, "evidence.").put(**arrays)


def read_evidence(record: Record, n_neurons: int, n_outputs: int, rate: float) -> _core.Evidence:
    """`rate` is that of the sampled dropout under which it was gathered."""
    part, length = record.part(record.fields["evidence"], "evidence."), n_neurons + n_outputs
    require(part.fields["form"] in _core.Form.__members__, "its evidence is of an unknown form")
    fields = {
        "n_neurons": n_neurons,
        "n_rows": check_count(part.fields["n_rows"], "n_rows"),
        "mask_rate": rate,
        "complete": check_flag(part.fields["complete"], "complete"),
        "form": part.fields["form"],
        "weight": check_penalty(part.fields["weight"], "weight"),
    }
    has_moments, weights = fields["form"] != "none", part.take("weights", None)
    require(len(weights) and weights[0] > 0 and weights.min() >= 0, "its sample has no weight")
    require(fields["weight" if has_moments else "complete"], "its evidence is incomplete")
    require(fields["n_rows"] < 2**62, "it has seen too many rows")
    arrays = {
        "weights": weights,
        "keys": part.take("keys", len(weights), dtype=np.uint64),
        "sample": part.take("sample", len(weights), length),
        "mean": part.take("mean", length),
        "moments": part.take("moments", length, n_neurons if has_moments else 0),
    }
    return _assembled(fields, arrays)


def with_new_outputs(evidence: _core.Evidence, places: NDArray[np.intp]) -> _core.Evidence:
    """Insert, before these outputs, targets that have been zero in every row so far."""
    fields, arrays = _taken_apart(evidence)
    for name, axis in (("sample", 1), ("mean", 0), ("moments", 0)):
        arrays[name] = np.insert(arrays[name], evidence.n_neurons + places, 0, axis)
    return _assembled(fields, arrays)


def with_smaller_sample(evidence: _core.Evidence, capacity: int) -> _core.Evidence:
    """Keep the `capacity` first rows of the sample, unless it is all that the evidence has."""
    if evidence.form == _core.Form.none or len(evidence.keys) <= capacity:
        return evidence
    fields, arrays = _taken_apart(evidence)
    arrays |= {name: arrays[name][:capacity] for name in ("keys", "weights", "sample")}
    return _assembled(fields | {"complete": False}, arrays)


def _taken_apart(evidence: _core.Evidence) -> tuple[dict[str, Any], _Arrays]:
    names = "n_neurons", "n_rows", "mask_rate", "complete", "weight"
    fields = {name: getattr(evidence, name) for name in names} | {"form": evidence.form.name}
    arrays = {name: getattr(evidence, name) for name in ("keys", "weights", "sample")}
    if evidence.form != _core.Form.none:
        # Rows of weight zero fill the sample's empty places, so a stream's size never changes.
        spare = max(_core.kept_rows - len(evidence.keys), 0)
        arrays = {k: np.pad(a, [(0, spare), (0, 0)][: a.ndim]) for k, a in arrays.items()}
    if evidence.form == _core.Form.none:
        length = evidence.n_neurons + evidence.n_outputs
        return fields, arrays | {"mean": np.zeros(length), "moments": np.empty((length, 0))}
    return fields, arrays | {"mean": evidence.mean.ravel(), "moments": evidence.moments}


def _assembled(fields: dict[str, Any], arrays: _Arrays) -> _core.Evidence:
    form = _core.Form.__members__[fields["form"]]
    return _core.Evidence(**fields | {"form": form}, **{k: a.T for k, a in arrays.items()})


copyreg.pickle(_core.Evidence, lambda evidence: (_assembled, _taken_apart(evidence)))
