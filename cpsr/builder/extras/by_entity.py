"""The extras that hold one value an entity."""

import numpy as np

from cpsr.builder.corpus import Corpus
from cpsr.builder.writer import Writer
from cpsr.kb.classes import class_keys
from cpsr.text.names import folding_table

# Where a page states no type, the last word of its title's qualifier stands in: `Up (2009 film)`.
_CLASSES = r"""
    WITH stated AS (SELECT entity, min(types[1]) AS name FROM entity_pages GROUP BY entity)
    SELECT coalesce(name, regexp_extract(title, ' \((?:[^()]* )?([^() ]+)\)$', 1))
    FROM entities LEFT JOIN stated USING (entity)
    ORDER BY entity
"""


def write_views(corpus: Corpus, writer: Writer) -> None:
    if corpus.count("entities WHERE views > 0"):
        (views,) = corpus.columns("SELECT coalesce(views, 0) FROM entities ORDER BY entity")
        writer.array("views", views.astype(np.int64))


def write_classes(corpus: Corpus, writer: Writer) -> None:
    with writer.growing_array("classes", np.uint32) as append:
        for rows in corpus.batches(_CLASSES):
            append(class_keys(rows[0].to_pylist(), folding_table()))
