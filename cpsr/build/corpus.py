"""The staged corpus in DuckDB, which sorts and joins on disk when memory runs short."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from cpsr.build.staging import staged_words
from cpsr.kernels import Array
from cpsr.ragged import Ragged

_BATCH_ROWS = 100_000
# The last pages in the random order are kept for `cpsr train`, up to this many links.
_TRAINING_LINKS = 60_000


class Chunk(NamedTuple):
    """Some pages' words, with the links among them. A page kept for training shows no links."""

    stems: Ragged
    pages: Array  # the number of each page
    page_rows: Array  # its list in `stems`
    page_entities: Array  # or -1
    link_rows: Array
    link_entities: Array
    first_words: Array
    end_words: Array


class Corpus:
    """Tables `entities`, `pages`, `redirects`, `targets` and `links`; see `resolve.sql`."""

    def __init__(self, scratch: Path, chunks: int, memory: str) -> None:
        self._scratch = scratch
        self.chunk_count = chunks
        self.sql = duckdb.connect(scratch / "corpus.duckdb", config={"memory_limit": memory})
        self.sql.execute("SET enable_progress_bar = false")
        for name in ("pages", "links"):
            parts = [str(scratch / f"{name}-{chunk}.parquet") for chunk in range(chunks)]
            self.sql.read_parquet(parts).create_view(f"staged_{name}")
        self.sql.execute(files("cpsr.build").joinpath("resolve.sql").read_text(encoding="utf-8"))

    def set_aside_training_pages(self, first_hash: int) -> None:
        self.sql.execute(
            """
            CREATE TABLE training_pages AS
            SELECT page FROM pages WHERE link_count > 0 AND random_order >= ?
            QUALIFY sum(link_count) OVER (ORDER BY page DESC) <= ?
            """,
            [first_hash, _TRAINING_LINKS],
        )

    def count(self, rows: str) -> int:
        return int(self.sql.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])

    def batches(self, query: str) -> Iterator[pa.RecordBatch]:
        with self.sql.cursor() as cursor:
            yield from cursor.sql(query).to_arrow_reader(_BATCH_ROWS)

    def columns(self, query: str) -> list[Array]:
        return list(self.sql.execute(query).fetchnumpy().values())

    def chunks(self) -> Iterator[Chunk]:
        self.sql.execute("""
            CREATE TABLE IF NOT EXISTS chunk_pages AS
            SELECT chunk, placed_pages.page, row, coalesce(entity, -1) AS entity
            FROM placed_pages LEFT JOIN entities USING (title) ORDER BY chunk
        """)
        for chunk in range(self.chunk_count):
            yield Chunk(
                staged_words(self._scratch, chunk),
                *self.columns(f"SELECT page, row, entity FROM chunk_pages WHERE chunk = {chunk}"),
                *self.columns(f"""
                    SELECT row, entity, first_word, end_word
                    FROM links ANTI JOIN training_pages USING (page) WHERE chunk = {chunk}
                """),
            )
