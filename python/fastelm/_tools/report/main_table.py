"""The best score of each activation on each dataset, in Markdown and in LaTeX."""

from fastelm._runtime.text import terminal_text
from fastelm._tools.report.findings import Findings
from fastelm._tools.report.tables import Cell, TextTable

COUNTS = (
    "Best five and worst five count the datasets on which an activation is among them; exact ties "
    "share the better rank."
)


def markdown(findings: Findings, every_name: bool = False) -> str:
    """The scores, with the best-five and worst-five counts."""
    rows = [
        [title, *(findings.cell(each, name) for name in findings.study), *findings.counts.loc[each]]
        for each, title in _rows(findings, every_name)
    ]
    table = TextTable(["activation", *findings.headings(), "best five", "worst five"], rows)
    below = [f"{findings.legend()} {COUNTS}", *findings.footnotes()]
    return table.markdown() + "".join(f"\n{Cell(terminal_text(t)).markdown()}\n" for t in below)


def latex(findings: Findings, every_name: bool = False) -> str:
    """The scores, each with its spread and the setting that gave it."""
    rows = []
    for each, title in _rows(findings, every_name):
        row: list[object] = [title]
        for name in findings.study:
            row += [findings.cell(each, name, with_std=True), *findings.setting(each, name)]
        rows.append(row)
    header = ["score", *findings.setting_header()] * len(findings.study)
    return (
        f"% {terminal_text(findings.legend())} The spread is the standard deviation of the fits.\n"
        "% Needs \\usepackage{booktabs}.\n"
    ) + TextTable(["activation", *header], rows).latex(findings.headings(), findings.footnotes())


def _rows(findings: Findings, every_name: bool) -> list[tuple[str, str]]:
    """Each row's activation and title."""
    return [
        (each, title)
        for each in findings.best.index
        for title in (findings.names[each] if every_name else [findings.title(each)])
    ]
