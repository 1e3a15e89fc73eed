"""The first `cpsr link` and `cpsr demo` on a machine, which have to compile their kernels.

`uv run python -m tests.bench.first_run [--rounds N] [--cores N] [PYTHON...]` also times the cpsr of
each other PYTHON, such as an earlier commit's, in alternating turns. The machine should be idle,
since compiling uses several cores.
"""

import os
import resource
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

PAGES = b"""{"title": "Peru", "text": "Lima.", "links": [{"start": 0, "end": 4, "target": "Lima"}]}
{"title": "Lima", "text": "In Peru.", "links": [{"start": 3, "end": 7, "target": "Peru"}]}
"""


def run(python, arguments, kernels):
    """The seconds that a command took, and the CPU seconds of all its processes."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [python, "-P", "-m", "cpsr", *arguments],
        input=b'{"mentions": [{"text": "Peru"}]}',
        env=os.environ | {"NUMBA_CACHE_DIR": str(kernels)},
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def build_kb(python, folder):
    """A tiny KB, in the format of this Python's cpsr."""
    folder.mkdir()
    (folder / "pages.jsonl").write_bytes(PAGES)
    command = [python, "-P", "-m", "cpsr", "kb", "build", folder / "pages.jsonl"]
    subprocess.run([*command, "--out", folder / "kb"], capture_output=True, check=True)
    return folder / "kb"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--cores", type=int, help="use only this many")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    pythons = [sys.executable, *options.others]
    with TemporaryDirectory() as scratch:
        kbs = [build_kb(each, Path(scratch, str(place))) for place, each in enumerate(pythons)]
        for command in ("link", "demo"):
            times = {python: [] for python in pythons}
            for _ in range(options.rounds):
                for python, kb in zip(pythons, kbs, strict=True):
                    arguments = ["link", "--kb", kb] if command == "link" else ["demo"]
                    with TemporaryDirectory() as kernels:
                        first = run(python, arguments, kernels)
                        times[python].append((*first, run(python, arguments, kernels)[0]))
            for python, rounds in times.items():
                first, cpu, second = map(median, zip(*rounds, strict=True))
                figures = f"{first:.1f} s ({cpu:.1f} s of CPU), and then {second:.1f} s"
                print(f"first `cpsr {command}` of {python}: {figures}", flush=True)


if __name__ == "__main__":
    main()
