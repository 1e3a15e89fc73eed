"""Train the network for rows: `uv run python -m recipes.train_rows`.

Lists are made from the KB's own entities. A row's entity is hidden, so that the row is all that is
known of it. Namesakes, which have one entity's name and another's description, teach when a name is
not enough, and the training half of OFAC's list stands for rows that the news is not about.
"""

import random
import re
from collections import defaultdict
from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from cpsr import Linker
from cpsr.batch import Batch, in_batches
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import PageSource
from cpsr.documents import Document, Mention
from cpsr.evaluation.gold_entities import gold_batches, gold_entities
from cpsr.gold.documents import read_gold
from cpsr.kb.records import NO_ENTITY
from cpsr.kb.titles import split_title
from cpsr.kernels.ragged import Ragged, bounds_from_sizes, owners, take_lists
from cpsr.kernels.stored_network import stored_network
from cpsr.methods.default import DEFAULT
from cpsr.names.analysis import MINOR, analyse, without_legal_forms
from cpsr.names.comparison import PART
from cpsr.names.knowledge import learnt_words, shipped_knowledge
from cpsr.rows import model
from cpsr.rows.identity import related_in_kb
from cpsr.rows.twins import twin_candidates
from cpsr.scoring.features import ROW_FEATURES, as_matrix
from cpsr.stats import LinkingStats
from cpsr.training.fit import Examples, fit
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import EntityUpdate, Hide
from cpsr.updates.row_stage import RowStage
from recipes.distilling import TEACHERS, distil
from recipes.learn_words import listed_names, pages, redirects
from recipes.materials import CACHE, SETS, data_folder, gold_file, wide_kb

# How many people of one culture a user's list and her texts are drawn from. A name that one of them
# in this many has is as likely a namesake's as not.
PEOPLE, MOST_NAMESAKES = 100_000, 12
# The namesakes of a name that is not a person's: a word of up to four letters, one that is ordinary
# or a surname, any other word, and several words.
NAMESAKES = (1.2, 0.7, 0.3, 0.1)
# A real list names far fewer of the news's entities than these do, so a near miss counts for more.
NEAR_MISS_WEIGHT, NEAR_MISS_WEIGHT_ALONE = 3.5, 2.5
# How often a user gives another type than the KB, which has guessed most of its own.
WRONG_TYPES = {"person": 0.01, "place": 0.0, "organisation": 0.05, "other": 0.1}
# A KB of a list alone is for texts in the list's own field, where fewer names are strangers'.
IN_ITS_OWN_FIELD = 0.15
# Editors link few uses of a term, but still fewer of a word that is seldom meant as one.
UNLINKED_TERM_WEIGHT = 0.04
# Ships, products and works are named after other things far more often than companies are.
NAMED_AFTER = 10
# A list seldom gives first a name that is nothing like the entity's title, as many redirects are.
UNLIKE_ITS_TITLE = 0.05
PARTY_WEIGHT = 0.1
STRANGERS, WORDS, TWIN_ROWS, TWIN_WEIGHT = 20_000, 1_500, 40_000, 1.0
EPOCHS = 15
NO_NAME = "Zzyx Qqorv"  # the title of a namesake that shares only an alias
DEFINITION = re.compile(r" (?:is|was|are) (?:an?|the) ([^.]{10,100})")


