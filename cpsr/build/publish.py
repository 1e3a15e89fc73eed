"""Making a KB appear in one step, so that a killed build never harms the KB that is there."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from cpsr.errors import CpsrError
from cpsr.kb.manifest import MANIFEST_FILE, Manifest

_INSIDE = ".building"
_DATA_PATTERN = "data-" + "[0-9a-f]" * 12


def new_data_folder(workspace: Path) -> Path:
    return workspace / "kb" / f"data-{uuid.uuid4().hex[:12]}"


@contextmanager
def workspace_for(out: Path) -> Iterator[Path]:
    """An empty folder on the same file system as `out`, locked against a second build."""
    if out.exists() and not _is_replaceable(out):
        raise CpsrError(f"{out} exists and is not a KB; choose a new or an empty folder")
    workspace = out / _INSIDE if out.exists() else out.with_name(f".{out.name}{_INSIDE}")
    workspace.mkdir(parents=True, exist_ok=True)
    with _opened(workspace) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CpsrError(f"another build is writing {out}") from None
        try:
            for name in ("kb", "scratch"):
                shutil.rmtree(workspace / name, ignore_errors=True)
                (workspace / name).mkdir()
            yield workspace
        finally:
            shutil.rmtree(workspace)


def _is_replaceable(out: Path) -> bool:
    if not out.is_dir():
        return False
    data = set(out.glob(_DATA_PATTERN))
    others = {path.name for path in set(out.iterdir()) - data} - {_INSIDE, "lost+found"}
    if MANIFEST_FILE in others:  # a common file name, so it alone proves nothing
        return bool(data) or b'"content_id"' in (out / MANIFEST_FILE).read_bytes()
    return not others


def publish(workspace: Path, manifest: Manifest, out: Path) -> None:
    built = workspace / "kb"
    (built / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    for path in [*built.rglob("*"), built]:
        _sync(path)
    if not out.exists():
        built.rename(out)
        _sync(out.parent)
        return
    for name in (manifest.folder, MANIFEST_FILE):
        (built / name).replace(out / name)
        _sync(out)
    # Workers that have the old files open keep reading them.
    for data in out.glob(_DATA_PATTERN):
        if data.name != manifest.folder:
            shutil.rmtree(data)


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
