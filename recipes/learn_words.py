"""Learn how common words are, and which stand for which: `uv run python -m recipes.learn_words`.

The wide KB's titles tell how common a word is, and its redirects are pairs of names for one thing.
The training half of OFAC's list and two lists of shares add the words of companies' names, and the
package `nicknames` adds English nicknames.
"""

import csv
import gc
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

import msgspec
import numpy as np
from nicknames import name_triplets
from xopen import xopen

from cpsr.builder.source import Page
from cpsr.gold.documents import read_gold
from cpsr.kb.phrases import LOWER, phrase_keys, slot_of_phrase
from cpsr.kernels.ragged import code_points
from cpsr.mentions.offsets import read_spans
from cpsr.names.knowledge import RAREST, SHIPPED_WORDS, LearntWords
from cpsr.names.words import latin_words
from recipes.materials import data_folder, wide_kb

Words = tuple[str, ...]

LEAST_NAMES, LEAST_LISTED_NAMES = 5, 4
LISTED_WEIGHT, NICKNAME_COUNT = 100, 8
CULTURES, ROUNDS = 24, 40
LEAST_LOWER_CASE_USES, LEAST_LOWER_CASE_SHARE = 5, 0.03


def as_words(names: list[str]) -> list[Words]:
    """The words of each name, a run of names at a time."""
    runs = (latin_words(names[at : at + 100_000]) for at in range(0, len(names), 100_000))
    return [tuple(words) for run in runs for words in run]


def pages(folder: str, pattern: str) -> Iterator[Page]:
    """The pages in some files of the data folder."""
    for path in sorted((data_folder() / folder).glob(pattern)):
        with xopen(path, "rb") as file:
            yield from map(msgspec.json.Decoder(Page).decode, file)


@cache
def titles() -> tuple[list[str], list[Words], list[str]]:
    """The wide KB's titles that have no qualifier, their words, and their entities' types."""
    kb = wide_kb()
    entities = kb.entities(np.arange(kb.manifest.counts.entities))
    plain = [each for each in entities if "(" not in each.title and "," not in each.title]
    names = [each.title for each in plain]
    return names, as_words(names), [each.type for each in plain]


@cache
def redirects() -> list[tuple[str, str]]:
    """Each redirect's title with its target."""
    return [(page.title, page.redirect or "") for page in pages("enwiki-wide", "redirects*")]


