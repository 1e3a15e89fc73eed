"""Counting NILs exactly and in bounded memory, in a DuckDB database in a temporary folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from cpsr.answers.nil_clusters import cluster_keys
from cpsr.errors import CpsrError
from cpsr.formats.columns import as_objects
from cpsr.kernels.ragged import bounds_from_sizes
from cpsr.names.labels import UNKNOWN, label_kind
from cpsr.unknown.analysis import as_groups, listed_words
from cpsr.unknown.reading import ReadAnnotation, ReadResult

_SETTINGS: dict[str, Any] = {
    "memory_limit": "400MB",
    "threads": 1,
    "preserve_insertion_order": False,
}
_BUFFERED_ROWS = 20_000
# How many of a document's entities count as related to its NILs. A whole book's would say little.
_MOST_ENTITIES = 30
_LONGEST_ID = 200
_RECENT_SHARE = 0.25
# A new name often gets a link below this, to a known entity with a similar name.
_DOUBTFUL = 0.5

_DOCUMENTS = pa.schema(
    {
        "document": pa.int64(),
        "identity": pa.uint64(),
        "time": pa.int64(),
        "id": pa.string(),
        "entities": pa.list_(pa.string()),
    }
)
_NILS = pa.schema(
    {
        "document": pa.int64(),
        "cluster": pa.string(),
        "text": pa.string(),
        "kind": pa.uint8(),
        "is_linked": pa.bool_(),
        "novelty": pa.float64(),
        "nearest": pa.string(),
    }
)
_SETTLE, _LEADERS, _DESCRIBE = Path(__file__).with_name("tally.sql").read_text().split("\n\n\n")
_kind_of = lru_cache(256)(label_kind)


class ClusterCounts(NamedTuple):
    """What the results say of one cluster. The lists have the commonest first."""

    cluster: str
    documents: int
    recent: int  # those of its documents that are in the latest quarter of all
    mentions: int
    novelty: float  # the mean chance that it is none of the KB's candidates
    variants: list[str]
    kind: int  # of its commonest label, or UNKNOWN
    nearest: str | None  # the linker's commonest best guess
    related: list[str]
    samples: list[str]  # ids, the latest first


@contextmanager
def open_tally() -> Iterator["Tally"]:
    """An empty tally, whose files are deleted when the block ends."""
    with TemporaryDirectory(prefix="cpsr-unknown-") as folder:
        try:
            with duckdb.connect(Path(folder, "tally.duckdb"), config=_SETTINGS) as sql:
                yield Tally(sql)
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise CpsrError(f"cannot count in {folder}; set TMPDIR to move it: {error}") from None


class Tally:
    """Takes results with `add`. After `settle`, it answers questions about their NIL clusters."""

    def __init__(self, sql: duckdb.DuckDBPyConnection) -> None:
        self._sql, self._added = sql, 0
        self._documents: list[tuple[Any, ...]] = []
        self._nils: list[tuple[Any, ...]] = []
        sql.execute("SET enable_progress_bar = false")
        sql.from_arrow(_DOCUMENTS.empty_table()).create("documents")
        sql.from_arrow(_NILS.empty_table()).create("nils")

    def add(self, result: ReadResult, time: int = 0, fallback_id: str | None = None) -> None:
        """Count a result. It replaces any earlier one that has the same id and mentions.

        Documents are ordered by `time`, and then as they were added. A failure is passed over.
        """
        if (annotations := result.annotations) is None:
            return
        self._added += 1
        name = fallback_id if result.id is None else str(result.id)
        mentions = [(each.text, each.start) for each in annotations]
        content = self._added if name is None else (name, mentions)
        identity = xxh3_64_intdigest(msgspec.msgpack.encode(content))
        nils = [each for each in annotations if _may_be_unknown(each)]
        entities = []
        if nils:
            self._nils += [self._nil_row(each) for each in nils]
            known = (each.entity for each in annotations if not _may_be_unknown(each))
            linked = (each.id or each.title for each in known if each)
            entities = list(dict.fromkeys(linked))[:_MOST_ENTITIES]
        sample = name[:_LONGEST_ID] if nils and name else None
        self._documents.append((self._added, identity, time, sample, entities))
        if len(self._documents) + len(self._nils) >= _BUFFERED_ROWS:
            self._flush()

    def settle(self) -> int:
        """Drop the duplicates, and return how many documents are left."""
        self._flush()
        self._sql.execute(f"SET VARIABLE recent_share = {_RECENT_SHARE}")
        return int(self._sql.execute(_SETTLE).fetchall()[0][0])

    def leaders(self, count: int) -> list[str]:
        """The keys of the `count` clusters that rank highest."""
        return [key for (key,) in self._sql.execute(_LEADERS, [count]).fetchall()]

    def describe(self, heads: Mapping[str, str]) -> list[ClusterCounts]:
        """The counts of clusters, best first. `heads` maps each to the one that it is joined to."""
        schema = pa.schema({"cluster": pa.string(), "head": pa.string()})
        self._sql.register("heads", pa.table([list(heads), list(heads.values())], schema=schema))
        self._sql.execute(f"SET VARIABLE no_kind = {UNKNOWN}")
        return [ClusterCounts(*row) for row in self._sql.execute(_DESCRIBE).fetchall()]

    def _nil_row(self, nil: ReadAnnotation) -> tuple[Any, ...]:
        guesses = [(each.title, each.confidence) for each in nil.alternatives]
        if nil.entity:
            guesses.insert(0, (nil.entity.title, nil.confidence))
        novelty = max(1 - sum([confidence or 0 for _, confidence in guesses]), 0)
        start = self._added, nil.cluster, nil.text, _kind_of(nil.label), nil.entity is not None
        return *start, novelty, guesses[0][0] if guesses else None

    def _flush(self) -> None:
        if self._nils:
            documents, clusters, texts, kinds, *rest = zip(*self._nils, strict=True)
            if not all(clusters):  # links have no keys, nor have the results of 0.2.0
                bounds = bounds_from_sizes(np.unique(documents, return_counts=True)[1])
                groups, names = as_groups(texts, kinds, bounds)
                is_linked, labels = np.zeros(len(texts), bool), np.array(kinds, np.uint8)
                made = as_objects(cluster_keys(groups, is_linked, names, labels, listed_words()))
                clusters = tuple(own or key for own, key in zip(clusters, made, strict=True))
            table = pa.table([documents, clusters, texts, kinds, *rest], schema=_NILS)
            self._sql.from_arrow(table).insert_into("nils")
        if self._documents:
            table = pa.table(list(zip(*self._documents, strict=True)), schema=_DOCUMENTS)
            self._sql.from_arrow(table).insert_into("documents")
        self._documents, self._nils = [], []


def _may_be_unknown(annotation: ReadAnnotation) -> bool:
    """Whether it is a name's NIL, or a link that is doubtful."""
    if annotation.entity is None:
        return annotation.nil != "not_a_name"
    return annotation.confidence is not None and annotation.confidence < _DOUBTFUL
