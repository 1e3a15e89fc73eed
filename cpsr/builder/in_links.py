"""The pages that link to each entity, as one flat array."""

from cpsr.builder.corpus import Corpus
from cpsr.builder.writer import Writer
from cpsr.kb.records import PAGE


def write_in_links(corpus: Corpus, writer: Writer) -> None:
    """Write the in-links by entity and then by page. A profile says where its list starts."""
    with writer.growing_array("in_links", PAGE) as append:
        for rows in corpus.batches("SELECT page FROM in_links ORDER BY entity, page"):
            append(rows["page"].to_numpy())
