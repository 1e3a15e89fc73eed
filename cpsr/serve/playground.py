"""The page on which one pastes a text, and sees its links and why."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs

from aiohttp import web

from cpsr.documents import Document
from cpsr.errors import CpsrError, DocumentError
from cpsr.evaluation import page
from cpsr.evaluation.explanation import explain
from cpsr.linker import Linker
from cpsr.serve.api import STATUSES, UNPROCESSABLE
from cpsr.serve.bodies import ServerRefusal, Transfers
from cpsr.serve.scheduler import Scheduler

MAX_CHARACTERS = 20_000

_MAX_FORM_BYTES = 1 << 20
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
}
_template = page.templates.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))


class Playground:
    """The handlers of `/`. `open_spotter` is called once, when the first text arrives."""

    def __init__(
        self, open_spotter: Callable[[], Linker], scheduler: Scheduler, transfers: Transfers
    ) -> None:
        self._spotter, self._scheduler, self._transfers = cache(open_spotter), scheduler, transfers

    async def get(self, request: web.Request) -> web.StreamResponse:
        """Answer with the empty form."""
        return await self._transfers.send(request, 200, _HEADERS, _form_alone("", None))

    async def post(self, request: web.Request) -> web.StreamResponse:
        """Answer with the form, and below it the text's links or what went wrong."""
        text = ""
        try:
            form = await self._transfers.receive(request, _MAX_FORM_BYTES)
            fields = parse_qs(form.decode(errors="replace"))
            text = fields.get("text", [""])[0].replace("\r\n", "\n")
            if len(text) > MAX_CHARACTERS:
                problem = f"this page takes up to {MAX_CHARACTERS:,} characters"
                raise DocumentError("too_large", problem)
            status, html = 200, await self._scheduler.run_in_thread(lambda: self._explained(text))
        except (CpsrError, ServerRefusal) as error:
            error.__traceback__ = None  # its frames hold the text, and through a future the error
            status = STATUSES.get(getattr(error, "cause", ""), UNPROCESSABLE)
            html = _form_alone(text, str(error))
        return await self._transfers.send(request, status, _HEADERS, html)

    def _explained(self, text: str) -> bytes:
        explained = explain(self._spotter(), Document(text=text))
        return page.as_html(explained, _template, text=text, problem=None)


def _form_alone(text: str, problem: str | None) -> bytes:
    return _template.render(text=text, problem=problem).encode(errors="replace")