class Material:
    """What lists are made from: the wide KB, its entities' descriptions and aliases, and gold."""

    def __init__(self):
        self.kb = kb = wide_kb()
        self.documents = [each for name in SETS for each in read_gold(gold_file("train", name))]
        golds = iter(gold_entities(self.documents, kb).tolist())
        self.golds = [[next(golds) for _ in each.mentions] for each in self.documents]
        self.named = sorted({gold for own in self.golds for gold in own if gold >= 0})
        leads = (
            (x.title, DEFINITION.search(x.text[:400])) for x in pages("enwiki-sample", "leads*")
        )
        self.descriptions = {title: found[1] for title, found in leads if found}
        self.aliases, self.together = defaultdict(list), defaultdict(list)
        for title, target in redirects():
            self.aliases[target].append(title)
        for own in self.golds:
            for gold in set(own):
                self.together[gold].append([x for x in own if x >= 0 and x != gold])
        learnt = learnt_words()
        words = zip(learnt.words, learnt.columns["is_ordinary"], strict=True)
        self.ordinary = [word for word, is_ordinary in words if is_ordinary and len(word) > 2]
        self.by_type = defaultdict(list)
        for number in range(200_000):
            if (entity := self.entity(number)).title in self.descriptions:
                self.by_type[entity.type].append(number)

    @cache  # noqa: B019
    def entity(self, number):
        """One of the KB's entities."""
        return self.kb.entities(np.array([number]))[0]

    def row(self, number, draw, key, like=None):
        """A row with an entity's names, and the type and description of the one it is `like`."""
        entity, other = self.entity(number), self.entity(number if like is None else like)
        name, qualifier = split_title(entity.title)
        words, aliases = name.split(), self.aliases.get(entity.title, [])
        if other.type == "person" and len(words) > 1 and draw.random() < 0.3:
            name = f"{words[-1]}, {' '.join(words[:-1])}"
        elif other.type == "organisation" and draw.random() < 0.5:
            name = without_legal_forms(name)
        elif other.type == "organisation" and draw.random() < 0.5:
            name += draw.choice([" Inc.", " Ltd", " Corp", " S.A.", " LLC"])
        if aliases and draw.random() < 0.2:  # a list may have another name first
            name = draw.choice(aliases)
        aliases = draw.sample(aliases, min(len(aliases), 3)) * (draw.random() < 0.4)
        # A namesake is as often described, and as often has related entities, as the entity.
        description = (
            self.descriptions.get(other.title) if entity.title in self.descriptions else ""
        )
        if description and draw.random() < 0.5:  # users often write only a word or two
            description = " ".join(description.split()[draw.randrange(3) :][: draw.randint(1, 2)])
        if qualifier and like is None:
            description = f"{description} {qualifier}"
        # What some other document names beside it, since a list is not made from the text.
        documents = self.together.get(number, [])
        related = (
            draw.choice(documents if like is None else self.golds) if len(documents) > 2 else []
        )
        related = [x for x in related if x >= 0] * (draw.random() < 0.3)
        if like is not None and aliases:  # it shares only one name
            name, aliases = (name, []) if draw.random() < 0.5 else (NO_NAME, aliases[:1])
        is_term = like is None and self.is_term(number)
        kind = "term" if is_term else other.type.replace("other", "misc")
        if like is None and not is_term and draw.random() < WRONG_TYPES[other.type]:
            kind = "misc" if kind == "organisation" else "organisation"
        return EntityUpdate(
            name,
            id=key,
            aliases=tuple(aliases),
            type=kind if is_term or draw.random() < 0.8 else None,
            description=description if draw.random() < 0.7 else None,
            related=tuple(self.entity(x).title for x in draw.sample(related, min(len(related), 3))),
        )

    def is_term(self, number):
        """Whether an entity is mostly linked in lower case."""
        return self.kb.arrays.profiles[number]["lower_case_share"] > 128

    def namesake(self, number, draw, key):
        """A row that has an entity's name and is something else, mostly of the same type."""
        entity = self.entity(number)
        is_same = draw.random() < (0.95 if entity.type == "person" and " " in entity.title else 0.3)
        kind = entity.type if is_same else draw.choice(["organisation", "other", "other", "place"])
        return self.row(number, draw, key, like=draw.choice(self.by_type[kind]))


def namesake_weights(rows, share=1):
    """How many namesakes each row stands for. Of those that are no people, a `share` counts."""
    names = [row.aliases[0] if row.aliases else row.title for row in rows]
    analysed = analyse(names, shipped_knowledge())
    heads, letters = (
        analysed.heads,
        np.bincount(
            owners(analysed.bounds),
            analysed.words["length"] * (analysed.words["role"] < MINOR),
            len(names),
        ),
    )
    bearers, is_one_word = PEOPLE * np.exp(-heads["person_rarity"]), heads["content"] == 1
    is_person = (heads["in_people"] > 0.6) & [row.type in ("person", None) for row in rows]
    kinds = [
        is_person & ~is_one_word,
        is_one_word & (letters <= 4),
        is_one_word & (heads["is_ordinary"] | is_person),
        is_one_word,
    ]
    *others, rest = np.array(NAMESAKES) * share
    return np.select(kinds, [np.minimum(bearers, MOST_NAMESAKES) + 0.01, *others], rest)


