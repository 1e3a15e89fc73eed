"""The rules of layout that docs/development.md states."""

import ast
from collections import defaultdict

from tests.helpers.sources import PACKAGES, parsed_sources

DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def imported_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module or ''}.{each.name}" for each in node.names)


def needing_docstrings(scope):
    """A module's kernels, its public functions and classes, and their public methods."""
    for node in scope.body:
        if isinstance(node, DEFINITIONS):
            decorators = [ast.unparse(each) for each in node.decorator_list]
            is_public = not node.name.startswith("_") and "overload" not in decorators
            if is_public or any(each.endswith("kernel") for each in decorators):
                yield node
            if is_public and isinstance(node, ast.ClassDef):
                yield from needing_docstrings(node)


def test_no_test_module_is_imported():
    imports = [
        f"{path}: {name}"
        for path, tree in parsed_sources("tests").items()
        for name in imported_names(tree)
        if any(part.startswith("test_") for part in name.split("."))
    ]
    assert imports == []


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path, tree in parsed_sources(*PACKAGES, "examples", "recipes", "tests").items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_public_definitions_and_kernels_have_docstrings():
    lacking = [
        f"{path}: {node.name}"
        for path, tree in parsed_sources(*PACKAGES).items()
        for node in needing_docstrings(tree)
        if not ast.get_docstring(node)
    ]
    assert lacking == []
