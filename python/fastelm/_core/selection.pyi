from collections.abc import Callable, Iterable, Sequence

from fastelm._core.rows import Scale, _Flags, _Statistics
from fastelm._core.runtime import Team, _Indices, _Matrix

# The folds' sizes; the labels, or else the numbers (M, n) and their units; and any weights.
_Truth = tuple[_Indices, _Indices | None, _Matrix | None, _Matrix | None, _Matrix | None]

class Formula:
    is_additive: bool
    takes_probabilities: bool
    @staticmethod
    def named(name: str, n_classes: int, positive: int, /) -> Formula | None: ...
    @staticmethod
    def smoothed_accuracy() -> Formula: ...
    def finish(self, truth: _Truth, total: _Matrix, /) -> _Matrix: ...

def tally(
    team: Team, formulas: list[Formula], truth: _Truth, outputs: _Matrix, /
) -> list[_Matrix]: ...
def settle_and_tally(
    team: Team, formulas: list[Formula], truth: _Truth, outputs: _Matrix
) -> list[_Matrix]: ...
def folds_apart(
    whole: _Statistics,
    by_part: Callable[[_Indices], Iterable[_Statistics]],
    indicators: _Flags | None,
    extreme_rows: Callable[[], _Indices],
    wild_rows: Sequence[_Indices],
    least_wild_rows: int,
    fold_ids: _Indices,
    weights: _Matrix,
    scale: Scale,
    classifies: bool,
    /,
) -> list[bool]: ...
