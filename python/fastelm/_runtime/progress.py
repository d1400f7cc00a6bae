"""A progress bar with the time remaining, on standard error."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastelm._runtime.text import terminal_text


@contextmanager
def progress_bar(total: float, label: str, show: bool) -> Iterator[Callable[[float, str], None]]:
    """Yield `advance(work, label)`. Nothing is drawn except in a terminal or a notebook."""
    if not (show and total and _someone_is_watching()):
        yield lambda work, label: None
        return

    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        "elapsed,",
        progress.TimeRemainingColumn(),
        "remaining",
        console=Console(stderr=True),
        refresh_per_second=4,
        speed_estimate_period=math.inf,  # one step can outlast Rich's 30-second window
        redirect_stdout=False,
        transient=True,
    )
    with bar:
        task = bar.add_task(terminal_text(label), total=total)
        bar.advance(task, 0)  # Rich measures speed from its first sample
        yield lambda work, label: bar.update(task, advance=work, description=terminal_text(label))


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
