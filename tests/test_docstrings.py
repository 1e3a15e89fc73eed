"""Every example in a docstring runs, in a folder that holds the demo KB as `kb`."""

import ast
import doctest
import shutil
from importlib import import_module

import pytest

from tests.helpers.sources import PACKAGES, module_name, parsed_sources

# Read from the source, so that no kind of decorator can hide a docstring.
EXAMPLES = [
    pytest.param(path, node, id=f"{module_name(path)}:{getattr(node, 'name', 'module')}")
    for path, tree in parsed_sources(*PACKAGES).items()
    for node in ast.walk(tree)
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    and ">>>" in (ast.get_docstring(node) or "")
]


@pytest.mark.parametrize(("path", "node"), EXAMPLES)
def test_an_example_prints_what_it_shows(path, node, demo_kb, tmp_path, monkeypatch):
    shutil.copytree(demo_kb, tmp_path / "kb")
    monkeypatch.chdir(tmp_path)
    names = vars(import_module(module_name(path)))
    example = doctest.DocTestParser().get_doctest(
        ast.get_docstring(node), names, path.stem, str(path), node.body[0].lineno - 1
    )
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert outcome.attempted and not outcome.failed, "".join(report)
