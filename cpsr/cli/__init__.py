"""The `cpsr` command."""

import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from cpsr.cli import kb
from cpsr.cli.evaluate import evaluate
from cpsr.cli.explain import explain
from cpsr.cli.link import link
from cpsr.cli.serve import serve
from cpsr.cli.streams import whole_standard_streams
from cpsr.cli.train import train
from cpsr.errors import CpsrError


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(version("cpsr-linker"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    """Link the names in documents to Wikipedia entities."""


def main() -> None:
    """Run the command in `sys.argv`. A user's mistake ends it with a line and status 1."""
    # Typer's own tracebacks print local variables, and so the documents.
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for entry in entry_points(group="cpsr.commands"):
        entry.load()(app, kb.app)
    app.add_typer(kb.app, name="kb")
    app.command()(link)
    app.command("eval")(evaluate)
    app.command()(train)
    app.command()(explain)
    app.command()(serve)
    try:
        with whole_standard_streams():
            app(prog_name="cpsr")
    except BrokenPipeError:
        sys.exit(1)  # the reader has left, as `head` does, and needs no message
    except (CpsrError, OSError) as error:
        sys.exit(f"cpsr: {error}")
