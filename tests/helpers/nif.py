"""NIF requests as GERBIL writes them, and the links in an answer."""

from rdflib import Graph, Namespace

NIF = Namespace("http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#")
ITS = Namespace("http://www.w3.org/2005/11/its/rdf#")
REQUEST = "http://www.aksw.org/gerbil/NifWebService/request_0"
PREFIXES = f"""@prefix nif: <{NIF}> .
@prefix itsrdf: <{ITS}> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dbr: <http://dbpedia.org/resource/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
TEXT = '🎸 NASA toured "Seattle"\r\nat Knebworth for Zyx <Q>.'
NAMES = ["NASA", "Seattle", "Knebworth", "Zyx <Q>"]


def quoted(text):
    return '"' + text.replace('"', '\\"').replace("\r", "\\r").replace("\n", "\\n") + '"'


def turtle(text, phrases=(), uri=REQUEST, shift=0):
    """`phrases` are names in the text, or a dict of them to more properties."""
    context = f"<{uri}#char=0,{len(text)}>"
    blocks = [PREFIXES, f"{context} a nif:Context ; nif:isString {quoted(text)}^^xsd:string ."]
    for name in phrases:
        start = text.index(name) + shift
        end, more = start + len(name), phrases[name] if isinstance(phrases, dict) else ""
        blocks.append(
            f"<{uri}#char={start},{end}> a nif:RFC5147String, nif:Phrase ;\n"
            f"  nif:anchorOf {quoted(name)}^^xsd:string ; nif:referenceContext {context} ;\n"
            f'  nif:beginIndex "{start}"^^xsd:nonNegativeInteger ; nif:endIndex {end} ; {more} .'
        )
    return "\n".join(blocks).encode()


def links(answer):
    """For each phrase's name, its start and its URIs."""
    graph = Graph().parse(data=answer, format="turtle")
    return {
        str(graph.value(phrase, NIF.anchorOf)): (
            int(graph.value(phrase, NIF.beginIndex)),
            set(map(str, graph.objects(phrase, ITS.taIdentRef))),
        )
        for phrase in graph.subjects(NIF.referenceContext)
    }


def uris(title):
    return {f"http://dbpedia.org/resource/{title}", f"https://en.wikipedia.org/wiki/{title}"}
