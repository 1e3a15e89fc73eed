"""Train the name matcher: `uv run python -m recipes.train_matcher`, after `recipes.learn_words`.

Spellings are learnt from the wide KB: a redirect that differs from its target in one word shows two
spellings, and two titles that differ in one word show two words. Whole names are learnt from the
same pairs, from the training half of OFAC's list, and from the news that does not name its rows.
"""

import gc
import random
import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from cpsr.gold.documents import read_gold
from cpsr.kernels.compiler import kernel
from cpsr.kernels.network import HIDDEN_UNITS, Network, forward
from cpsr.kernels.stored_network import stored_network
from cpsr.mentions.offsets import read_spans
from cpsr.names import matcher as matching
from cpsr.names import spelling
from cpsr.names.analysis import GIVEN, INITIAL, LEGAL, NUMERAL, PATRONYMIC, SURNAME, analyse
from cpsr.names.comparison import COMPARISON_FEATURES, EXACT, SCREEN_FEATURES
from cpsr.names.knowledge import learnt_words, shipped_knowledge
from cpsr.names.labels import ORGANISATION, PERSON, UNKNOWN, label_kind
from cpsr.names.spelling import ALPHABET, Speller, describe_spellings, may_be_alike
from cpsr.training.fit import Examples, fit
from recipes.distilling import TEACHERS, distil
from recipes.learn_words import company_names, listed_names, redirects, replacements, titles
from recipes.materials import data_folder, gold_file

WORD_PAIRS, WIKIPEDIA_ROWS, EPOCHS = 400_000, 60_000, 10
LIST_WEIGHT, NEWS_WEIGHT, WIKIPEDIA_WEIGHT = 4.0, 1.0, 1.0
WIKIPEDIA_ONE_IN, COMMON_NAME = 12, 108  # the latter is a rarity
NEAR_SHARE = 0.15
# The screen is to pass the pairs that have these odds. The costs are those of stopping such a pair,
# of passing another from the news, and of passing any other.
PROMISING_ODDS, SCREEN_COSTS = 0.3, (10, 8, 0.3)
UNTYPED_SHARE, OTHER_LISTS = 0.15, 2
EDITED_ROWS, EDITED_WEIGHT, REPORTS = 30_000, 1.0, 3


