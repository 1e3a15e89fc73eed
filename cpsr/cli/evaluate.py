"""`cpsr eval`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from cpsr.cli import options
from cpsr.cli.tables import print_table
from cpsr.evaluation import scores
from cpsr.formats.gold import read_gold
from cpsr.kb.reader import KnowledgeBase
from cpsr.linker import DEFAULT_MAX_CANDIDATES, DEFAULT_METHOD, Linker
from cpsr.methods import METHODS
from cpsr.scoring.model import SHIPPED_MODEL, Model


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


_ROWS: dict[str, Callable[[scores.Evaluation], object]] = {
    "micro accuracy": lambda e: _percent(e.micro_accuracy),
    "macro accuracy": lambda e: _percent(e.macro_accuracy),
    "candidate recall": lambda e: _percent(e.candidate_recall),
    "min confidence": lambda e: f"{e.min_confidence:g}",
    "precision": lambda e: _percent(e.links.precision),
    "recall": lambda e: _percent(e.links.recall),
    "F1": lambda e: _percent(e.links.f1),
    "macro precision": lambda e: _percent(e.macro_links.precision),
    "macro recall": lambda e: _percent(e.macro_links.recall),
    "macro F1": lambda e: _percent(e.macro_links.f1),
    "NIL precision": lambda e: _percent(e.nil.precision),
    "NIL recall": lambda e: _percent(e.nil.recall),
    "NIL F1": lambda e: _percent(e.nil.f1),
    "calibration error": lambda e: "-" if (x := e.calibration_error) is None else f"{x:.3f}",
    "right at confidence 0.9+": lambda e: _percent(e.sure_precision),
    "exact documents": lambda e: _percent(e.exact_documents),
    "errors: linked a NIL": lambda e: e.errors.linked_a_nil,
    "errors: not in the KB": lambda e: e.errors.not_in_kb,
    "errors: not a candidate": lambda e: e.errors.not_a_candidate,
    "errors: wrong candidate": lambda e: e.errors.wrong_candidate,
    "errors: abstained": lambda e: e.errors.abstained,
}


def evaluate(
    gold: Annotated[list[Path], Argument(help="JSON Lines, with `gold` in each mention.")],
    kb: options.KB,
    method: Annotated[
        list[str] | None,
        Option(envvar="CPSR_METHOD", help=f"{options.METHOD_HELP} Give several, or `all`."),
    ] = None,
    min_confidence: options.MinConfidence = None,
    max_candidates: options.MaxCandidates = DEFAULT_MAX_CANDIDATES,
    model: options.Model = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON: file, method, scores.")] = False,
) -> None:
    """Score methods against gold documents, side by side."""
    opened, loaded = KnowledgeBase(kb), Model.load(model or SHIPPED_MODEL)
    names = ",".join(method or [DEFAULT_METHOD]).replace(" ", "").split(",")
    names = list(METHODS) if "all" in names else names
    linkers = {name: Linker(opened, loaded, name, min_confidence, max_candidates) for name in names}
    report = {}
    for path in gold:
        documents = read_gold(path)
        report[str(path)] = {n: scores.evaluate(linker, documents) for n, linker in linkers.items()}
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        return
    for file, columns in report.items():
        first = next(iter(columns.values()))
        print(f"{file}: {first.documents:,} documents, {first.linked_mentions:,} linked mentions")
        rows = [[name, *map(cell, columns.values())] for name, cell in _ROWS.items()]
        print_table(["", *columns], rows, text_columns=1)
        print()
