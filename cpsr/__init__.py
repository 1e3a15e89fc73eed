"""Entity linking by clique partitioning."""

from cpsr.documents import Alternative, Annotation, Document, Entity, Mention, Metrics, Result
from cpsr.errors import CpsrError, DocumentError, KBError
from cpsr.linker import Linker

__all__ = [
    "Alternative",
    "Annotation",
    "CpsrError",
    "Document",
    "DocumentError",
    "Entity",
    "KBError",
    "Linker",
    "Mention",
    "Metrics",
    "Result",
]