def different_words(draw):
    """Pairs of words that alone tell two titles apart: neighbours in the alphabet, and any two."""
    fillers = defaultdict(list)
    for name in titles()[1]:
        for at in range(len(name) if 1 < len(name) < 4 else 0):
            if name[at].isalpha() and len(name[at]) > 1:
                fillers[name[:at], name[at + 1 :]].append(name[at])
    pairs = []
    for words in draw.sample([each for each in fillers.values() if len(each) > 1], WORD_PAIRS):
        words = draw.sample(words, min(len(words), 12))
        for order in (sorted(words), sorted(words, key=lambda word: word[::-1])):
            pairs += [tuple(sorted(pair)) for pair in pairwise(order) if pair[0] != pair[1]]
    return draw.sample(pairs, 4 * WORD_PAIRS // 2)


def edit_costs(same, different):
    """The tables of `cpsr.names.spelling`: minus the logarithm of how often each edit is made."""
    made, chances = np.zeros((2, 2, ALPHABET, ALPHABET))
    ends = np.ones((2, 3, ALPHABET, ALPHABET))
    learnt = learnt_words()
    shares = zip(learnt.words, learnt.columns["in_people"], strict=True)
    of_people = {word for word, share in shares if share > 150}
    for is_same, pairs in enumerate((different, same)):
        for pair in pairs:
            if Levenshtein.normalized_similarity(*pair) < 0.5:
                continue
            for one, other in (pair, pair[::-1]):
                one, other = ([0, *(ord(c) % ALPHABET for c in word)] for word in (one, other))
                ends[is_same, 0, one[1], other[1]] += 1
                ends[is_same, 1, one[-1], other[-1]] += 1
                ends[is_same, 2, one[-1], other[-1]] += of_people.issuperset(pair)
                for before, letter in pairwise(one if is_same else ()):
                    chances[0, letter, 0] += 1
                    chances[1, before, letter] += 1
                for edit, at, to in Levenshtein.editops(one, other) if is_same else ():
                    if edit == "replace":
                        made[0, one[at], other[to]] += 1
                    elif edit == "delete":
                        made[1, one[at - 1], one[at]] += 1
    letters = chances[0, :, 0] + 100
    changing = -np.log((made[0] + made[0].T + 1) / 2 / np.sqrt(np.outer(letters, letters)))
    dropping = -np.log((made[1] + 0.5) / (chances[1] + 30))
    np.fill_diagonal(changing, 0)
    totals = ends.sum(axis=(2, 3), keepdims=True)
    odds = np.log((ends[1] + 3) / (ends[0] + 3 * totals[0] / totals[1]))
    return np.stack([changing, dropping, *odds]).round(2).astype(np.float32)


@kernel
def _spelling_features(names, seen, costs, knowledge, scratch, out):
    """Write the features of each two names of one word. A pair that is never weighed gets none."""
    for at in range(len(seen)):
        words = names.words[2 * at], names.words[2 * at + 1]
        letters = (
            names.letters[words[0].at :][: words[0].length],
            names.letters[words[1].at :][: words[1].length],
        )
        if may_be_alike(words, letters, seen[at]):
            describe_spellings(words, letters, seen[at], costs, knowledge, scratch)
            for column in range(out.shape[1]):
                out[at, column] = scratch.values[column]


def logistic(features, labels, weights, seed=0):
    """A network for the log odds of `labels`."""
    ones = np.ones(len(labels))
    examples = Examples(features, np.arange(len(labels) + 1), labels * ones, ones, weights * ones)
    return fit(examples, np.random.default_rng(seed), epochs=EPOCHS)


def train_speller():
    """Fit the costs of edits, and then the network that reads them."""
    same, different = list(replacements()), different_words(random.Random(0))
    costs, counts, knowledge = edit_costs(same, different), Counter(same), shipped_knowledge()
    # A pair must not be its own evidence, and the shipped table lacks those that were seen once.
    seen = np.array([counts[pair] - 1 for pair in same] + [counts[pair] for pair in different])
    names = analyse([word for pair in same + different for word in pair], knowledge)
    features = np.zeros((len(seen), len(spelling.SPELLING_FEATURES)), np.float32)
    scratch = spelling.spelling_scratch()
    _spelling_features(names, seen * (seen > 1), costs, knowledge, scratch, features)
    is_weighed, labels = features[:, 0] > 0, np.arange(len(seen)) < len(same)
    return Speller(costs, logistic(features[is_weighed], labels[is_weighed], 1))


class NameSet(NamedTuple):
    """Mentions, each with the place of its listed name or -1, and the listed names with types."""

    mentions: list[tuple[str, int]]
    names: list[str]
    kinds: list[int]
    weight: float
    is_wikipedia: bool = False


def list_sets(rows, others, draw):
    """OFAC's list as it is, and then lists in which other entities go by other names."""
    places, names = {row["id"]: at for at, row in enumerate(rows)}, [row["name"] for row in rows]
    kinds = [label_kind(row["type"]) for row in rows]
    yield NameSet([(name, places.get(key, -1)) for name, key in others], names, kinds, LIST_WEIGHT)

    labels = {
        x.id.partition("/")[0]: x.mentions[0].label
        for x in read_gold(data_folder() / "lists/train/ofac.jsonl")
    }
    kind_of = dict(zip(places, kinds, strict=True)) | {k: label_kind(x) for k, x in labels.items()}
    everything = [(row["name"], row["id"]) for row in rows] + others
    for _ in range(OTHER_LISTS):
        chosen = {key: name for name, key in draw.sample(everything, len(everything))}
        chosen = dict(draw.sample(sorted(chosen.items()), len(chosen) * 2 // 3))
        places = {key: at for at, key in enumerate(chosen)}
        mentions = [(name, places.get(key, -1)) for name, key in everything]
        yield NameSet(
            mentions, list(chosen.values()), [kind_of[key] for key in chosen], LIST_WEIGHT / 2
        )


def other_given_names(words, draw):
    """For each given name, the likest others that many people have and that never stand for it."""
    learnt = learnt_words()
    seen = set(zip(*learnt.variants[:2], strict=True))
    columns = zip(learnt.words, learnt.columns["rarity"], learnt.columns["in_people"], strict=True)
    rarities = {word: rarity for word, rarity, share in columns if rarity < 135 and share > 220}
    common, found = [word for word, rarity in rarities.items() if rarity < COMMON_NAME], {}

    def near(word, among, most):
        close = process.extract(
            word, among, scorer=Levenshtein.distance, score_cutoff=most, limit=6
        )
        return [x for x, _, _ in close if x != word and tuple(sorted((x, word))) not in seen]

    for word in filter(rarities.__contains__, map(str.lower, words)):
        # Spellings of one name differ inside it, and names of the two sexes at the end.
        ends = ((x, {x[-1], word[-1]}) for x in near(word, list(rarities), 1))
        others = [x for x, last in ends if "a" in last and len(last) > 1 and "h" not in last] * 3
        # Two common spellings of one name would have been seen for each other.
        if rarities[word] < COMMON_NAME:
            others += [x for x in near(word, common, len(word) // 2) if draw.random() < NEAR_SHARE]
        found[word.title()] = [each.title() for each in others]
    return found


def edited_names(names, kinds, draw):
    """Real names with one word changed, each with whether it is still the same name.

    A list seldom has both a man and his brother, or a fund and the next one, but texts do. So a
    given name, a patronymic, an initial or a numeral is changed for another from the real names.
    """
    analysed = analyse(names, shipped_knowledge(), np.array(kinds) == PERSON)
    spans = [
        (at, *word)
        for at, (first, end) in enumerate(pairwise(analysed.bounds))
        for word in analysed.words[first:end][["role", "start", "end"]].tolist()
    ]
    pools = defaultdict(set)
    for at, role, start, end in spans:
        pools[role, kinds[at] == PERSON].add(names[at][start:end].title())
    pools = {role: sorted(words) for role, words in pools.items()}
    neighbours = other_given_names(pools[GIVEN, True], draw)
    for at, role, start, end in spans:
        name, is_person = names[at], kinds[at] == PERSON
        word, pool = name[start:end].title(), pools[role, is_person]
        before, after, other = name[:start], name[end:], draw.choice(pool)
        if is_person and role == GIVEN and draw.random() < 0.3:
            yield f"{before}{word[0]}.{after}", at, True
            yield f"{before}{other[0]}.{after}", at, other[0] == word[0]
        elif (is_person and role in (GIVEN, PATRONYMIC)) or role in (NUMERAL, INITIAL):
            yield before + other + after, at, other == word
            for near in neighbours.get(word, ()) if role == GIVEN else ():
                yield before + near + after, at, False
        elif role == LEGAL and draw.random() < 0.3:
            yield before.rstrip(", ") or after, at, True
        if is_person and role == GIVEN and len(name.split()) == 2 and draw.random() < 0.1:
            yield f"{before}{word} {other[0]}.{after}", at, True  # a list may lack a middle initial
        if role == PATRONYMIC and (father := re.fullmatch(r"(\w+)( \w{3,4} )", before)):
            yield word + father[2] + father[1] + after, at, father[1].title() == word


def as_reported(names, kinds, draw):
    """People's names as the news has them: no middle names, and often in other real spellings."""
    spellings, analysed = defaultdict(list), analyse(names, shipped_knowledge())
    for one, other in set(replacements()):
        if Levenshtein.normalized_similarity(one, other) > 0.6:
            spellings[one].append(other)
            spellings[other].append(one)
    for at, (first, end) in enumerate(pairwise(analysed.bounds)):
        own = np.sort(analysed.words[first:end], order="place")[["role", "start", "end"]].tolist()
        words = [names[at][a:b].lower() for role, a, b in own if role in (GIVEN, SURNAME)][:2]
        for _ in range(REPORTS * (kinds[at] == PERSON and len(words) == 2)):
            choices = (draw.choice([[x], sorted(spellings[x]) or [x]]) for x in words)
            yield " ".join(map(draw.choice, choices)).title(), at


def name_sets(draw):
    """The sets of `list_sets`, and then those of the news, of shares, of Wikipedia and of edits."""
    sets = list(list_sets(*listed_names(), draw))
    yield from sets
    documents = [each for name in ("aida", "news") for each in read_gold(gold_file("train", name))]
    in_news = sorted({name for each in documents for name in read_spans(each).names})
    yield sets[0]._replace(mentions=[(name, -1) for name in in_news], weight=NEWS_WEIGHT)

    # These have no weight, since a namesake is as likely. They only teach the screen.
    for each in sets:
        yield each._replace(mentions=list(as_reported(each.names, each.kinds, draw)), weight=0)

    others, names = zip(*company_names(), strict=True)
    places = {name: at for at, name in enumerate(dict.fromkeys(names))}
    mentions = [(other, places[name]) for other, name in zip(others, names, strict=True)]
    yield NameSet(mentions, list(places), [ORGANISATION] * len(places), LIST_WEIGHT)

    # A list of Wikipedia's entities, and their redirects among those of other entities.
    types = dict(zip(titles()[0], titles()[2], strict=True))
    pairs = draw.sample([pair for pair in redirects() if pair[1] in types], 3 * WIKIPEDIA_ROWS)
    names = list(dict.fromkeys(target for _, target in pairs[:WIKIPEDIA_ROWS]))
    places = {name: at for at, name in enumerate(names)}
    mentions = [(name, places.get(target, -1)) for name, target in pairs if "(" not in name]
    kinds = [label_kind(types[name]) for name in names]
    yield NameSet(mentions[::WIKIPEDIA_ONE_IN], names, kinds, WIKIPEDIA_WEIGHT, is_wikipedia=True)

    lineages = [name for name in titles()[0] if re.search(r"^\w+ (?:[Bb]in|[Ii]bn) \w", name)]
    names = [*sets[0][1], *lineages, *names[:EDITED_ROWS]]
    kinds = [*sets[0][2], *[PERSON] * len(lineages), *kinds[:EDITED_ROWS]]
    edited = edited_names(names, kinds, draw)
    mentions = [(name, at if is_same else -2 - at) for name, at, is_same in edited]
    yield NameSet(mentions, names, kinds, EDITED_WEIGHT)


def train_names(speller, sets):
    """Fit the network that scores two names, and the screen that guesses its score."""
    zeros = np.zeros((len(COMPARISON_FEATURES), HIDDEN_UNITS), np.float32)
    blank = matching.Matcher(shipped_knowledge(), speller, *[Network(zeros, zeros[0])] * 2)
    parts, draw = [], np.random.default_rng(0)
    for mentions, names, kinds, weight, is_wikipedia in sets:
        kinds = np.where(draw.random(len(kinds)) < UNTYPED_SHARE, UNKNOWN, kinds)
        texts, golds = zip(*mentions, strict=True)
        pairs, features = matching.match_names(texts, names, kinds, blank)
        golds = np.array(golds)[pairs["mention"]]
        labels, is_open = golds == pairs["name"], pairs["kind"] != EXACT
        # Below -1, a mention is only known not to be the listed name `-2 - gold`.
        is_open &= (golds >= -1) | (golds == -2 - pairs["name"])
        # Such a pair is one name, even where two things bear it.
        is_open &= features[:, COMPARISON_FEATURES.index("is_same_content")] == 0
        print(f"{len(texts):,} mentions, {is_open.sum():,} pairs, {labels[is_open].sum():,} right")
        # Wikipedia has far more near namesakes than a list. One more feature takes that up.
        features = np.hstack([features, np.full((len(features), 1), is_wikipedia, np.float32)])
        is_news = not (golds >= 0).any()
        columns = np.full((2, is_open.sum()), [[weight], [is_news]])
        parts.append((features[is_open], labels[is_open], *columns))
    features, labels, weights, is_news = map(np.concatenate, zip(*parts, strict=True))
    examples = [each[weights > 0] for each in (features, labels, weights)]
    teachers = [logistic(*examples, seed) for seed in range(TEACHERS)]
    features = features[:, :-1].copy()
    network = distil([Network(hidden[:-1].copy(), output) for hidden, output in teachers], features)
    is_promising = forward(network, features) > np.log(PROMISING_ODDS)
    # Passing a hopeless pair costs only time, and most of a linker's time goes on the news.
    costs = np.select([is_promising, is_news > 0], SCREEN_COSTS[:2], SCREEN_COSTS[2])
    screen = logistic(features[:, : len(SCREEN_FEATURES)], is_promising, costs)
    return blank._replace(screen=screen, network=network)


def save(matcher):
    """Write the shipped file."""
    stored = matching.StoredMatcher(
        [float(str(cost)) for cost in matcher.speller.costs.ravel()],
        stored_network(matcher.speller.network, spelling.SPELLING_FEATURES),
        stored_network(matcher.screen, SCREEN_FEATURES),
        stored_network(matcher.network, COMPARISON_FEATURES),
    )
    matching.SHIPPED_MATCHER.write_bytes(
        msgspec.json.encode(stored).replace(b"],", b"],\n") + b"\n"
    )


if __name__ == "__main__":
    gc.disable()
    save(train_names(train_speller(), name_sets(random.Random(0))))
