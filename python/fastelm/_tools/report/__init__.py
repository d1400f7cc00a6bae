"""The files that a study leaves for people: the page, its figures, its tables and the scores."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fastelm._runtime.output import write_whole
from fastelm._runtime.text import csv_text
from fastelm._sweep import SweepResult
from fastelm._sweep.standings import held_fixed
from fastelm._tools.report import main_table
from fastelm._tools.report.findings import Findings

# The modules of the page load Matplotlib, which a command that only prints findings does without.
if TYPE_CHECKING:
    from fastelm._tools.report.page import Section

_TITLE = "Extreme Learning Machines: activations and widths"


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the columns of `frame`; no text in it can be taken for a formula or an escape."""
    safe = frame.rename(columns=csv_text)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(csv_text)
    _write(path, safe.to_csv(index=False, lineterminator="\r\n"))


def write_page(folder: Path, title: str, sections: Sequence[Section]) -> None:
    """Write report.html, and each of its figures as SVG and PDF in the folder `figures`."""
    from fastelm._tools.report.page import render_figures, render_page

    figures = render_figures(sections, ("svg", "pdf"))
    _write(folder / "report.html", render_page(title, sections, figures))
    for name, contents in figures.items():
        _write(folder / "figures" / name, contents)


def write_report(study: Mapping[str, SweepResult], path: str | os.PathLike[str]) -> None:
    """Write the HTML report, or only its main table if `path` ends in .md or .tex."""
    path, tables = Path(path), {".md": main_table.markdown, ".tex": main_table.latex}
    if path.suffix.lower() not in ("", ".html", ".htm", *tables):
        raise ValueError(
            f"A report cannot be written as {path.suffix}. End its name in .html for the page, "
            "which a browser can print, or in .md or .tex for the main table."
        )
    _write(path, tables.get(path.suffix.lower(), _lone_page)(Findings(study)))


def write_outputs(study: Mapping[str, SweepResult], folder: str | os.PathLike[str]) -> None:
    """Write all the files of a study into `folder`."""
    write_findings(Findings(study), Path(folder))


def write_findings(
    findings: Findings,
    folder: Path,
    title: str = _TITLE,
    opening: Sequence[Section] = (),
    every_name: bool = False,
) -> None:
    """The same from its findings. If they give no advice, the page starts with the `opening`.

    With `every_name`, table.md and table.tex give a row to each name of one function.
    """
    from fastelm._tools.report.sections import sections_of

    write_csv(folder / "scores.csv", _scores(findings))
    _write(folder / "table.md", main_table.markdown(findings, every_name))
    _write(folder / "table.tex", main_table.latex(findings, every_name))
    write_page(folder, title, sections_of(findings, opening))


def _scores(findings: Findings) -> pd.DataFrame:
    """Every summary. Where the grids differ, each has the value of an axis that it held fixed."""
    frames = []
    for name, result in findings.study.items():
        fixed = {axis: value for axis, value in held_fixed(result).items() if axis in findings.axes}
        frames.append(result.summary().assign(dataset=name, **fixed))
    scores, leading = pd.concat(frames), ["dataset", "activation", *findings.axes]
    return scores[[*leading, *scores.columns.drop(leading)]]


def _lone_page(findings: Findings) -> str:
    from fastelm._tools.report.page import render_figures, render_page
    from fastelm._tools.report.sections import sections_of

    sections = sections_of(findings)
    return render_page(_TITLE, sections, render_figures(sections))


def _write(path: Path, contents: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, contents)
