"""This checkout beside another: `uv run python -m tests.bench.releases PYTHON KB [FILE...]`.

PYTHON has the other release, and KB is the wide KB as that release built it. Each FILE holds more
documents, one a line. The two take turns on one core, and a ratio is the median of the turns'.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median

from recipes.materials import gold_file, wide_kb
from tests.bench.measuring import CORES, on_core

ROUNDS, DOCUMENTS_A_TURN = 5, 600
# It times the library from bytes to bytes, with the memory settings of the commands.
CONTENDER = """
import sys, time
from cpsr import Linker
from cpsr.cli.link import tune_process

linker = Linker.open(sys.argv[1])
linker.warm_up()
tune_process()
for line in sys.stdin:
    file, start, size = line.rsplit(maxsplit=2)
    messages = open(file, "rb").read().splitlines()[int(start) :][: int(size)]
    before = time.process_time()
    linker.link_messages(messages)
    print((time.process_time() - before) / len(messages), flush=True)
"""


def start(python, kb):
    command = [*on_core(CORES[-1]), python, "-P", "-c", CONTENDER, kb]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def seconds(contender, file, first):
    print(file, first, DOCUMENTS_A_TURN, file=contender.stdin, flush=True)
    return float(contender.stdout.readline())


if __name__ == "__main__":
    python, kb, *files = sys.argv[1:]
    files += [gold_file("dev", name) for name in ("aida", "wiki", "news", "reuters")]
    with start(python, kb) as theirs, start(sys.executable, wide_kb().path) as ours:
        for file in files:
            firsts = range(0, len(Path(file).read_bytes().splitlines()), DOCUMENTS_A_TURN)
            turns = [
                (seconds(theirs, file, first), seconds(ours, file, first))
                for first in [*firsts] * (1 + max(ROUNDS, 30 // len(firsts)))
            ][len(firsts) :]
            other, own = (1e6 * median(each) for each in zip(*turns, strict=True))
            ratio = median(one / another for one, another in turns)
            print(f"{Path(file).stem}: {own:.0f} µs against {other:.0f}, {ratio:.2f}x", flush=True)
