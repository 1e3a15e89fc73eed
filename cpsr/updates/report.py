"""Telling the user which rows were attached, which are in doubt, and what names no entity."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cpsr.kb.reader import KnowledgeBase
from cpsr.kb.records import NO_ENTITY, WHOLE_NAMES
from cpsr.kernels.ragged import code_points
from cpsr.text.names import normalise
from cpsr.updates.identity import Ground
from cpsr.updates.messages import EntityUpdate
from cpsr.updates.update_index import UpdateIndex

_LINES_IN_A_LOG = 10

_log = logging.getLogger(__name__)


class IdentityReport(NamedTuple):
    """What became of the updates in force. Each list has a line for each case."""

    rows: int
    stated: int  # rows that are a KB entity by their `same_as` or their QID
    attached: list[str]
    doubtful: list[str]
    unmatched: list[str]

    def has_cases(self) -> bool:
        """Whether the user has anything to look into."""
        return bool(self.attached or self.doubtful or self.unmatched)

    def lines(self, most: int | None = None) -> Iterator[str]:
        """A summary, and then the cases: at `most` so many of each kind."""
        yield (
            f"own entities: {self.rows:,}; the KB's by same_as or QID: {self.stated:,};"
            f" attached to a twin: {len(self.attached):,}; doubtful: {len(self.doubtful):,}"
        )
        kinds = {"attached": self.attached, "doubtful": self.doubtful, "unmatched": self.unmatched}
        for kind, cases in kinds.items():
            yield from (f"{kind}: {case}" for case in cases[:most])
            if rest := len(cases) - len(cases[:most]):
                yield f"{kind}: {rest:,} more, which `cpsr kb info --overlay FILE` lists"


def report_on(index: UpdateIndex) -> IdentityReport:
    """Report on all the updates in force."""
    claims = {key: claim for key, claim in index.claims.items() if claim.entity != NO_ENTITY}
    listed = [
        key
        for key in sorted(claims)
        if claims[key].ground < Ground.QID or not index.is_granted(key)
    ]
    twins = index.kb.titles(np.array([claims[key].entity for key in listed], int))
    attached, doubtful = [], []
    for key, twin in zip(listed, twins, strict=True):
        row = _describe(index, key)
        if index.is_granted(key):
            attached.append(f"{row} is {twin!r}")
        elif rival := index.rival(key):
            doubtful.append(
                f"{row} and {_describe(index, rival)} cannot both be {twin!r}; write that as"
                " the same_as of one, and `none` for the other"
            )
        else:
            doubtful.append(f"{row} may be the KB's; write same_as {twin!r} if so, or else `none`")
    rows = sum(isinstance(update, EntityUpdate) for update in index.in_force.values())
    unmatched = describe_unmatched(index, sorted(index.unmatched())) + [
        f"{_describe(index, key)} is related to {reference!r}, which names no entity"
        for key, reference in index.unknown_related()
    ]
    return IdentityReport(rows, len(claims) - len(listed), attached, doubtful, unmatched)


def describe_unmatched(index: UpdateIndex, keys: Sequence[bytes]) -> list[str]:
    """A line for each of these updates, which name no entity, with the title that may be meant."""
    lines = []
    for key in keys:
        update = index.in_force[key]
        if isinstance(update, EntityUpdate):
            reference = update.same_as or ""
            line = f"{_describe(index, key)} has same_as {reference!r}, which names no entity"
        else:
            reference = str(update.entity)
            line = f"{key.decode()!r} does nothing, since {reference!r} names no entity"
        lines.append(line + _suggestion(reference, index.kb))
    return lines


def log_report(notes: Sequence[str], report: IdentityReport) -> None:
    """Log the first lines of a report, if the user has anything to look into."""
    for line in (*notes, *(report.lines(_LINES_IN_A_LOG) if report.has_cases() else ())):
        _log.warning("%s", line)


def _describe(index: UpdateIndex, key: bytes) -> str:
    update = index.in_force[key]
    assert isinstance(update, EntityUpdate)
    return repr(update.title) + ("" if update.id is None else f" (id {str(update.id)!r})")


def _suggestion(reference: str, kb: KnowledgeBase) -> str:
    senses = kb.senses(normalise(code_points([reference]), kb.arrays.folding).keys).values
    titles = kb.titles(senses["entity"][senses["sources"] & WHOLE_NAMES != 0][:1])
    return f"; the KB has {titles[0]!r}" if titles else ""
