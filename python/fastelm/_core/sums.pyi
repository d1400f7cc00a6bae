from fastelm._core.readout import Evidence
from fastelm._core.runtime import Team, _Matrix

class Provenance:
    def __init__(
        self,
        classifies: bool,
        n_earlier: int,
        earlier_exact: bool,
        forgetting: float,
        remembered_per_sampled: float,
        expected_dropout: float,
    ) -> None: ...

# The weight, mean, factor, remainder and cross of coarse sums.
_Coarse = tuple[float, _Matrix, _Matrix, _Matrix, _Matrix]

def safe_sums(
    team: Team, evidence: Evidence, weights: _Matrix, provenance: Provenance, /
) -> tuple[int, Evidence | _Coarse] | None: ...
