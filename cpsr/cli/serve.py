"""`cpsr serve`."""

import asyncio
from dataclasses import replace
from typing import Annotated

from typer import Option

from cpsr.cli import options
from cpsr.formats.record_fields import RecordFields


@options.with_groups
def serve(
    linking: options.Linking,
    fields: RecordFields,
    host: Annotated[
        str, Option(envvar="CPSR_HOST", help="Where to listen. There is no authentication.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="CPSR_PORT", min=0, max=65535, help="0 takes any free one.")
    ] = 8080,
) -> None:
    """Link over HTTP, with no Kafka: POST /link, and a page to paste text on."""
    # Imported here, so that the other commands do not wait for aiohttp, networkx and Jinja.
    from cpsr.serve.app import make_app, run

    linker = linking.open()
    linker.warm_up()
    app = make_app(linker, lambda: replace(linking, spot=True).open(linker.kb), host, fields)
    asyncio.run(run(app, host, port))
