"""Documents, pages and commands, written briefly."""

import json
import random
import re
import subprocess
import sys
from itertools import cycle, islice

from msgspec.structs import replace

from cpsr.builder.source import PageSource
from cpsr.updates.messages import key_of
from cpsr_workers.commands.demo.samples import sample_pages


def document(marked, **fields):
    """`[Page|PER] played [Kashmir].` as a document."""
    text, mentions = "", []
    for number, piece in enumerate(re.split(r"\[(.*?)\]", marked, flags=re.DOTALL)):
        shown, _, label = piece.partition("|") if number % 2 else (piece, "", "")
        if number % 2:
            span = {"start": len(text), "end": len(text) + len(shown)}
            mentions.append(span | ({"label": label} if label else {}))
        text += shown
    return {"text": text, "mentions": mentions, **fields}


def names(*texts, **fields):
    return {"mentions": [{"text": text} for text in texts], **fields}


def page(title, *links, **fields):
    """A page whose text is its links, one a line. A link is `Target` or `Target|anchor`."""
    linked = document("\n".join(f"[{link.rpartition('|')[2]}]" for link in links))
    targets = (link.partition("|")[0] for link in links)
    spans = [span | {"target": t} for span, t in zip(linked["mentions"], targets, strict=True)]
    return {"title": title, "text": linked["text"], "links": spans, **fields}


def built_in(*updates):
    """Updates as a source for a build."""
    return PageSource([], lambda scratch: (), updates={key_of(each): each for each in updates})


def encode(value):
    return json.dumps(value, ensure_ascii=False).encode()


def write_lines(path, records):
    path.write_bytes(b"".join(encode(record) + b"\n" for record in records))
    return path


def titles(result):
    return [annotation.entity and annotation.entity.title for annotation in result.annotations]


def demo_pages():
    """The demo corpus, with made-up views."""
    return [replace(each, views=len(each.text)) for each in sample_pages()]


def demo_gold():
    """The demo corpus, as gold documents."""
    return [
        {
            "id": each.title,
            "text": each.text,
            "mentions": [{"start": x.start, "end": x.end, "gold": x.target} for x in each.links],
        }
        for each in sample_pages()
    ]


def book(documents, mentions):
    """The documents, repeated if need be, as one text with this many mentions."""
    texts, spans, length = [], [], 0
    for each in cycle(documents):
        for mention in islice(each["mentions"], mentions - len(spans)):
            spans.append({"start": mention["start"] + length, "end": mention["end"] + length})
        texts.append(each["text"])
        length += len(each["text"]) + 1
        if len(spans) == mentions:
            return {"id": f"book-{mentions}", "text": "\n".join(texts), "mentions": spans}


def noise(size):
    """Text that compresses badly."""
    return random.Random(size).randbytes(size // 2).hex()


def cpsr(*arguments, stdin=b"", **options):
    command = [sys.executable, "-m", "cpsr", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=600, **options)
