"""NIF 2.0 in Turtle, as GERBIL speaks it: a context is a text, and its phrases are mentions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from cpsr.documents import UNLISTED, Annotation, Document, Mention, Result
from cpsr.errors import CpsrError, DocumentError
from cpsr.formats.lines import format_suffix, read_whole
from cpsr.formats.units import with_settled_unit
from cpsr.formats.uris import entity_uris, nil_uri, title_or_qid
from cpsr.text.labels import UNKNOWN, label_kind

if TYPE_CHECKING:
    from rdflib import Graph

_NIF = "http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#"
_ITS = "http://www.w3.org/2005/11/its/rdf#"
_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
_SAME_AS = "http://www.w3.org/2002/07/owl#sameAs"
_STRUCTURE = {_NIF + name for name in ("Context", "Section", "Paragraph", "Sentence", "Word")}

# A resource's values, by property.
Properties = dict[str, list[Any]]


class _Context(NamedTuple):
    node: Any
    phrases: list[Any]
    document: Document


def is_nif(path: Path | None) -> bool:
    return path is not None and format_suffix(path) in (".ttl", ".turtle", ".nif", ".nt", ".n3")


def annotate(turtle: bytes, link_many: Callable[[list[Document]], list[Result]]) -> bytes:
    """The same graph, with each phrase linked. If it has none, the linker must spot them."""
    from cpsr.formats.turtle import read_graph, write_graph

    graph = read_graph(turtle)
    contexts = _contexts(_resources(graph))
    results = link_many([context.document for context in contexts])
    for context, result in zip(contexts, results, strict=True):
        spotted = result.annotations[len(context.phrases) :]
        phrases = context.phrases + [_add_phrase(graph, context, each) for each in spotted]
        for phrase, annotation in zip(phrases, result.annotations, strict=True):
            _set_link(graph, phrase, annotation)
    graph.bind("nif", _NIF)
    graph.bind("itsrdf", _ITS)
    return write_graph(graph)


def read_gold(path: Path) -> Iterator[dict[str, Any]]:
    """Gold documents. A phrase is NIL unless DBpedia, Wikipedia or Wikidata names its entity."""
    from cpsr.formats.turtle import read_graph

    try:
        resources = _resources(read_graph(read_whole(path)))
        contexts = _contexts(resources)
    except DocumentError as error:
        raise CpsrError(f"{path}: {error}") from None
    for _, phrases, document in contexts:
        mentions = []
        for phrase, mention in zip(phrases, document.mentions, strict=True):
            uris = resources[phrase].get(_ITS + "taIdentRef", [])
            aliases = [same for uri in uris for same in resources.get(uri, {}).get(_SAME_AS, [])]
            # Its class is left out, since that comes from the gold entity and not from a NER.
            span = {"start": mention.start, "end": mention.end, "text": mention.text}
            mentions.append(span | {"gold": title_or_qid(map(str, uris + aliases))})
        fields = {"id": document.id, "text": document.text, "offsets": document.offsets}
        yield fields | {"mentions": mentions}


def _resources(graph: "Graph") -> dict[Any, Properties]:
    resources: dict[Any, Properties] = defaultdict(dict)
    for subject, predicate, value in graph:
        resources[subject].setdefault(str(predicate), []).append(value)
    return dict(resources)


def _contexts(resources: dict[Any, Properties]) -> list[_Context]:
    found: dict[Any, list[tuple[Mention, Any]]] = {
        node: [] for node, properties in resources.items() if _NIF + "isString" in properties
    }
    if not found:
        raise DocumentError("invalid", "the NIF has no context: nothing has a nif:isString")
    for node, properties in resources.items():
        if _is_phrase(properties):
            context = properties[_NIF + "referenceContext"][0]
            if context not in found:
                raise DocumentError("invalid", f"the context of {node} has no nif:isString")
            found[context].append((_mention(node, properties), node))
    # Where other contexts have phrases, one without any has nothing to link.
    none = [] if any(found.values()) else UNLISTED
    contexts = []
    for node, phrases in found.items():
        phrases.sort(key=lambda each: (each[0].start, each[0].end))
        text = _only(node, resources[node], "isString")
        document = Document([mention for mention, _ in phrases] or none, text, str(node))
        # NIF counts code points, but some corpora were written in Java's units.
        contexts.append(_Context(node, [each for _, each in phrases], with_settled_unit(document)))
    return contexts


def _is_phrase(properties: Properties) -> bool:
    if _NIF + "referenceContext" not in properties:
        return False
    types = set(map(str, properties.get(_TYPE, [])))
    return _ITS + "taIdentRef" in properties or _NIF + "Phrase" in types or not types & _STRUCTURE


def _mention(node: Any, properties: Properties) -> Mention:
    start, end, text = (_only(node, properties, x) for x in ("beginIndex", "endIndex", "anchorOf"))
    if start is None or end is None:
        raise DocumentError("invalid", f"{node} lacks nif:beginIndex or nif:endIndex")
    classes = sorted(map(str, properties.get(_ITS + "taClassRef", [])))
    names = (uri.replace("#", "/").rpartition("/")[2] for uri in classes)
    label = next((name for name in names if label_kind(name) != UNKNOWN), None)
    try:
        fields = {"start": start, "end": end, "text": text, "label": label}
        return msgspec.convert(fields, Mention, strict=False)
    except msgspec.ValidationError as error:
        raise DocumentError("invalid", f"{node}: {error}") from None


def _only(node: Any, properties: Properties, name: str) -> str | None:
    values = set(map(str, properties.get(_NIF + name, [])))
    if len(values) > 1:
        raise DocumentError("invalid", f"{node} has more than one nif:{name}")
    return values.pop() if values else None


def _add_phrase(graph: "Graph", context: _Context, annotation: Annotation) -> Any:
    from rdflib import RDF, XSD, Literal, URIRef

    start, end = annotation.start, annotation.end
    # Contexts may differ in their fragments alone, and their phrases must stay apart.
    document, _, fragment = str(context.node).partition("#")
    own = "" if not fragment or fragment.startswith("char=0,") else f"{fragment}&"
    phrase = URIRef(f"{document}#{own}char={start},{end}")
    if phrase == context.node:  # the name is the whole text
        phrase = URIRef(f"{phrase};phrase")
    for kind in ("RFC5147String", "String", "Phrase"):
        graph.add((phrase, RDF.type, URIRef(_NIF + kind)))
    for name, value in {
        "referenceContext": context.node,
        "anchorOf": Literal(annotation.text, datatype=XSD.string),
        "beginIndex": Literal(start, datatype=XSD.nonNegativeInteger),
        "endIndex": Literal(end, datatype=XSD.nonNegativeInteger),
    }.items():
        graph.add((phrase, URIRef(_NIF + name), value))
    return phrase


def _set_link(graph: "Graph", phrase: Any, annotation: Annotation) -> None:
    from rdflib import Literal, URIRef

    identity, confidence = URIRef(_ITS + "taIdentRef"), URIRef(_ITS + "taConfidence")
    graph.remove((phrase, identity, None))
    graph.remove((phrase, confidence, None))
    for uri in entity_uris(annotation.entity) if annotation.entity else [nil_uri(annotation.text)]:
        graph.add((phrase, identity, URIRef(uri)))
    if isinstance(annotation.confidence, float):
        graph.add((phrase, confidence, Literal(annotation.confidence)))