def strangers(material, draw):
    """Entities that no gold document names, some well known and most not."""
    count = material.kb.manifest.counts.entities
    numbers = {int(count ** draw.uniform(0.45, 1)) - 1 for _ in range(STRANGERS)}
    return sorted(numbers.difference(material.named))


def with_shorter_names(material):
    """Things titled as gold entities are but for the last word, like a phone and its sequel."""
    named = [x.title for x in map(material.entity, material.named) if x.type != "person"]
    found = material.kb.find([x.rpartition(" ")[0] for x in named if x.count(" ") > 1])
    return {x.number for x in found if x and not material.is_term(x.number)} - {*material.named}


def as_sent(material, document, golds, draw, is_spotted):
    """A gold document as a NER would send it, or as text alone."""
    if is_spotted:
        return Document(text=document.text)
    has_labels, mentions = draw.random() < 0.6, []
    for mention, gold in zip(document.mentions, golds, strict=True):
        kind = material.entity(gold).type.replace("other", "misc") if gold >= 0 else None
        kind = (
            kind
            if draw.random() < 0.93
            else draw.choice(["person", "place", "organisation", "misc"])
        )
        mentions.append(
            Mention(
                mention.start,
                mention.end,
                mention.text,
                (mention.label or kind) if has_labels else None,
            )
        )
    return Document(mentions, document.text)


