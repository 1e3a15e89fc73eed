"""A worker beside the library and spaCy: `uv run python -m tests.bench.articles FILE`.

FILE has documents with an id, a text and mentions, one a line. The three take turns.
"""

import json
import sys
import warnings
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cpsr import Linker
from cpsr.cli.link import tune_process
from recipes.materials import sample_kb, wide_kb
from tests.bench.interfaces import kafka, library
from tests.bench.measuring import cpu_seconds
from tests.bench.spacy_peer import SpacyPeer
from tests.helpers.kafka import Broker
from tests.helpers.making import encode

ROUNDS, PEER_ONE_IN = 5, 10  # spaCy is too slow for all the documents in each round

if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="spacy")
    documents = list(map(json.loads, Path(sys.argv[1]).read_bytes().splitlines()))
    linker, peer, rounds = Linker.open(wide_kb()), SpacyPeer(sample_kb(), documents), []
    tune_process()
    with TemporaryDirectory() as scratch:
        broker = Broker(Path(scratch))
        try:
            with kafka(linker, broker, Path(scratch)) as (worker, _), library(linker) as in_library:
                for turn in range(ROUNDS + 1):
                    own = [measure(documents) / len(documents) for measure in (worker, in_library)]
                    some = list(map(encode, documents[turn::PEER_ONE_IN]))
                    rounds.append([*own, cpu_seconds(peer.link_messages, some)[0] / len(some)])
        finally:
            broker.stop()
    ours, alone, theirs = map(median, zip(*rounds[1:], strict=True))
    print(f"a worker: {1 / ours:,.0f} documents/s, {ours / alone:.2f}x the library's time")
    print(
        f"spaCy's EntityLinker: {1 / theirs:.1f} documents/s, {theirs / ours:.0f}x a worker's time"
    )
