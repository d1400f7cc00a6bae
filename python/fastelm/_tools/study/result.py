"""The sweeps of a study, by dataset."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

import pandas as pd

from fastelm._sweep import SweepResult


class StudyResult(Mapping[str, SweepResult]):
    """A mapping from each dataset's name to its `SweepResult`.

    Examples
    --------
    >>> import fastelm
    >>> datasets = {"cancer": fastelm.load_dataset("breast_cancer")}
    >>> results = fastelm.study(datasets, ["mish", "relu"], [2, 20], random_state=0)
    >>> results["cancer"].best.n_hidden
    20
    >>> results.table().shape
    (2, 1)
    """

    def __init__(self, results: Mapping[str, SweepResult]) -> None:
        self._results = dict(results)

    def __getitem__(self, name: str) -> SweepResult:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        lines = "".join(f"\n  {name!r}: {result!r}" for name, result in self.items())
        return f"<StudyResult:{lines}\n>"

    def table(self) -> pd.DataFrame:
        """The best mean score over the grid: a row per activation and a column per dataset."""
        columns = {
            name: result.summary().groupby("activation", sort=False)["mean"].max()
            for name, result in self.items()
        }
        return pd.concat(columns, axis=1)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the study as one self-contained HTML page; to a .md or .tex path, its table."""
        from fastelm._tools.report import write_report

        write_report(self, path)
