"""Mentions that their own words settle: towns with regions, datelines, first names and nicknames.

The names are the KB's and the training sets', and so are the words around them. Edited gold has
next to none of these, as editors link a town together with its region, and no private person.
"""

import re
from collections import Counter

from msgspec.structs import replace

from cpsr.gold.documents import GoldDocument, GoldMention
from cpsr.kb.records import AS_WORD
from cpsr.kernels.ragged import code_points
from cpsr.mentions.offsets import read_spans
from cpsr.names.affixes import letters_of, listed, word_lists
from cpsr.names.folding import CAPITALISED, normalise
from cpsr.names.labels import ORGANISATION, PERSON, PLACE, label_kind
from cpsr.training.augmentation import excerpt
from cpsr.training.name_noise import pick, with_names

AMONG, KNOWN = 400_000, 15_000  # of the most linked entities
TOWNS, NAMESAKES, WRONG_REGIONS = 700, 900, 500
FIRST_NAMES, FEWEST_BEARERS, TOWNS_AS_NAMES, SUBJECTS = 2_000, 6, 900, 1_500
KNOWN_LINKS, CLEAR_TYPE = 5, 180
LABELLED = 0.25
SENTENCE_START, WORD_AFTER = re.compile(r"(?:^|[.:] |\n)$"), re.compile(" [a-z]")
ROLE = re.compile(r"\b(?:[A-Z][A-Za-z.]+ ){1,4}$")


def senses_of(name, kb):
    """The senses of which `name` is a whole name, most linked first."""
    senses = kb.senses(normalise(code_points([name]), kb.arrays.folding).keys).values
    return senses[senses["sources"] & AS_WORD != 0]


def is_of_type(entity, kind, kb):
    """Whether an entity is clearly of a type."""
    return kb.arrays.profiles["types"][entity, kind] >= CLEAR_TYPE


def written(parts):
    """A document from its parts, each a string, or a name with its label and its gold title."""
    text, mentions = "", []
    for part in parts:
        if isinstance(part, tuple):
            part, label, gold = part
            mentions.append(GoldMention(len(text), len(text) + len(part), label=label, gold=gold))
        text += part
    return GoldDocument(mentions, text)


def phrase(phrases, random):
    """One of the phrases as a string."""
    return " ".join(phrases[random.integers(len(phrases))])


def some(choices, count, random):
    """`count` of the choices, of which none comes again before all have come."""
    order = random.permutation(len(choices))
    return [choices[order[i % len(order)]] for i in range(count if choices else 0)]


def towns_with_regions(entities, phrases, kb, random):
    """Short documents with a town before its region, as in `Salem, Ore.`

    Many have a better known namesake. With a region in which the KB has no such town, it is a NIL.
    """
    regions, towns, namesakes, known = word_lists()["regions"], [], [], set()
    for number, entity in enumerate(entities):
        town, _, region = entity.title.partition(", ")
        if region in regions and entity.type == "place" and town not in regions:
            senses, in_full = senses_of(town, kb)[:1], senses_of(entity.title, kb)[:1]
            if number not in in_full["entity"]:
                continue
            towns.append((town, region, entity.title))
            if senses["links"].sum() >= KNOWN_LINKS and is_of_type(senses[0]["entity"], PLACE, kb):
                known.add(town)
                namesakes += towns[-1:] * (number not in senses["entity"])
    wrong = [
        (x, pick(list(regions), random), None) for x in some(sorted(known), WRONG_REGIONS, random)
    ]
    wrong = [each for each in wrong if not len(senses_of(f"{each[0]}, {each[1]}", kb))]
    made = []
    for town, region, gold in (
        some(towns, TOWNS, random) + some(namesakes, NAMESAKES, random) + wrong
    ):
        short = pick(regions[region].split(), random)
        short = short if short.isupper() else short.rstrip(".") + "."
        after = [", ", (pick([region, short], random), "LOC", region)][
            : 1 + (random.random() < 0.5)
        ]
        after += [pick([region, short], random)] * (len(after) == 1)
        words = phrase(phrases, random)
        if random.random() < 0.25:
            parts = [(town.upper(), "LOC", gold), *after, " - ", words.capitalize(), "."]
        else:
            end = "." if gold is None or random.random() < 0.5 else f" {phrase(phrases, random)}."
            before = f"{words} {pick(['in', 'at', 'of', 'to', 'from'], random)} "
            parts = [before, (town, "LOC", gold), *after, end]
        made.append(written(parts))
    return made


def datelines(documents, phrases, random):
    """The datelines of news stories that have no text, each before a plain sentence.

    A story's dateline is the last of the names in capitals with which it starts.
    """
    made = []
    for document in documents:
        names = read_spans(document).names
        count = next((i for i, name in enumerate(names) if not name.isupper()), 0)
        mention = document.mentions[count - 1] if 0 < count < 5 else None
        if mention and mention.gold and label_kind(mention.label) == PLACE:
            place = names[count - 1], mention.label, mention.gold
            made.append(written([place, " - ", phrase(phrases, random).capitalize(), "."]))
    return made


def mentions_of(kind, documents):
    """Each mention in a text whose label is of this kind, as its document and its place there."""
    return [
        (document, i)
        for document in documents
        for i, mention in enumerate(document.mentions)
        if document.text and label_kind(mention.label) == kind
    ]


