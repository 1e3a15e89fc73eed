"""`cpsr-thesis --relatedness wlm` on dev/aida, whose cliques are the hardest, beside spaCy.

`uv run python -m tests.bench.cliques [--other PYTHON KB]...` also times the cpsr of another
PYTHON, such as an earlier commit's. All take turns on one core. In each turn a new process is
warmed on other documents, and then sees each measured document once.
"""

import json
import os
import subprocess
import sys
import warnings
from argparse import ArgumentParser
from statistics import median

from recipes.materials import gold_file, sample_kb, wide_kb
from tests.bench.measuring import CORES, compare, cpu_seconds, messages
from tests.bench.spacy_peer import SpacyPeer

ROUNDS = 3
TURN = """
import gc, pathlib, sys, time, cpsr
warm_up, measured = (pathlib.Path(each).read_bytes().splitlines() for each in sys.argv[2:])
linker = cpsr.Linker.open(sys.argv[1], method="cpsr-thesis", relatedness="wlm")
linker.link_messages(warm_up[:40])
gc.freeze()
start = time.process_time()
results = linker.link_messages(measured)
print(time.process_time() - start, sum(b'"exact":true' in each for each in results))
"""


def turn(python, kb):
    """The CPU seconds that linking took, and how many documents were exact."""
    files = [gold_file(split, "aida") for split in ("train", "dev")]
    seconds, exact = subprocess.check_output([python, "-P", "-c", TURN, kb, *files]).split()
    return float(seconds), int(exact)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--other", nargs=2, action="append", default=[], metavar=("PYTHON", "KB"))
    ours = [(sys.executable, kb.path) for kb in (wide_kb(), sample_kb())]
    turns = {linker: [] for linker in (*ours, *map(tuple, parser.parse_args().other))}
    os.sched_setaffinity(0, CORES[:1])
    warnings.filterwarnings("ignore", module="spacy")
    values, warm_up, theirs = messages("aida"), messages("aida", ["train"])[:20], []
    peer = SpacyPeer(sample_kb(), list(map(json.loads, values + warm_up)))
    peer.link_messages(warm_up)
    for _ in range(ROUNDS):
        theirs.append(cpu_seconds(peer.link_messages, values)[0])
        for linker, own in turns.items():
            own.append(turn(*linker))
    for (python, kb), own in turns.items():
        seconds, exact = map(median, zip(*own, strict=True))
        compare(f"{python} on {kb}", len(values), seconds, median(theirs), "spaCy's EntityLinker")
        print(f"  exact on {exact} of {len(values)} documents")


if __name__ == "__main__":
    main()
