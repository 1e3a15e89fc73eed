"""Stages that only some methods need, by the name that `--without` takes."""

from collections.abc import Callable

from cpsr.builder.corpus import Corpus
from cpsr.builder.extras.by_entity import write_classes, write_views
from cpsr.builder.extras.link_probabilities import write_link_probabilities
from cpsr.builder.extras.out_links import write_out_links
from cpsr.builder.writer import Writer
from cpsr.kb.extras import STAGES

EXTRAS: dict[str, Callable[[Corpus, Writer], None]] = {
    STAGES["views"]: write_views,
    STAGES["classes"]: write_classes,
    STAGES["out_links"]: write_out_links,
    STAGES["phrases"]: write_link_probabilities,
}
