"""Evidence is what a readout needs of some rows. The core holds it; here it becomes arrays.

It has the rows' total weight, mean and centred moments, and a bounded sample of the rows on which
held-out errors are measured. `_core.merge` gives the evidence of two sets of rows together.
"""

import copyreg
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Json
from fastelm._backend.validation import check_flag
from fastelm._model.copies import related_rows
from fastelm._model.record import Record, require
from fastelm._model.targets import Meaning, Targets

_Arrays = dict[str, NDArray[Any]]


def related_in_sample(
    evidence: _core.Evidence, alpha: float | None, meaning: Meaning, team: _core.Team
) -> tuple[list[int], list[float]]:
    """The sample's related rows, by their hidden outputs, as `_core.with_groups` takes them."""
    width, weights = evidence.n_neurons, evidence.weights
    if not copies_matter(alpha, meaning.classifies):
        return [], []
    H, T = evidence.sample[:, :width], evidence.sample[:, width:]
    targets = Targets(T) if meaning.classes is None else Targets(T.argmax(axis=1), meaning.classes)
    groups, held_weights = related_rows(H, team, weights).for_leave_one_out(targets, weights)
    return groups.tolist(), held_weights.tolist()


def copies_matter(alpha: float | None, classifies: bool) -> bool:
    """Whether a fit holds rows out at all: to choose its penalty, or to calibrate."""
    return alpha is None or classifies


def write_evidence(evidence: _core.Evidence, record: Record) -> None:
    fields, arrays = _taken_apart(evidence)
    if len(evidence.keys):
        assert record.keep_rows
    else:
        arrays = {name: arrays[name] for name in ("mean", "moments")}
    record.fields["evidence"] = {
        key: fields[key] for key in ("n_rows", "complete", "weight", "form")
    }
    record.part({}, "evidence.").put(**arrays)


def read_evidence(part: Record, n_neurons: int, n_outputs: int, rate: float) -> _core.Evidence:
    """`rate` is that of the sampled dropout under which it was gathered."""
    n_rows, form, weight = (part.fields[name] for name in ("n_rows", "form", "weight"))
    require(form in _core.Form.__members__, "its evidence is of an unknown form")
    complete, length = check_flag(part.fields["complete"], "complete"), n_neurons + n_outputs
    require(complete or form != "none", "its evidence is incomplete")
    arrays = {
        "mean": part.take("mean", length),
        "moments": part.take("moments", length, 0 if form == "none" else n_neurons),
    }
    if complete or part.has("sample"):
        weights = arrays["weights"] = part.take("weights", None)
        require(len(weights) and weights[0] > 0 and weights.min() >= 0, "its sample has no weight")
        arrays["keys"] = part.take("keys", len(weights), dtype=np.uint64)
        arrays["sample"] = part.take("sample", len(weights), length)
    fields = {"n_neurons": n_neurons, "n_rows": n_rows, "mask_rate": rate, "complete": complete}
    return assembled(fields | {"form": form, "weight": weight}, arrays)


def _taken_apart(evidence: _core.Evidence) -> tuple[Json, _Arrays]:
    names = "n_neurons", "n_rows", "mask_rate", "complete", "weight"
    fields = {name: getattr(evidence, name) for name in names} | {"form": evidence.form.name}
    arrays = {name: getattr(evidence, name) for name in ("keys", "weights", "sample")}
    if evidence.form == _core.Form.none:
        length = evidence.n_neurons + evidence.n_outputs
        return fields, arrays | {"mean": np.zeros(length), "moments": np.empty((length, 0))}
    # Rows of weight zero fill the sample's empty places, so a stream's size never changes.
    spare = max(_core.kept_rows - len(evidence.keys), 0)
    arrays = {name: np.pad(a, [(0, spare), (0, 0)][: a.ndim]) for name, a in arrays.items()}
    return fields, arrays | {"mean": evidence.mean.ravel(), "moments": evidence.moments}


def assembled(fields: Json, arrays: _Arrays) -> _core.Evidence:
    """The arrays may be only the sums: the `mean`, (L + M,), and the `moments`, (L + M, L)."""
    form, sample = _core.Form.__members__[fields["form"]], np.empty((0, len(arrays["mean"])))
    arrays = {"keys": np.empty(0, np.uint64), "weights": np.empty(0), "sample": sample} | arrays
    return _core.Evidence(**fields | {"form": form}, **{k: a.T for k, a in arrays.items()})


copyreg.pickle(_core.Evidence, lambda evidence: (assembled, _taken_apart(evidence)))
