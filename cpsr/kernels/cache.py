"""The disk cache of compiled kernels.

It takes the place of Numba's own, which fails where no folder is writable, cannot read a
read-only cache, and trusts whatever it finds. An entry is machine code, so it is loaded only from
a folder that no other user can write to, and only if its checksum holds.
"""

import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature
from xxhash import xxh3_64_hexdigest, xxh3_128_digest

_CHECKSUM_BYTES = 16
_WRITABLE_BY_OTHERS = 0o022

_log = logging.getLogger(__name__)


class KernelCache(NullCache):  # type: ignore[misc]
    """The compiled forms of one function, with a file for each signature and CPU.

    `source_digest` must change whenever the function, or any that it calls, does.
    """

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        self._function, self._source_digest = function, source_digest

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The function as compiled for `signature`, or None, upon which Numba compiles it."""
        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in _open_folders():
            if entry := _read_entry(folder, name):
                with suppress(ImportError, AttributeError):  # it names a class that has since moved
                    stored_signature, compiled = pickle.loads(entry)
                    if stored_signature == signature:
                        return CompileResult._rebuild(context, *compiled)
        announce_compiling()
        return None

    def lacks(self, signature: Any, context: Any) -> bool:
        """Whether there is no entry for `signature`, and one that is stored could be read back."""
        name, folders = self._file_name(signature, context.codegen()), _open_folders()
        is_stored = any(os.access(name, os.R_OK, dir_fd=folder) for folder in folders)
        return not is_stored and any(os.access(".", os.W_OK, dir_fd=each) for each in folders)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store what Numba compiled. If that fails, the next process compiles it again."""
        # Code that holds the address of a Python object is valid in this process alone.
        if compiled.library.has_dynamic_globals:
            return
        name = self._file_name(signature, compiled.codegen)
        entry = dumps((signature, compiled._reduce()))
        if not any(_write_entry(folder, name, entry) for folder in _open_folders()):
            _warn_once()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        arguments, _ = normalize_signature(signature)
        key = (
            (function.__code__.co_firstlineno, self._source_digest),
            [dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            (
                str(arguments),
                _field_names(arguments),
                codegen.magic_tuple(),
                numba.config.BOUNDSCHECK,
            ),
            (sys.implementation.cache_tag, numba.__version__, np.__version__),
        )
        digest = xxh3_64_hexdigest(repr(key).encode())
        return f"{function.__module__}.{function.__name__}-{digest}.nbc"


def _field_names(types: Any) -> list[Any]:
    """The fields of the named tuples among some types, which the types' own names leave out."""
    tuples = (each for each in types if isinstance(each, numba.types.BaseTuple))
    return [(getattr(each, "fields", ()), _field_names(each)) for each in tuples]


def _candidate_folders() -> Iterator[tuple[Path, int]]:
    """Where the cache may be, best first, each with the mode to create it with."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "cpsr"), 0o755
    else:
        yield Path(__file__).with_name("__pycache__") / "compiled", 0o755
        with suppress(RuntimeError):  # the user has no home
            yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cpsr"), 0o700
    yield Path(os.environ.get("TMPDIR") or "/tmp", f"cpsr-kernels-{os.geteuid()}"), 0o700


@cache
def _open_folders() -> list[int]:
    """Descriptors of the safe folders, up to the first one that is writable.

    They stay open, so that nobody can put another folder in the place of one that was checked.
    """
    # Whoever owns this file can already choose what the process runs.
    trusted_owners = {0, os.geteuid(), Path(__file__).stat().st_uid}
    folders = []
    for path, mode in _candidate_folders():
        with suppress(OSError):
            path.mkdir(mode, parents=True)
        try:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            continue
        status = os.fstat(folder)
        if status.st_uid not in trusted_owners or status.st_mode & _WRITABLE_BY_OTHERS:
            os.close(folder)
            continue
        folders.append(folder)
        if os.access(path, os.W_OK):
            break
    return folders


def _read_entry(folder: int, name: str) -> bytes | None:
    """None if the entry is missing or damaged."""
    try:
        with open(name, "rb", opener=partial(os.open, dir_fd=folder)) as file:
            checksum, entry = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return entry if checksum == xxh3_128_digest(name.encode() + entry) else None


def _write_entry(folder: int, name: str, entry: bytes) -> bool:
    """Whether it was written. Other processes see all of it or none."""
    draft = f"{name}.{uuid.uuid4().hex}"
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o644, dir_fd=folder)) as file:
            file.write(xxh3_128_digest(name.encode() + entry) + entry)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        return False
    return True


@cache
def announce_compiling() -> None:
    """Say why the process is about to pause. It is said only once."""
    _log.warning("cpsr is compiling its kernels, once for this machine; it can take half a minute")


@cache
def _warn_once() -> None:
    _log.warning(
        "cpsr cannot store its compiled kernels, so each start compiles them again;"
        " set NUMBA_CACHE_DIR to a folder that only this user can write to"
    )
