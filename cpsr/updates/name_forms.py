"""The names and codes that an `entity` update gives, with the forms that texts write them in."""

import re
from functools import lru_cache
from typing import NamedTuple

from cpsr.kb.titles import split_title
from cpsr.kb.type_cues import stated_type
from cpsr.text.affixes import letters_of, listed
from cpsr.text.labels import ORGANISATION, PERSON, UNKNOWN
from cpsr.text.spellings import name_variants, script_variants, without_legal_forms
from cpsr.updates.commonness import is_ordinary
from cpsr.updates.cues import any_of
from cpsr.updates.messages import EntityUpdate, tidy

_LONGEST_TICKER = 5
# `Alphabet Inc. (Class A)`, `Apple Inc. - Common Stock`, and the SEC's `COSTCO WHOLESALE CORP /NEW`
_LISTING = re.compile(
    rf" [- (]*(?i:{any_of('share_classes')})\b.*| ?/[A-Z]{{2,3}}/| /[A-Z]{{2,3}}$"
)


class NameForms(NamedTuple):
    """What one update calls its entity, beside its title."""

    kind: int  # its type, or UNKNOWN
    aliases: tuple[str, ...]
    variants: tuple[str, ...]  # of the title and the aliases
    codes: tuple[str, ...]


def name_forms(update: EntityUpdate) -> NameForms:
    """An update's names and codes. An alias that is an ordinary word in capitals is a code.

    >>> name_forms(EntityUpdate("Allstate Corp.", aliases=("ALL", "Allstate Insurance")))[1:]
    (('Allstate Insurance',), ('Allstate',), ('ALL',))
    >>> name_forms(EntityUpdate("Doe, Jane Ann", type="person")).variants
    ('Jane Ann Doe', 'Jane Doe')
    """
    kind, names, codes = _kind_of(update), [update.title], list(map(tidy, update.codes))
    for alias in update.aliases:
        is_code = len(alias) <= _LONGEST_TICKER and alias.isupper() and alias.isalpha()
        (codes if is_code and is_ordinary(alias) else names).append(alias)
    variants = []
    for name in names:
        # `Co` and `Sa` are surnames too, so a person's name has no legal form to lose.
        variants += _person_variants(name) if kind == PERSON else _other_variants(name)
        variants += [] if name.isascii() else script_variants(name)
    others = [each for each in dict.fromkeys(variants) if each not in names]
    return NameForms(kind, tuple(names[1:]), tuple(others), tuple(codes))


def _kind_of(update: EntityUpdate) -> int:
    """The type that an update's `type`, qualifier, description or legal form gives, or UNKNOWN."""
    if update.type and (kind := _named_kind(update.type)) != UNKNOWN:
        return kind
    kind = stated_type(update.title, (), update.description or "")
    title = update.title
    is_company = kind == UNKNOWN and without_legal_forms(_LISTING.sub("", title)) != title
    return ORGANISATION if is_company else kind


@lru_cache(1024)
def _named_kind(types: str) -> int:
    return stated_type("", map(str.strip, types.split(",")), "")


def _other_variants(name: str) -> list[str]:
    """The variants of a name, which is taken without what a listing of shares adds to it."""
    bare = _LISTING.sub("", name).rstrip(",")
    return [bare, *name_variants(bare)] if bare and bare != name else name_variants(name)


def _person_variants(name: str) -> list[str]:
    """The name with its given names first, and without the middle ones."""
    if name.count(" ") < 2 and "," not in name and "(" not in name:
        return []
    name = split_title(name, last_bracket=True)[0]
    surname, comma, given = name.partition(", ")
    if comma:
        is_suffix = letters_of(given) in listed("generations") or len(surname.split()) > 1
        name = surname if is_suffix else f"{given} {surname}"
    words = name.split()
    has_middle = len(words) == 3 and words[1][0].isupper() and len(letters_of(words[0])) > 1
    is_shortened = has_middle and letters_of(words[2]) not in listed("generations")
    return [name, f"{words[0]} {words[2]}"] if is_shortened else [name]
