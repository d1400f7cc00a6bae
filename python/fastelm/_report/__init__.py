"""The files that a study leaves for people: report.html, scores.csv, table.md and table.tex."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fastelm._report.findings import Findings
from fastelm._report.page import Section, render_page
from fastelm._report.tables import Cell
from fastelm._runtime.output import write_whole
from fastelm._runtime.text import spreadsheet_text, terminal_text
from fastelm._sweep import SweepResult

_TITLE = "Extreme Learning Machines: activations and widths"


def write_text(path: Path, text: str) -> None:
    """Write `path` whole or not at all, and make its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)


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


def _page(findings: Findings) -> str:
    return render_page(_TITLE, findings.sections())


def write_report(study: Mapping[str, SweepResult], path: str | os.PathLike[str]) -> None:
    """Write the HTML report, or only its main table if `path` ends in .md or .tex."""
    path = Path(path)
    forms = {"": _page, ".html": _page, ".htm": _page, ".md": _markdown, ".tex": _latex}
    if path.suffix.lower() not in forms:
        raise ValueError(
            f"A report cannot be written as {path.suffix}. End its name in .html for the page, "
            "which a browser can print, or in .md or .tex for the main table."
        )
    write_text(path, forms[path.suffix.lower()](Findings(study)))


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
