"""`fastelm report`."""

from pathlib import Path
from typing import Annotated

import typer

import fastelm
from fastelm._tools.cli.terminal import say


def report(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The --out of a sweep.")],
) -> None:
    """Rewrite a study's report, tables and figures from its store. No data is needed.

    \b
    Examples:
      fastelm report study
    """
    from fastelm._runtime.text import terminal_text
    from fastelm._tools.report import write_outputs
    from fastelm._tools.report.conclusion import conclusion
    from fastelm._tools.report.findings import Findings, is_reproduction
    from fastelm._tools.reproduce import activation_paper

    study = fastelm.load_study(folder)
    folder = folder if folder.is_dir() else folder.parent
    first = next(iter(study.values()))
    if is_reproduction(first):
        activation_paper.write(study, folder, first.settings.get("command", "not recorded"))
        print(activation_paper.summary(study))
    else:
        write_outputs(study, folder)
        print(*map(terminal_text, conclusion(Findings(study))), sep="\n")
    say(f"Wrote scores.csv, report.html, table.md, table.tex and figures in {folder}")
