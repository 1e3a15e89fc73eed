"""Entities as users see them: the `entities` table, and the cards that results are made from."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from cpsr.build.corpus import Corpus
from cpsr.build.titles import title_url
from cpsr.build.writer import Writer
from cpsr.documents import Entity
from cpsr.kb.records import EntityRecord
from cpsr.ragged import bounds_of

# Where a title is also another entity's QID, the title wins.
_BY_KEY = """
    WITH keys AS (
        SELECT title AS key, entity, 0 AS rank FROM entities
        UNION ALL
        SELECT redirects.title, entity, 1 FROM redirects JOIN entities ON entities.title = target
        UNION ALL
        SELECT qid, entity, 2 FROM entities WHERE qid IS NOT NULL
    )
    SELECT key, entity, title, qid, url, in_links, views
    FROM (SELECT key, arg_min(entity, rank::BIGINT << 32 | entity) AS entity FROM keys GROUP BY key)
    JOIN entities USING (entity)
    ORDER BY key
"""

_encode = msgspec.msgpack.Encoder().encode


def write_entities(corpus: Corpus, url_prefix: str, writer: Writer) -> None:
    def rows(query: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        for batch in corpus.batches(query):
            columns = batch.to_pydict()
            pairs = zip(columns["url"], columns["title"], strict=True)
            columns["url"] = [url or title_url(url_prefix, title) for url, title in pairs]
            yield zip(*columns.values(), strict=True)

    writer.table(
        "entities",
        (
            (key.encode(), _encode(EntityRecord(*record)))
            for batch in rows(_BY_KEY)
            for key, *record in batch
        ),
    )
    with (
        writer.growing_array("cards", np.uint8) as append_cards,
        writer.growing_array("card_bounds", np.int64) as append_bounds,
    ):
        append_bounds(np.zeros(1))
        for batch in rows("SELECT title, qid, url FROM entities ORDER BY entity"):
            cards = [_encode(Entity(*row)) for row in batch]
            start = append_cards(np.frombuffer(b"".join(cards), np.uint8))
            append_bounds(start + bounds_of(cards)[1:])
