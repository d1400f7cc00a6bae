"""`fastelm export`."""

from pathlib import Path
from typing import Annotated

import typer

import fastelm
from fastelm._runtime.output import refuse_overwriting
from fastelm._tools.cli import options
from fastelm._tools.cli.terminal import say


def export(
    model: options.SavedModel,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    keep_rows: options.KeepRows = False,
) -> None:
    """Write a model as ONNX, to serve it without fastelm.

    \b
    Examples:
      fastelm export plants.elm --out plants.onnx
    """
    refuse_overwriting([out], [model])
    fastelm.to_onnx(fastelm.load(model), out, keep_rows=keep_rows)
    say(f"Wrote {out}")