def mention_examples(material, path, seed, has_namesakes, is_spotted):
    """Examples from the gold documents, with one list over the KB at `path`."""
    draw, kb = random.Random(seed), LiveKB(path)
    chosen = draw.sample(material.named, len(material.named) // 3)
    share = 1 if kb.own.first_added else IN_ITS_OWN_FIELD
    unnamed = strangers(material, draw)[:: round(1 / share)]
    unnamed = sorted(with_shorter_names(material).union(unnamed))
    rows = [material.row(number, draw, f"s{number}") for number in unnamed]
    rows += [EntityUpdate(x["name"], id=f"o{x['id']}", type=x["type"]) for x in listed_names()[0]]
    hidden, weights = [int(row.id[1:]) for row in rows if row.id[0] == "s"], {}
    if has_namesakes:
        chosen = [number for number in chosen if not material.is_term(number)]
        own = [material.namesake(number, draw, f"n{number}") for number in chosen]
        weights = dict(zip([row.id for row in own], namesake_weights(own, share), strict=True))
        hidden += chosen[::3]  # the KB may not know the one that is meant, either
    else:
        own = [material.row(number, draw, f"e{number}") for number in chosen]
        own += [
            material.namesake(number, draw, f"n{number}")
            for number in chosen[::12]
            if not material.is_term(number) and material.entity(number).type == "person"
        ]
        hidden += chosen
        kinds = ["organisation", "misc", None, "term"]
        words = draw.sample(material.ordinary, WORDS * is_spotted)
        rows += [EntityUpdate(x.title(), id=f"w{x}", type=draw.choice(kinds)) for x in words]
    hides = [Hide(material.entity(number).title) for number in hidden if kb.own.first_added]
    kb.add(*(replace(row, same_as="none") for row in rows + own), *hides)
    ids = [kb.own.store.update(row).id for row in range(len(kb.own.subjects))]
    meant = np.array([int(each[1:]) if each[0] == "e" else -9 for each in ids])
    row_weights = np.array([weights.get(each, np.nan) for each in ids])

    linker, stage = Linker.open(kb, spot=is_spotted), RowStage(DEFAULT, kb, 0.5)
    pairs = [
        pair
        for pair in zip(material.documents, material.golds, strict=True)
        if not is_spotted or (pair[0].text and len(pair[0].text) < 8000)
    ]
    prepared, golds = [], []
    for document, own_golds in pairs:
        prepared.append(linker.prepare(as_sent(material, document, own_golds, draw, is_spotted)))
        if is_spotted:  # a spot that no editor linked has no known answer
            by_span = {
                (x.start, x.end): gold for x, gold in zip(document.mentions, own_golds, strict=True)
            }
            own_golds = [gold_of_spot(spot, by_span) for spot in prepared[-1].document.mentions]
        golds += own_golds
    golds, first = np.array(golds), 0
    for documents in in_batches(prepared):
        batch = Batch(documents, kb, LinkingStats())
        scores = DEFAULT.score(batch, linker.resources)
        own_golds, first = golds[first : first + len(batch.mentions)], first + len(batch.mentions)
        if not (found := stage.find_pairs(batch, scores)):
            continue
        (matches, bounds), groups = found.matches, scores.groups.rows
        of_pair, gold = owners(bounds), own_golds[groups["first_mention"]]
        meant_here, is_close = meant[matches["row"]], matches["score"] > 0.9
        is_right, is_unlinked = meant_here == gold[of_pair], gold[of_pair] == UNKNOWN_GOLD
        evidence, is_term = found.evidence, matches["about"]["is_term"]
        # Wikipedia splits some things over two titles, and the news does name a few of OFAC's rows.
        is_doubtful = is_close & ((evidence["rarity"] > 1.2) | is_term) & (not has_namesakes)
        is_doubtful &= np.bincount(of_pair, is_right, len(groups))[of_pair] == 0
        is_doubtful &= is_term | (evidence["is_inside_name"] == 0)
        # Editors leave most terms and many names unlinked. Only a word that has its capital from
        # the start of a sentence is then known to be no stranger's name.
        is_plain = (evidence["starts_sentence"] > 0) & (meant_here < 0) & (not has_namesakes)
        is_doubtful |= is_unlinked & (matches["score"] > 0.3) & (is_term | ~is_plain)
        weight = np.minimum(groups["mentions"], 3).astype(float)
        if has_namesakes:
            strongest = np.nan_to_num(row_weights[matches["row"]]) * (matches["score"] > 0.3)
            weight *= np.bincount(of_pair, strongest, len(groups)).clip(max=MOST_NAMESAKES)
        else:
            is_named = np.bincount(of_pair, is_right | (matches["score"] > 0.95), len(groups)) > 0
            has_part = np.bincount(of_pair, matches["kind"] == PART, len(groups)) > 0
            weight[~is_named] *= np.where(has_part, share**0.8, 1)[~is_named]
            weight[~is_named] *= NEAR_MISS_WEIGHT if share == 1 else NEAR_MISS_WEIGHT_ALONE
            # A list's own field has fewer strangers, but no fewer names that hold a listed one.
            is_inside = (evidence["is_inside_name"] > 0) & ~is_term
            is_whole = np.bincount(of_pair, is_right | is_inside, len(groups)) == 0
            weight[is_named & is_whole] *= share**0.7
        is_passed_over = is_unlinked & is_term & is_close & (evidence["is_inside_name"] == 0)
        weight[of_pair[is_passed_over]] = UNLINKED_TERM_WEIGHT
        is_doubtful &= ~np.isin(of_pair, of_pair[is_passed_over])
        weight[of_pair[is_doubtful]] = 0
        yield found.evidence, np.diff(bounds), is_right, weight


UNKNOWN_GOLD = -5


def gold_of_spot(spot, by_span):
    """A spot's gold entity. One that is only a part of an editor's link has none."""
    if (gold := by_span.get((spot.start, spot.end))) is not None:
        return gold
    is_part = any(start <= spot.start and spot.end <= end for start, end in by_span)
    return NO_ENTITY if is_part and not spot.text.islower() else UNKNOWN_GOLD


def twin_examples(material, seed):
    """Examples of rows that are entities of the KB, that it lacks, and that are namesakes."""
    draw, kb = random.Random(seed), LiveKB(material.kb.path)
    count = kb.own.first_added
    numbers = {int(count ** draw.uniform(0.4, 1)) - 1 for _ in range(TWIN_ROWS)}
    numbers = draw.sample(sorted(numbers.union(material.named)), TWIN_ROWS)
    real = [material.row(number, draw, f"e{number}") for number in numbers]
    namesakes = [material.namesake(number, draw, f"n{number}") for number in numbers]
    weights = dict(zip([row.id for row in namesakes], namesake_weights(namesakes), strict=True))
    kb.add(*real, *namesakes, *(Hide(material.entity(x).title) for x in numbers[: TWIN_ROWS // 5]))
    (layer,), store = kb.own.store.layers, kb.own.store
    found = twin_candidates(
        layer.segment,
        np.arange(len(layer.is_live)),
        kb,
        lambda row: related_in_kb(layer, row, store, kb.stored),
    )
    ids = [store.update(row).id for row in found.rows.tolist()]
    meant = np.array([int(each[1:]) if each[0] == "e" else NO_ENTITY for each in ids])
    entities, bounds = found.entities
    weight = TWIN_WEIGHT * np.array([weights.get(each, 1) for each in ids])
    # Two companies seldom share a name with its legal form.
    is_in_full = found.evidence["has_legal_form"][bounds[:-1]] > 0
    weight[is_in_full & (meant == NO_ENTITY)] *= NAMESAKES[-1]
    weight[(found.evidence["is_other"][bounds[:-1]] > 0) & (meant == NO_ENTITY)] *= NAMED_AFTER
    is_right = entities == meant[owners(bounds)]
    weight[owners(bounds)[is_right & (found.evidence["match_score"] < 0.5)]] *= UNLIKE_ITS_TITLE
    yield found.evidence, np.diff(bounds), is_right, weight


def party_examples(path):
    """Examples from the other names of OFAC's parties, half of which are not listed."""
    kb, rows = LiveKB(path), listed_names()[0]
    kb.add(*(EntityUpdate(x["name"], id=x["id"], type=x["type"], same_as="none") for x in rows))
    linker, stage = Linker.open(kb), RowStage(DEFAULT, kb, 0.5)
    for batch, gold in gold_batches(read_gold(data_folder() / "lists/train/ofac.jsonl"), kb):
        scores = DEFAULT.score(batch, linker.resources)
        found = stage.find_pairs(batch, scores)
        (matches, bounds), golds = found.matches, gold[scores.groups.rows["first_mention"]]
        is_right = kb.own.subjects[matches["row"]] == golds[owners(bounds)]
        yield found.evidence, np.diff(bounds), is_right, np.full(len(golds), PARTY_WEIGHT)


def all_examples(material):
    """Examples of both questions, over the wide KB and over a KB of the list alone."""
    alone = CACHE / "kb-no-entities"
    if not alone.exists():
        build_kb(
            [PageSource([], lambda _: [], updates={b"entity|id|x": EntityUpdate("x", id="x")})],
            alone,
        )
    yield from twin_examples(material, 0)
    seed = 0
    for path in (material.kb.path, alone):
        yield from party_examples(path)
        for is_spotted in (False, False, True):
            for has_namesakes in (False, True):
                seed += 1
                yield from mention_examples(material, path, seed, has_namesakes, is_spotted)


def fit_teachers(parts):
    """Networks that differ in their seeds, and the features that they were fitted on."""
    evidence, sizes, is_right, weights = map(np.concatenate, zip(*parts, strict=True))
    bounds, teachers = bounds_from_sizes(sizes), []
    for seed in range(TEACHERS):
        random = np.random.default_rng(seed)
        # Each group is repeated in proportion to its weight, which makes the steps less noisy.
        repeats = (weights + random.random(len(sizes))).astype(int)
        groups = np.arange(len(sizes)).repeat(repeats)
        places = take_lists(Ragged(np.arange(bounds[-1]), bounds), groups)
        features, right = as_matrix(evidence.take(places.values)), is_right[places.values] * 1.0
        ones = np.ones(len(groups))
        teachers.append(
            fit(Examples(features, places.bounds, right, ones, ones), random, epochs=EPOCHS)
        )
    return teachers, features


def save(network):
    """Write the shipped file."""
    encoded = msgspec.json.encode(stored_network(network, ROW_FEATURES))
    model.SHIPPED_ROW_NETWORK.write_bytes(encoded.replace(b"],", b"],\n") + b"\n")


if __name__ == "__main__":
    save(distil(*fit_teachers(list(all_examples(Material())))))
