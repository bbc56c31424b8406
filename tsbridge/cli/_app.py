"""The commands, and how trouble reaches the user."""

import atexit
import gc
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import tsbridge as tsb

from ._plan import plan
from ._run import demo, run

BAD_INPUT = 2

app = typer.Typer(
    help="Which genes change over a short time course, in what shape, and whether the replicates agree.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, run, plan):
    app.command()(command)


@app.command()
def doctor() -> None:
    """Say which backends work here, and how to mend the rest."""
    from tsbridge._doctor import diagnose

    for finding in diagnose():
        typer.echo(f"{'ok' if finding.works else 'NO':<4}{finding.name}: {finding.detail}")
        if finding.remedy:
            typer.echo(textwrap.indent(finding.remedy, " " * 6))


@app.command()
def r_path() -> None:
    """Print the folder of the R package.

    Pass it to install.packages(repos = NULL).
    """
    typer.echo(tsb.r.package_path())


@app.command(hidden=True)
def r_exchange(folder: Path) -> None:
    """Answer the request that the R package left in FOLDER."""
    from tsbridge._exchange import serve

    serve(folder)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tsbridge {tsb.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main(args: Sequence[str] | None = None) -> None:
    # Searching the libraries' modules for garbage, as they load and again at exit, takes a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, which saves a tenth of a run.
    bytes(32_000_000)
    with warnings.catch_warnings():
        warnings.simplefilter("always", tsb.TsbridgeWarning)
        warnings.showwarning = _print_notice
        try:
            app(args, prog_name="tsbridge")
        except (tsb.TsbridgeError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise SystemExit(BAD_INPUT) from None
        except MemoryError:
            typer.echo("Error: Out of memory. Try fewer --n-jobs, or an .h5ad file with --backed.", err=True)
            raise SystemExit(BAD_INPUT) from None


def _print_notice(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"Note: {message}", err=True)
