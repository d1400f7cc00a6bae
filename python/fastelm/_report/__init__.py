"""The files that a study leaves for people: report.html, scores.csv, table.md and table.tex."""

from __future__ import annotations

import os
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fastelm._report.findings import Findings
from fastelm._report.page import Section, render_page
from fastelm._report.tables import Cell
from fastelm._runtime.text import spreadsheet_text, terminal_text

if TYPE_CHECKING:
    from fastelm._sweep import SweepResult

_TITLE = "Extreme Learning Machines: activations and widths"


def write_text(path: Path, text: str) -> None:
    """Replace `path` whole or not at all, so that a full disk spares the earlier file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", newline="")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the columns of `frame`; no text in it can be taken for a formula."""
    safe = frame.rename(columns=spreadsheet_text)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(spreadsheet_text)
    write_text(path, safe.to_csv(index=False, lineterminator="\r\n"))


def _markdown(findings: Findings) -> str:
    legend = Cell(terminal_text(findings.legend())).markdown()
    return f"{findings.paper_table().markdown()}\n{legend}\n"


def _latex(findings: Findings) -> str:
    return f"% {terminal_text(findings.legend())}\n{findings.paper_table().latex()}"


def write_report(study: Mapping[str, SweepResult], path: str | os.PathLike[str]) -> None:
    """Write the HTML report, or only its main table if `path` ends in .md or .tex."""
    path, findings = Path(path), Findings(study)
    export = {".md": _markdown, ".tex": _latex}.get(path.suffix.lower())
    write_text(path, export(findings) if export else render_page(_TITLE, findings.sections()))


def write_outputs(
    study: Mapping[str, SweepResult],
    folder: str | os.PathLike[str],
    title: str = _TITLE,
    opening: Sequence[Section] = (),
) -> None:
    """Write all four files into `folder`. The `opening` sections come first in the report."""
    folder, findings = Path(folder), Findings(study)
    scores = pd.concat(
        result.summary().assign(dataset=name) for name, result in findings.study.items()
    )
    write_csv(folder / "scores.csv", scores[["dataset", "activation", "n_hidden", "mean", "std"]])
    write_text(folder / "table.md", _markdown(findings))
    write_text(folder / "table.tex", _latex(findings))
    write_text(folder / "report.html", render_page(title, [*opening, *findings.sections()]))
