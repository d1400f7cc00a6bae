import numpy as np
from numpy.typing import NDArray

_Matrix = NDArray[np.float64]
_Indices = NDArray[np.int64]

openmp_version: int
compiler: str

class Cancelled(Exception): ...

class Team:
    threads: int
    def __init__(self, threads: int, handles_signals: bool, /) -> None: ...
    def cancel(self) -> None: ...

def limit_workers_with(set_count: int, /) -> None: ...
