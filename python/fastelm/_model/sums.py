"""What a file keeps of a model's evidence by default: sums that give no training row back.

The sample and its hashes are left out. Where the exact sums would give rows back, coarser ones take
their place; cpp/fastelm/evidence/coarse.hpp says when that is, and how they are made.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastelm import _core
from fastelm._backend.validation import check_count, check_flag
from fastelm._model.evidence import read_evidence, without_sample, write_evidence
from fastelm._model.fitted import Readout
from fastelm._model.forgetting import REMEMBERED_PER_SAMPLED
from fastelm._model.record import Record, require, require_keep_rows
from fastelm._model.settings import Settings

Floats = NDArray[np.float64]

# Coarse sums keep one direction for this many rows, so that no row has a direction to itself.
_ROWS_PER_DIRECTION = 5
# The sums hold the mean in H of the rows of a class, or of those that alone stir a neuron. If they
# are fewer than this, a search finds them from it.
_FEW_ROWS = 5
_ROUNDING = 1e-10  # of a sum of squares
_NEARLY_ALL = 0.999  # with this share of the weight, some rows are all that the sums tell of
# The penalty and the link of a loaded model are chosen again once this many rows have come, or as
# many as it had, and their classes make up this share of all the weight.
_ENOUGH_TO_CHOOSE, _ENOUGH_CLASSES = 256, 0.9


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
        if len(evidence.keys) < min(self.n_distinct, _ENOUGH_TO_CHOOSE):
            return True
        if not classifies or np.count_nonzero(self.spreads) < 2:  # one class taught it nothing
            return False
        sampled = evidence.sample[:, evidence.n_neurons :].any(axis=0)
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
        return without_sample(self.n_rows, mask_rate, "scatter", self.weight, self.mean, moments)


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


def without_rows(
    evidence: _core.Evidence,
    earlier: Unsampled | None,
    settings: Settings,
    readout: Readout,
    classifies: bool,
    team: _core.Team,
) -> tuple[Sums, Unsampled]:
    """The sums that may be written, of which `readout` is the solution."""
    width, (weight, mean) = evidence.n_neurons, _core.weight_and_mean(team, evidence)
    if np.sort(evidence.weights)[-2:].sum() >= _NEARLY_ALL * weight:
        require_keep_rows(False, "one or two rows make up this model")
    mean = mean.ravel()
    n_later = n_distinct = _n_distinct(evidence, weight, settings.forgetting)
    if earlier is not None:
        forgets = settings.forgetting < 1
        n_distinct = max(n_later, earlier.n_distinct + (0 if forgets else n_later))
    # Coarse sums hide no later rows until they have as many directions as there are neurons.
    outnumber = n_later > width or n_distinct >= _ROWS_PER_DIRECTION * width
    outnumber |= earlier is not None and not earlier.coarse
    singled_out = _output_singles_out(evidence, weight * mean[width:], classifies)
    singled_out |= _neuron_singles_out(evidence, weight, mean[:width])
    coarse = singled_out or not outnumber
    unsampled = Unsampled(n_distinct, coarse, target_spreads(evidence, earlier), readout)
    if coarse:
        rank = _rank(evidence, n_distinct, settings.forgetting)
        factor, remainder, cross = _core.coarsen(
            team, evidence, readout.weights, rank, singled_out, settings.expected_dropout
        )
        sums = CoarseSums(evidence.n_rows, weight, mean, factor.T, remainder.ravel(), cross.T)
        return sums, unsampled
    if evidence.form == _core.Form.none:
        form, moments = "triangle", _core.triangle_of(team, evidence).T
    else:
        form, moments = evidence.form.name, evidence.moments
    exact = without_sample(evidence.n_rows, evidence.mask_rate, form, weight, mean, moments)
    return exact, unsampled


def target_spreads(evidence: _core.Evidence, earlier: Unsampled | None) -> Floats:
    """Each target's standard deviation, (M,): in the sample, or before it if that was larger."""
    targets = evidence.sample[:, evidence.n_neurons :]
    unit = np.abs(targets).max(axis=0, initial=np.finfo(float).tiny)  # keeps the squares in range
    spreads = unit * (targets / unit).std(axis=0) if len(targets) else np.zeros(len(unit))
    return spreads if earlier is None else np.maximum(spreads, earlier.spreads)


def _n_distinct(evidence: _core.Evidence, weight: float, forgetting: float) -> int:
    """About how many rows with different features the sample stands for."""
    H = evidence.sample[:, : evidence.n_neurons]
    copies = np.unique(H, axis=0, return_counts=True)[1]
    count = float(len(copies))
    if not evidence.complete and len(H) >= _core.kept_rows:
        # The sample is uniform among the distinct rows, so they number the total weight over its
        # mean weight. Those may differ in their targets alone. Then features recur in the sample,
        # and the numbers seen once and twice tell how many were missed (Chao's estimator).
        once, twice = np.count_nonzero(copies == 1), np.count_nonzero(copies == 2)
        unseen = once * (once - 1) / (2 * (twice + 1))
        count = max(count, min(count + unseen, weight / evidence.weights.mean()))
    if not evidence.complete and forgetting < 1:
        count *= REMEMBERED_PER_SAMPLED
    return min(round(count), evidence.n_rows)


def _rank(evidence: _core.Evidence, n_distinct: int, forgetting: float) -> int:
    """The heaviest rows take the first directions, so rows count as (sum w)^2 / sum w^2."""
    weights = evidence.weights / evidence.weights.max()
    n_rows = n_distinct * weights.mean() ** 2 / np.square(weights).mean()
    if forgetting < 1:
        n_rows = min(n_rows, (1 + forgetting) / (1 - forgetting))
    return int(np.clip(n_rows / _ROWS_PER_DIRECTION, 1, evidence.n_neurons))


def _output_singles_out(evidence: _core.Evidence, totals: Floats, classifies: bool) -> bool:
    """Whether an output is the same in all rows but a very few. `totals` are the sums of w t."""
    targets, weights = evidence.sample[:, evidence.n_neurons :], evidence.weights
    if evidence.complete:
        counts = np.count_nonzero(targets != np.median(targets, axis=0), axis=0)
        return bool(((counts > 0) & (counts < _FEW_ROWS)).any())
    if not classifies:
        return False
    # A class has as many rows as its total weight over the mean weight of its sampled ones.
    sampled = targets.sum(axis=0)
    typical = np.where(sampled > 0, weights @ targets / np.maximum(sampled, 1), weights.mean())
    return bool(((totals > 0) & (np.round(totals / typical) < _FEW_ROWS)).any())


def _neuron_singles_out(evidence: _core.Evidence, weight: float, mean: Floats) -> bool:
    """The same for a column of H, as a direct link to a rare category is, or a ReLU that is off.

    With d a row's distance from the usual value, (sum w d)^2 / sum w d^2 is about the weight of
    the rows that differ, sampled or not.
    """
    H = evidence.sample[:, : evidence.n_neurons]
    if len(H) < 2 * _FEW_ROWS:  # too few to show a usual value
        return False
    usual, squares = np.median(H, axis=0), np.array(_core.neuron_squares(evidence)) / weight
    steady = np.count_nonzero(H - usual, axis=0) < _FEW_ROWS
    spread = squares - usual * (2 * mean - usual)
    few = weight * (mean - usual) ** 2 < (_FEW_ROWS - 0.5) * evidence.weights.mean() * spread
    return bool((steady & few & (spread > _ROUNDING * squares)).any())
