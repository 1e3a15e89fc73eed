"""KBs and gold sets made from the data in `CPSR_DATA`. They are kept in `.cache/` between runs."""

import os
import subprocess
import sys
from pathlib import Path

import xxhash

from cpsr.build.pages import read_pages, source_files
from cpsr.build.pipeline import build_kb
from cpsr.formats.gold import read_gold
from cpsr.kb.reader import KnowledgeBase

CACHE = Path(__file__).parents[1] / ".cache"
SETS = ("aida", "wiki", "news")


def data_folder():
    if not os.environ.get("CPSR_DATA"):
        sys.exit("set CPSR_DATA to the folder that holds enwiki-sample and gold")
    return Path(os.environ["CPSR_DATA"]).resolve()


def sample_kb(one_in=1):
    """The KB of one page in `one_in`, and all redirects. A smaller KB is part of a larger one."""
    path = CACHE / f"kb-1-in-{one_in}"
    if not path.exists():
        pages = (
            page
            for page in read_pages(source_files([data_folder() / "enwiki-sample"]))
            if page.redirect or xxhash.xxh32_intdigest(page.title.encode()) % one_in == 0
        )
        build_kb(pages, path, progress=True)
    return KnowledgeBase(path)


def gold_file(split, name):
    return data_folder() / "gold" / split / f"{name}.jsonl"


def labelled_gold(split, name):
    """A gold set with NER labels: AIDA's own, and model-labelled ones for the others."""
    if name == "aida":
        return read_gold(gold_file(split, name))
    path = CACHE / "labelled" / split / f"{name}.jsonl"
    if not path.exists():
        script = Path(__file__).with_name("label_mentions.py")
        subprocess.run(["uv", "run", script, path.parent, gold_file(split, name)], check=True)
    return read_gold(path)