def in_place_of(spots, names, random):
    """An excerpt for each name, with its label and gold title, around one of the `spots`."""
    made = []
    pairs = zip(names, some(spots, len(names), random), strict=True)
    for (name, label, gold), (document, i) in pairs:
        one = with_names(excerpt(document, i, 1, int(random.integers(15, 50))), [name])
        made.append(replace(one, mentions=[replace(one.mentions[0], label=label, gold=gold)]))
    return made


def given_names(entities):
    """The first names that many of the people among some entities bear."""
    people = (each.title.split() for each in entities if each.type == "person")
    bearers = Counter(words[0] for words in people if len(words) == 2 and words[0].isalpha())
    common = (name for name, count in bearers.items() if count >= FEWEST_BEARERS)
    return [name for name in common if name.lower() not in listed("titles")]


def first_names(entities, documents, kb, random):
    """Excerpts in which a person's name has given way to a lone first name, which is a NIL.

    The names are links to something too, and often to something well known. Half have no label.
    """
    names = []
    for name in given_names(entities):
        senses = senses_of(name, kb)[:1]
        names += [name] * (len(senses) + 7 * (senses["links"].sum() >= KNOWN_LINKS))
    names = [(x, pick(["PER", None], random), None) for x in some(names, FIRST_NAMES, random)]
    return in_place_of(mentions_of(PERSON, documents), names, random)


def towns_as_names(documents, kb, random):
    """Excerpts in which a person is named after a town, and is a NIL.

    Only the label says so, and so these must never be varied.
    """
    towns = {x.title.partition(", ")[0] for x in kb.most_linked(KNOWN) if x.type == "place"}
    towns = some(sorted(filter(str.isalpha, towns)), TOWNS_AS_NAMES, random)
    return in_place_of(mentions_of(PERSON, documents), [(x, "PER", None) for x in towns], random)


def subjects(entities, documents, kb, random):
    """Excerpts in which a place or an organisation that starts a sentence has given way to another.

    In the gold sets only great powers act, as in `China said`. After any other name, such words
    would seem to tell of a person.
    """
    labels = {PLACE: "LOC", ORGANISATION: "ORG"}
    spots = [
        (document, i)
        for kind in labels
        for document, i in mentions_of(kind, documents)
        if SENTENCE_START.search(document.text, 0, document.mentions[i].start)
        and WORD_AFTER.match(document.text, document.mentions[i].end)
    ]
    names, of_people = [], set(given_names(entities))
    for kind, label in labels.items():
        titles = [
            entity.title
            for number, entity in enumerate(entities[:KNOWN])
            if entity.title.replace(" ", "").isalpha()
            and entity.title not in of_people
            and is_of_type(number, kind, kb)
            and number in senses_of(entity.title, kb)[:1]["entity"]
        ]
        chosen = some(titles, SUBJECTS, random)
        names += [(x, label if random.random() < LABELLED else None, x) for x in chosen]
    return in_place_of(spots, names, random)


def last_words(entities, documents, phrases, kb, random):
    """Short documents with an organisation's last word after `the`, as in `the Yankees`.

    It stands alone if the KB's links mostly mean that organisation by it, and else after the name.
    A word that the KB hardly knows is also shown alone, so that the model does not guess at it.
    """
    made, seen = [], set()

    def sentence(name, gold):
        start = pick(["The ", f"{phrase(phrases, random)} the ".capitalize()], random)
        return [start, (name, "ORG", gold), f" {phrase(phrases, random)}. "]

    for number, entity in enumerate(entities):
        words = entity.title.split()
        if entity.type == "organisation" and len(words) > 1 and words[-1].isalpha():
            senses = senses_of(words[-1], kb)
            links = senses["links"][:, CAPITALISED]
            if 2 * links[senses["entity"] == number].sum() > max(senses["links"].sum(), 3):
                made += [written(sentence(words[-1], entity.title)) for _ in range(2)]
    for document in documents:
        for mention, name in zip(document.mentions, read_spans(document).names, strict=True):
            *first, last = name.removeprefix("The ").split() or [""]
            is_full = first and name == mention.gold and all(map(str.istitle, [*first, last]))
            is_new = name not in seen and letters_of(last) not in listed("legal_forms")
            if is_full and is_new and label_kind(mention.label) == ORGANISATION:
                seen.add(name)
                parts = sentence(name.removeprefix("The "), name) + sentence(last, name)
                made.append(written(parts))
                if senses_of(last, kb)["links"].sum() < KNOWN_LINKS:
                    made.append(written(sentence(last, name)))
    return made


def with_roles(documents):
    """Excerpts in which a person's mention takes in the role before it, as some NERs mark it."""
    made = []
    for document in documents:
        for mention in document.mentions if document.text else []:
            role = ROLE.search(document.text, max(mention.start - 60, 0), mention.start)
            is_person = label_kind(mention.label) == PERSON
            if is_person and role and letters_of(role[0].split()[-1]) in listed("titles"):
                longer = replace(mention, start=role.start(), text=None)
                made.append(excerpt(replace(document, mentions=[longer]), 0, 1))
    return made


def own_word_documents(sets, phrases, kb, random):
    """All these kinds of document, from the training `sets` and the KB."""
    entities, documents = kb.most_linked(AMONG), [x for each in sets.values() for x in each]
    return [
        *towns_with_regions(entities, phrases, kb, random),
        *datelines(sets["aida"] * 2, phrases, random),
        *first_names(entities, documents, kb, random),
        *subjects(entities, documents, kb, random),
        *with_roles(documents),
        *last_words(entities, documents, phrases, kb, random),
    ]
