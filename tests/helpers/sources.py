"""The project's own source files, for the tests that read them."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("cpsr", "workers/cpsr_workers")


@cache
def parsed_sources(*folders):
    """The syntax tree of each Python file under these folders, by its path from the root."""
    paths = sorted(path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in paths}


def module_name(path):
    return ".".join(path.with_suffix("").parts).removeprefix("workers.").removesuffix(".__init__")