def listed_names(split: str = "train") -> tuple[list[dict[str, str]], list[tuple[str, str]]]:
    """The rows of half of OFAC's list, and other names with their entities' ids, listed or not."""
    folder = data_folder() / "lists" / split
    with (folder / "ofac.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    documents = read_gold(folder / "ofac.jsonl")
    return rows, [(read_spans(each).names[0], each.id.partition("/")[0]) for each in documents]


def sec_filers() -> dict[str, str]:
    """The name that the SEC has for each ticker, without the state of registration."""
    content = (data_folder() / "lists" / "published" / "company_tickers.json").read_bytes()
    filers = msgspec.json.decode(content).values()
    return {each["ticker"]: each["title"].partition("/")[0].strip() for each in filers}


@cache
def company_names() -> list[tuple[str, str]]:
    """The names that Nasdaq and the SEC have for one ticker."""
    folder, by_ticker = data_folder() / "lists" / "published", sec_filers()
    with (folder / "nasdaqlisted.txt").open(encoding="utf-8") as file:
        listed = [row for row in csv.DictReader(file, delimiter="|") if row["ETF"] == "N"]
    pairs = ((x["Security Name"].partition(" - ")[0], by_ticker.get(x["Symbol"])) for x in listed)
    return sorted({(name, other) for name, other in pairs if other})


@cache
def same_things() -> list[tuple[Words, Words]]:
    """Pairs of names for one thing: the redirects, and those of the lists."""
    rows, others = listed_names()
    by_id = {row["id"]: row["name"] for row in rows}
    pairs = [pair for pair in redirects() if "(" not in pair[0] + pair[1]]
    pairs += [(name, by_id[gold]) for name, gold in others if gold in by_id] + company_names()
    return list(zip(*map(as_words, map(list, zip(*pairs, strict=True))), strict=True))


def replacements() -> Iterator[tuple[str, str]]:
    """The two words, in alphabetical order, wherever one thing's names differ in one word only."""
    for one, other in same_things():
        ones, others = set(one) - set(other), set(other) - set(one)
        if len(ones) == len(others) == 1 and len(one) > 1:
            first, second = sorted(ones | others)
            if (first + second).isalpha() and min(len(first), len(second)) > 1:
                yield first, second


def drop_shares() -> dict[str, float]:
    """For each word, how often it is missing from a name that is otherwise much the same."""
    held, dropped = Counter(), Counter()
    for one, other in same_things():
        if shared := set(one) & set(other):
            held.update(shared)
            if len(shared) in (len(one), len(other)):
                dropped.update(set(one) ^ set(other))
    return {word: count / (count + held[word] + 4) for word, count in dropped.items()}


def cultures(people: list[Words]) -> dict[str, float]:
    """Each word's share in its commonest culture, by a latent class model, fitted by EM.

    Given names and surnames go together by culture, so `Rahul Sharma` is far commoner than its two
    words' shares of all people would make it.
    """
    words, pairs = np.unique(np.array(people), return_inverse=True)
    pairs = pairs.reshape(-1, 2)
    counts = np.random.default_rng(0).gamma(2, size=(len(words), CULTURES)).astype("f4")
    for _ in range(ROUNDS):
        shares = counts / counts.sum(axis=0)
        belief = shares[pairs[:, 0]] * shares[pairs[:, 1]] * counts.sum(axis=0)
        belief /= belief.sum(axis=1, keepdims=True)
        columns = (np.bincount(pairs.ravel(), each.repeat(2), len(words)) for each in belief.T)
        counts = np.column_stack(list(columns)).astype("f4") + 1e-3
    shares = 2 * counts / counts.sum(axis=0)  # of the people, who each have two words
    return dict(zip(words.tolist(), shares.max(1).tolist(), strict=True))


def text_uses() -> tuple[Counter[str], set[str]]:
    """Each word's uses in the sample's articles, and the words that are often in lower case."""
    written = Counter()
    for page in pages("enwiki-sample", "articles-*"):
        written.update(re.findall(r"[A-Za-z]+", page.text))
    uses = Counter()
    for word, count in written.items():
        uses[word.lower()] += count
    least = {word: max(LEAST_LOWER_CASE_USES, LEAST_LOWER_CASE_SHARE * uses[word]) for word in uses}
    return uses, {word for word in uses if written[word] >= least[word]}


def link_chances(words: list[str], ordinary: set[str]) -> list[int]:
    """The wide KB's link probability of each ordinary word in lower case, out of 255."""
    kb = wide_kb()
    table, keys = kb.optional_array("phrases"), phrase_keys(code_points(words), kb.arrays.folding)
    chances = [int(table[slot_of_phrase(table, key)]["chances"][LOWER]) for key in keys]
    return [chance * (word in ordinary) for word, chance in zip(words, chances, strict=True)]


def rarity(share: float) -> int:
    """A share as KNOWN_WORD has it."""
    return min(max(round(-10 * math.log(max(share, 1e-12))), 1), RAREST - 1)


def main() -> None:
    """Write the file."""
    gc.disable()
    _, names, types = titles()
    counts = Counter(word for name in names for word in name)
    people = [name for name, kind in zip(names, types, strict=True) if kind == "person"]
    in_people = Counter(word for name in people for word in name)
    rows = listed_names()[0]
    companies = [row["name"] for row in rows] + [name for _, name in company_names()]
    listed = Counter(word for name in as_words(companies) for word in set(name))
    weighted = counts + Counter(
        {word: LISTED_WEIGHT * n for word, n in listed.items() if n >= LEAST_LISTED_NAMES}
    )
    (uses, ordinary), drops = text_uses(), drop_shares()
    pairs = [name for name in people if len(name) == 2 and min(map(in_people.get, name)) >= 3]
    classes = cultures([name for name in pairs if max(map(len, name)) < 20])

    variants = Counter(replacements())
    for name, _, nickname in name_triplets():
        if (name + nickname).isalpha():
            variants[tuple(sorted((name, nickname)))] += NICKNAME_COUNT
    variants = {pair: count for pair, count in sorted(variants.items()) if count > 1}
    words = {word for word, count in weighted.items() if count >= LEAST_NAMES} | ordinary
    words = sorted(w for w in words.union(*variants) if w.isalpha() or w.isdigit())
    name_total, text_total = counts.total(), uses.total()
    columns = {
        "rarity": [rarity((weighted[word] + 1) / name_total) for word in words],
        "drop": [round(32 * drops.get(word, 0)) * 255 // 32 for word in words],
        "in_people": [round(8 * (in_people[w] + 0.5) / (counts[w] + 1)) * 255 // 8 for w in words],
        "culture_rarity": [rarity(classes[w]) if w in classes else 0 for w in words],
        "is_ordinary": [int(word in ordinary) for word in words],
        "text_rarity": [rarity(uses[word] / text_total) // 4 * 4 + 1 for word in words],
        "link_chance": link_chances(words, ordinary),
    }
    learnt = LearntWords(
        words, columns, (*map(list, zip(*variants, strict=True)), list(variants.values()))
    )
    with xopen(SHIPPED_WORDS, "wb", compresslevel=19) as file:
        file.write(msgspec.json.encode(learnt))
    print(f"{len(words):,} words and {len(variants):,} pairs")


if __name__ == "__main__":
    main()
