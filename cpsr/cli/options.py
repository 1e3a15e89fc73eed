"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cpsr.methods import METHODS

METHOD_HELP = f"One of: {', '.join(METHODS)}."

KB = Annotated[Path, Option(envvar="CPSR_KB", help="The KB folder.")]
Method = Annotated[str, Option(envvar="CPSR_METHOD", help=METHOD_HELP)]
MinConfidence = Annotated[
    float | None,
    Option(envvar="CPSR_MIN_CONFIDENCE", help="Answer NIL below this.", show_default="the model's"),
]
MaxCandidates = Annotated[
    int, Option(envvar="CPSR_MAX_CANDIDATES", help="The most senses of a name to weigh.")
]
Model = Annotated[
    Path | None,
    Option(envvar="CPSR_MODEL", help="A file from `cpsr train`.", show_default="the shipped one"),
]
