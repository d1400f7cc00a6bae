"""The `fastelm` command. Each command imports what it needs when it runs, so --help is quick."""

import sys
import warnings
from typing import Annotated

import fastelm
from fastelm._runtime.startup import naming_missing_package

with naming_missing_package("the fastelm command"):
    import typer

from fastelm._tools.cli import bench, export, fit, info, predict, report, reproduce, sweep
from fastelm._tools.cli.options import with_groups
from fastelm._tools.cli.terminal import say, show_error, show_warning, standard_output

app = typer.Typer(
    help="""Choose, train and use Extreme Learning Machines.

    \b
    Examples:
      fastelm sweep breast_cancer
      fastelm sweep plants.csv --target species --out study
      fastelm fit plants.csv --target species --out plants.elm
      fastelm predict plants.elm new.csv > predictions.csv
    """,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    sweep.sweep,
    report.report,
    fit.fit,
    predict.predict,
    export.export,
    info.info,
    bench.bench,
):
    app.command()(with_groups(command))
app.add_typer(reproduce.app, name="reproduce")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fastelm {fastelm.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Declares the options that come before a command's name."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. A user's mistake ends in one line on standard error."""
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            with standard_output():
                app(arguments, prog_name="fastelm")
        except BrokenPipeError:
            sys.exit(1)  # the reader, such as `head`, has had enough and needs no message
        except (ValueError, OSError, MemoryError, ImportError) as error:
            show_error(error)
            sys.exit(1)
        except KeyboardInterrupt:
            say("Stopped.")
            sys.exit(130)
