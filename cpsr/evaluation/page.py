"""An explanation as one self-contained HTML page, or its graph as GraphML."""

import io
import re
from itertools import pairwise

import jinja2
import networkx as nx

from cpsr.evaluation.drawing import draw
from cpsr.evaluation.explanation import Explanation

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
templates = jinja2.Environment(
    loader=jinja2.PackageLoader("cpsr.evaluation", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_html(
    explanation: Explanation, template: jinja2.Template | None = None, **extra: object
) -> bytes:
    """The explanation as a page. `template` may extend `page.html`, and is also given `extra`."""
    groups = explanation.groups
    page = (template or templates.get_template("page.html")).render(
        **extra,
        **vars(explanation),
        pieces=_marked_text(explanation),
        drawing=draw(explanation.graph),
        candidates={each.number: each for group in groups.values() for each in group.candidates},
        group_of={mention: n for n, group in groups.items() for mention in group.mentions},
    )
    return page.encode(errors="replace")


def _marked_text(explanation: Explanation) -> list[tuple[str, int | None, list[int]]]:
    """The text cut at every mention's edges, since spans may nest or overlap.

    Each piece comes with the innermost mention that covers it, and those that end with it.
    """
    text, annotations = explanation.document.text or "", explanation.result.annotations
    spans = {
        mention: range(start, start + len(annotations[mention].text))
        for mention, start in enumerate(explanation.starts)
        if start >= 0
    }
    edges = sorted({0, len(text), *(edge for s in spans.values() for edge in (s.start, s.stop))})
    pieces = []
    for start, end in pairwise(edges):
        covering = sorted((m for m in spans if start in spans[m]), key=lambda m: len(spans[m]))
        ending = [mention for mention in covering if spans[mention].stop == end]
        pieces.append((text[start:end], covering[0] if covering else None, ending))
    for mention in range(len(annotations)):
        if mention not in spans:
            pieces += [(" ", None, []), (annotations[mention].text, mention, [mention])]
    return pieces


def as_graphml(explanation: Explanation) -> bytes:
    """The whole candidate graph as GraphML, with each node's evidence as its attributes."""
    graph = explanation.graph.copy()
    for _, attributes in graph.nodes(data=True):
        for name in ("title", "mention"):
            attributes[name] = _NOT_XML.sub("\ufffd", attributes[name])
    file = io.BytesIO()
    nx.write_graphml_xml(graph, file)
    return file.getvalue()
