"""`cpsr train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cpsr.errors import CpsrError
from cpsr.formats.gold import read_gold
from cpsr.kb.reader import KnowledgeBase
from cpsr.training import train as training
from cpsr.training.own_links import own_links_training_set


def train(
    kb: Annotated[
        list[Path],
        Option(envvar="CPSR_KB", help="The KB folder. Several train across their sizes."),
    ],
    out: Annotated[Path, Option(help="The model file to write.")],
    gold: Annotated[
        list[Path] | None, Argument(help="Gold documents; if none, the KB corpus's own links.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Fit a model for the default method. Select it with --model."""
    if out.resolve() in map(Path.resolve, gold or []) or out.is_dir() or not out.parent.is_dir():
        raise CpsrError(f"cannot write the model to {out}; name a file of its own, in a folder")
    documents = [document for path in gold or [] for document in read_gold(path)]
    training_sets = [
        training.TrainingSet(opened, documents) if gold else own_links_training_set(opened)
        for opened in map(KnowledgeBase, kb)
    ]
    model = training.train(training_sets, seed)
    model.save(out)
    print(f"wrote {out}: model {model.content_id}, min confidence {model.min_confidence:g}")
