"""What the speed benchmarks share."""

import gc
import os
import time
from pathlib import Path

from cpsr.formats.messages import JSON
from recipes.materials import gold_file, sample_kb

CORES = sorted(os.sched_getaffinity(0))


def on_core(core):
    """A command prefix."""
    return ["taskset", "--cpu-list", str(core)]


def messages(name, splits=("dev",)):
    return [line for split in splits for line in gold_file(split, name).read_bytes().splitlines()]


def warm_up_messages():
    """Pages of the KB's own corpus, none of which is in a gold set."""
    return [JSON.dump(page) for page in sample_kb().training_pages()]


def cpu_seconds(work, *arguments):
    """The CPU time of one call, and what it returned."""
    gc.collect()
    gc.freeze()
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def process_cpu_seconds(pid):
    """Over all of a process's threads, to the nanosecond."""
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def compare(what, documents, ours, theirs, baseline):
    rates = f"{documents / ours:,.0f} documents/s against {documents / theirs:,.1f} for {baseline}"
    print(f"{what}: {theirs / ours:,.0f}x ({rates})", flush=True)


def compare_cpu(what, documents, ours, in_library):
    rates = f"{documents / ours:,.0f} documents/s against {documents / in_library:,.0f}"
    print(f"{what}: {ours / in_library:.2f}x the library's CPU ({rates})", flush=True)
