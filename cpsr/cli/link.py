"""`cpsr link`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cpsr.cli import options
from cpsr.documents import Failure
from cpsr.errors import CpsrError, DocumentError
from cpsr.formats import nif
from cpsr.formats.json_files import read_values
from cpsr.formats.lines import read_whole
from cpsr.formats.messages import JSON
from cpsr.kernels.process import tune_process


@options.with_groups
def link(
    linking: options.Linking,
    file: Annotated[Path | None, Argument(help="JSON or NIF; standard input if left out.")] = None,
    as_nif: Annotated[
        bool, Option("--nif", help="NIF in and out, as for a file that ends in .ttl or .nif.")
    ] = False,
) -> None:
    """Link documents, and print one line of JSON for each, in order."""
    linker = linking.open()
    file = None if file == Path("-") else file
    if as_nif or nif.is_nif(file):
        sys.stdout.buffer.write(nif.annotate(read_whole(file), linker.link_many))
        return
    linker.warm_up()
    tune_process()
    failures = 0
    for lines in read_values(file):
        outcomes = linker.link_messages([line for _, line in lines])
        printed = []
        for (number, _), outcome in zip(lines, outcomes, strict=True):
            if isinstance(outcome, DocumentError):
                failures += 1
                print(f"cpsr: line {number}: {outcome}", file=sys.stderr)
                outcome = JSON.dump(Failure(outcome.document_id, outcome.message))
            printed.append(outcome)
        sys.stdout.buffer.write(b"\n".join([*printed, b""]))
        sys.stdout.buffer.flush()
    if failures:
        raise CpsrError(f"{failures:,} of the documents could not be linked")
