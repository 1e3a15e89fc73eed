"""A worker's logs, with those of its libraries and its crashes."""

import faulthandler
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka.errors import KafkaError
from pythonjsonlogger.json import JsonFormatter

from cpsr import CpsrError
from cpsr_workers.loop.settings import LogFormat

_JSON_NAMES = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
_REPEAT_SECONDS = 10

_last_logged: dict[tuple[str, int], float] = {}
_log = logging.getLogger("cpsr_workers")


@contextmanager
def logging_as(form: LogFormat) -> Iterator[None]:
    """Log to standard error. An exception becomes the last entry, and exit status 1."""
    handler = logging.StreamHandler()
    handler.addFilter(_is_no_repeat)
    handler.addFilter(_keep_documents_out)
    fields = "%(levelname)s %(name)s: %(message)s"
    handler.setFormatter(
        JsonFormatter(fields, timestamp="time", rename_fields=_JSON_NAMES)
        if form is LogFormat.json
        else logging.Formatter(f"%(asctime)s {fields}")
    )
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    _log.setLevel(logging.INFO)
    threading.excepthook = sys.unraisablehook = _log_uncaught
    faulthandler.enable()  # the stack of a crash in compiled code
    try:
        yield
    except CpsrError as error:
        _log.critical("%s", error)
        sys.exit(1)
    except Exception:
        _log.critical("the worker crashed", exc_info=True)
        sys.exit(1)


def _log_uncaught(event: Any) -> None:
    _log.error("an error went uncaught", exc_info=event.exc_value)


def _is_no_repeat(record: logging.LogRecord) -> bool:
    """Without a broker, aiokafka would repeat a few lines over a hundred times a second."""
    if record.name.startswith("aiokafka"):
        place = record.pathname, record.lineno
        if record.created < _last_logged.get(place, 0) + _REPEAT_SECONDS:
            return False
        _last_logged[place] = record.created
    return True


def _keep_documents_out(record: logging.LogRecord) -> bool:
    """An exception's own text may quote a document, so most are logged as a type and a place."""
    if record.exc_info and (error := record.exc_info[1]):
        said = f": {error}" if isinstance(error, KafkaError | OSError) else ""
        frames = "".join(traceback.format_tb(error.__traceback__))
        record.exc_info, record.exc_text = None, f"{frames}{type(error).__name__}{said}"
        # Libraries repeat the exception in the arguments, and asyncio in the later lines.
        record.msg, record.args = str(record.msg).partition("\n")[0], None
    return True
