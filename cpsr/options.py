"""The linking options, declared once for the library, the commands and the spaCy component.

This module must not import Numba, since spaCy loads it in every program.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated


@dataclass(frozen=True)
class OptionHelp:
    """What `--help` says of an option. The command fills in `{methods}` and `{measures}`."""

    text: str
    default: str | None = None  # describes a default that the value itself does not show


@dataclass(frozen=True, kw_only=True)
class LinkingOptions:
    """How a `Linker` links. It checks the values when it opens.

    Each field is a keyword of `Linker.open`, a key of the spaCy component's config, an option of
    the commands that link (`--max-candidates`), and a variable (`CPSR_MAX_CANDIDATES`).

    >>> LinkingOptions(method="prior").max_candidates
    30
    """

    method: Annotated[str, OptionHelp("One of: {methods}.")] = "cpsr"
    min_confidence: Annotated[
        float | None, OptionHelp("Answer NIL below this.", "the method's")
    ] = None
    max_candidates: Annotated[int, OptionHelp("The most senses of a name to weigh.")] = 30
    model: Annotated[Path | None, OptionHelp("A file from `cpsr train`.", "the shipped one")] = None
    relatedness: Annotated[
        str | None, OptionHelp("For cpsr-thesis, one of: {measures}.", "jaccard")
    ] = None
    cues: Annotated[Path | None, OptionHelp("For ulied: a TOML file of cue words.", "English")] = (
        None
    )
    spot: Annotated[bool, OptionHelp("Find the mentions of a document that lists none.")] = False
    min_link_probability: Annotated[float, OptionHelp("Spot names that are links this often.")] = (
        0.3
    )
