"""Accuracy and speed on MediaWiki dumps: `uv run python -m tests.bench.wikis [PART...]`."""

import bz2
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import fromstring

import mwparserfromhell
import numpy as np
from xopen import xopen

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.finding import find_sources
from cpsr.cli.tables import print_table
from cpsr.evaluation.scores import evaluate
from recipes.materials import data_folder
from tests.bench.measuring import cpu_seconds
from tests.helpers.dumps import pages_in
from tests.helpers.held_out import FOLDS, build_held_out

SMALL_WIKIS = ("extwiki-2022", "kswiki-2022")
# The copies show the build's rate once its fixed costs are spread.
TIMED = [(wiki, 1) for wiki in (*SMALL_WIKIS, "enwiki-2006-first-20mb")]
TIMED += [("enwiki-2016-206-pages", copies) for copies in (1, 16)]
METHODS = ("cpsr", "prior")


def dump_file(name):
    return data_folder() / "dumps" / f"{name}.xml.bz2"


def accuracy(scratch):
    """Every article is held out once."""
    rows = []
    for wiki in SMALL_WIKIS:
        folds = []
        for fold in range(FOLDS):
            gold = build_held_out(dump_file(wiki), kb := scratch / f"{wiki}-{fold}", fold)
            folds.append([evaluate(Linker.open(kb, method=method), gold) for method in METHODS])
        links = [fold[0].linked_mentions for fold in folds]
        wins = sum(default.micro_accuracy > prior.micro_accuracy for default, prior in folds)
        for method, runs in zip(METHODS, zip(*folds, strict=True), strict=True):
            scores = [(run.micro_accuracy, run.candidate_recall, run.links.f1) for run in runs]
            means = (f"{100 * mean:.2f}" for mean in np.average(scores, 0, links))
            rows.append([wiki, method, sum(links), *means, f"{wins} of {FOLDS}"])
    columns = ["wiki", "method", "links", "accuracy", "candidate recall", "F1", "folds cpsr wins"]
    print_table(columns, rows, text_columns=2)


def speed(scratch):
    """Megabytes of wikitext for each second of CPU, over all threads and processes."""
    build_seconds(dump_file(SMALL_WIKIS[-1]), scratch / "kb")  # loads the kernels
    rows = []
    for wiki, copies in TIMED:
        with xopen(dump := dump_file(wiki), "rb") as stream:
            xml = stream.read()
        texts = [text.text or "" for text in fromstring(xml).iterfind(".//{*}text")]
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        if copies > 1:
            (dump := scratch / "copies.xml.bz2").write_bytes(bz2.compress(repeated(xml, copies)))
        seconds = [
            cpu_seconds(tree_parse, texts)[0],
            cpu_seconds(pages_in, dump)[0] / copies,
            build_seconds(dump, scratch / "kb") / copies,
        ]
        rates = (f"{megabytes / each:.1f}" for each in seconds)
        rows.append([wiki, copies, f"{copies * megabytes:.1f}", *rates])
    columns = ["dump", "copies", "MB", "MB/s: mwparserfromhell's tree", "reader", "whole build"]
    print_table(columns, rows, text_columns=1)


def repeated(xml, copies):
    """A dump with each page again under other titles."""
    start, end = xml.index(b"<page>"), xml.rindex(b"</mediawiki>")
    more = (xml[start:end].replace(b"</title>", b" %d</title>" % n) for n in range(1, copies))
    return b"".join([xml[:end], *more, xml[end:]])


def tree_parse(texts):
    for text in texts:
        mwparserfromhell.parse(text).strip_code()


def build_seconds(dump, out):
    def spent():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = spent()
    build_kb(find_sources([dump]), out)
    return spent() - start


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "speed"):
        with TemporaryDirectory() as folder:
            {"accuracy": accuracy, "speed": speed}[part](Path(folder))
