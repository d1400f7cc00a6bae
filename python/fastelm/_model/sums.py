"""What a file keeps of a model's evidence by default: sums that give no training row back.

The sample and its hashes are left out. Where the exact sums would give rows back, coarser ones take
their place; cpp/fastelm/evidence/safe_sums.hpp says when that is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.types import Floats
from fastelm._backend.validation import check_count, check_flag
from fastelm._model.evidence import assembled, read_evidence, write_evidence
from fastelm._model.fitted import Readout
from fastelm._model.record import Record, require

# The penalty and the link of a loaded model are chosen again once this many rows have come, or as
# many as it had, and their classes make up this share of all the weight.
_ENOUGH_TO_CHOOSE, _ENOUGH_CLASSES = 256, 0.9
# This many rows of classes that it never had are enough, since its choice did not allow for those.
_ENOUGH_OF_NEW_CLASSES = 16


@dataclass(frozen=True, eq=False)
class Unsampled:
    """What is known of the rows that came before a `save`, none of which is in the sample.

    `n_distinct` counts those that differ in their features, `coarse` says whether their sums are,
    `spreads` (M,) are their targets' standard deviations, and `readout` was chosen on them.
    """

    n_distinct: int
    coarse: bool
    spreads: Floats
    readout: Readout

    def still_chooses(self, evidence: _core.Evidence, classifies: bool) -> bool:
        """Whether the later rows, in the sample, are too few or too one-sided to choose again."""
        targets = evidence.sample[:, evidence.n_neurons :]
        if classifies and targets[:, self.spreads == 0].sum() >= _ENOUGH_OF_NEW_CLASSES:
            return False
        if len(targets) < min(self.n_distinct, _ENOUGH_TO_CHOOSE):
            return True
        if not classifies or np.count_nonzero(self.spreads) < 2:  # one class taught it nothing
            return False
        sampled = targets.any(axis=0)
        return bool(evidence.mean.ravel()[evidence.n_neurons :] @ sampled < _ENOUGH_CLASSES)

    def with_new_outputs(self, places: NDArray[np.intp]) -> Unsampled:
        link = self.readout.link
        if link.slopes:
            slopes, offsets = np.insert([link.slopes, link.offsets], places, 0, axis=1).tolist()
            link = replace(link, slopes=tuple(slopes), offsets=tuple(offsets))
        spreads = np.insert(self.spreads, places, 0)
        return replace(self, spreads=spreads, readout=replace(self.readout, link=link))

    def write(self, record: Record) -> None:
        record.fields["unsampled"] = {"n_distinct": self.n_distinct, "coarse": self.coarse}
        record.put(target_spreads=self.spreads)

    @classmethod
    def read(cls, record: Record, readout: Readout, n_outputs: int) -> Unsampled:
        fields = record.fields["unsampled"]
        return cls(
            check_count(fields["n_distinct"], "n_distinct"),
            check_flag(fields["coarse"], "coarse"),
            record.take("target_spreads", n_outputs),
            readout,
        )


@dataclass(frozen=True, eq=False)
class CoarseSums:
    """The scatter `factor' factor + diag(remainder)`, and `cross` (M, L) for the targets.

    They stay in this form until more rows come, since it needs no L x L matrix.
    """

    n_rows: int
    weight: float
    mean: Floats
    factor: Floats
    remainder: Floats
    cross: Floats

    def evidence(self, mask_rate: float, team: _core.Team) -> _core.Evidence:
        moments = _core.coarse_moments(team, self.factor.T, self.remainder, self.cross.T).T
        fields = {"n_neurons": len(self.remainder), "n_rows": self.n_rows, "weight": self.weight}
        how = {"form": "scatter", "mask_rate": mask_rate, "complete": False}
        return assembled(fields | how, {"mean": self.mean, "moments": moments})


Sums = _core.Evidence | CoarseSums


def write_sums(sums: Sums, record: Record) -> None:
    if isinstance(sums, _core.Evidence):
        return write_evidence(sums, record)
    record.fields["evidence"] = {"n_rows": sums.n_rows, "weight": sums.weight, "form": "coarse"}
    part = record.part({}, "evidence.")
    part.put(mean=sums.mean, factor=sums.factor, remainder=sums.remainder, cross=sums.cross)


def read_sums(record: Record, n_neurons: int, n_outputs: int, mask_rate: float) -> Sums:
    part = record.part(record.fields["evidence"], "evidence.")
    n_rows, weight = check_count(part.fields["n_rows"], "n_rows"), part.fields["weight"]
    require(n_rows < 2**62, "it has seen too many rows")
    require(0 < weight < np.inf or part.fields["form"] == "none", "its rows have no weight")
    if part.fields["form"] != "coarse":
        return read_evidence(part, n_neurons, n_outputs, mask_rate)
    return CoarseSums(
        n_rows,
        weight,
        part.take("mean", n_neurons + n_outputs),
        part.take("factor", None, n_neurons),
        part.take("remainder", n_neurons),
        part.take("cross", n_outputs, n_neurons),
    )
