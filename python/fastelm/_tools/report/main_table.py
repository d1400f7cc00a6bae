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
    parts = [table.markdown(), *(f"{Cell(terminal_text(text)).markdown()}\n" for text in below)]
    if len(findings.axes) > 1 or findings.has_train_scores:
        parts.append(_settings(findings).markdown())
    return "\n".join(parts)


def _settings(findings: Findings) -> TextTable:
    """The setting behind each score, for which the main table has no room."""
    rows = []
    for name, board in findings.boards.items():
        for each in board.index:
            scores = findings.cell(each, name), *findings.training(each, name)
            rows.append([name, findings.title(each), *findings.setting(each, name), *scores])
    header = ["dataset", "activation", *findings.setting_header(), "score"]
    return TextTable(header + findings.training_header(), rows, n_labels=2)


def latex(findings: Findings, every_name: bool = False) -> str:
    """The scores, each with its spread and the setting that gave it."""
    rows = []
    for each, title in _rows(findings, every_name):
        row: list[object] = [title]
        for name in findings.study:
            row += [findings.cell(each, name, with_std=True), *findings.setting(each, name)]
            row += findings.training(each, name)
        rows.append(row)
    header = ["score", *findings.setting_header(), *findings.training_header()] * len(
        findings.study
    )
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
