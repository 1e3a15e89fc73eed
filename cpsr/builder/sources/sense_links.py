"""Which links of a disambiguation page are its senses."""

import re

from cpsr.builder.source import Link
from cpsr.builder.sources.templates import is_see_also
from cpsr.kb.titles import split_title

# What may stand before the sense that a line starts with: marks, and one word such as `Sir`.
_LEAD_IN = re.compile(r"\W*(?:\w{1,5}\.? )?[\"'“„«《「]?")


def sense_links(title: str, text: str, links: list[Link]) -> list[Link]:
    """The links that start a line or hold the page's name, up to the heading "See also".

    The others describe a sense, as the link to a novel does in the line of one of its characters.
    """
    name = split_title(title, last_bracket=True)[0].casefold()
    senses, start, rest = [], 0, links[::-1]
    for line in text.split("\n"):
        if is_see_also(line):
            break
        while rest and rest[-1].start <= start + len(line):
            link = rest.pop()
            if name in link.target.casefold() or _LEAD_IN.fullmatch(text, start, link.start):
                senses.append(link)
        start += len(line) + 1
    return senses
