"""Making a KB appear in one step, so that a killed build never harms the KB that is there."""

import shutil
from pathlib import Path

import msgspec

from cpsr.builder.disk import sync, sync_tree
from cpsr.builder.workspace import DATA_PATTERN, Workspace
from cpsr.kb.manifest import MANIFEST_FILE, Manifest


def publish(workspace: Workspace, manifest: Manifest, out: Path) -> None:
    built = workspace.kb
    (built / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    sync_tree(built)
    workspace.forget()
    if not out.exists():
        built.rename(out)
        sync(out.parent)
        return
    for name in (manifest.folder, MANIFEST_FILE):
        (built / name).replace(out / name)
        sync(out)
    # Workers that have the old files open keep reading them.
    for data in out.glob(DATA_PATTERN):
        if data.name != manifest.folder:
            shutil.rmtree(data)
