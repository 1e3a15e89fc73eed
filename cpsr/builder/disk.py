"""Writing that survives a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def opened(path: Path) -> Iterator[int]:
    """A read-only descriptor of a file or a folder, which is closed on leaving."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    with opened(path) as descriptor:
        os.fsync(descriptor)


def sync_tree(folder: Path) -> None:
    """Wait until a folder and all that is under it are on the disk."""
    for path in [*folder.rglob("*"), folder]:
        sync(path)


def write_whole(path: Path, content: bytes, drafts: Path | None = None) -> None:
    """Replace a file in one step, so that a kill leaves it either whole or as it was.

    The draft is written beside it, or in `drafts`, which must be on the same file system.
    """
    draft = (drafts or path.parent) / f"{path.name}.draft"
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)
