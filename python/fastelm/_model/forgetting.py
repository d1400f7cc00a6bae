"""Exponential forgetting: a row's weight is multiplied by a factor for each later row."""

import math
from collections.abc import Callable

from fastelm import _core
from fastelm._backend.types import Floats

# The evidence keeps a bounded sample of rows, on which the penalty and the probabilities are
# judged. A row that has faded to this share leaves the sample, and so makes room for a recent one.
# It still counts in the sums.
_FADED = 1e-2
# At this share a row no longer moves the model, and the sums no longer give it back.
GONE = 1e-8
REMEMBERED_PER_SAMPLED = math.log(GONE) / math.log(_FADED)
# A row that has faded to this share is lost to rounding even in a QR factor, and is not read.
_VANISHED = 1e-40

AddRows = Callable[[_core.Evidence | None, Floats], _core.Evidence]


def add_with_forgetting(
    evidence: _core.Evidence | None,
    discount: float,
    weights: Floats,
    shares: Floats,
    add: AddRows,
    team: _core.Team,
) -> _core.Evidence:
    """The evidence times `discount`, and rows that have kept these `shares` of their `weights`.

    `add(evidence, weights)` adds the rows under other weights.
    """
    if discount == 1 and shares.min() == 1:
        return add(evidence, weights)
    faded = weights * shares * ((shares < _FADED) & (shares > _VANISHED))
    recent = weights * shares * (shares >= _FADED)
    discount = max(discount, _VANISHED)
    if faded.any():
        evidence = add(evidence and _core.discounted(team, evidence, discount, 0), faded)
        discount = 1
    if evidence is not None:
        least = _FADED * weights[recent > 0].min() if recent.any() else 0
        evidence = _core.discounted(team, evidence, discount, least)
    if not (recent.any() or (evidence and len(evidence.keys))):
        raise ValueError("every row that has a weight has been forgotten; raise forgetting")
    return add(evidence, recent)
