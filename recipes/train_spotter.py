"""Train the shipped spotter: `uv run python -m recipes.train_spotter`."""

import numpy as np
from msgspec.structs import replace

from cpsr.documents import Mention
from cpsr.kb.optional_arrays import require_array
from cpsr.kb.phrases import PHRASE
from cpsr.names.affixes import listed
from cpsr.spotting.spotter import SHIPPED_SPOTTER
from recipes.learn_words import sec_filers
from recipes.materials import labelled_gold, ner_documents, sample_kb, wide_kb
from recipes.spotter_training import train_spotter


def is_one_name(words):
    """Whether a link's words are a name, and not a town with its region or somebody's office."""
    is_office = words[-1].lower() in listed("titles")
    return (
        words[0].istitle() and words[-1].istitle() and "," not in "".join(words) and not is_office
    )


def with_whole_links(found, linked):
    """The NER's document, in which a name that an editor linked replaces the NER's pieces of it."""
    mentions = found.mentions
    for link in linked.mentions:
        words = found.text[link.start : link.end].split()
        pieces = [each for each in mentions if link.start <= each.start and each.end <= link.end]
        if pieces and link.end <= len(found.text) and is_one_name(words):
            mentions = [x for x in mentions if x.end <= link.start or link.end <= x.start]
            mentions.append(Mention(link.start, link.end, label=pieces[0].label))
    return replace(found, mentions=sorted(mentions, key=lambda each: each.start))


def companies():
    """The SEC's filers as the news writes them, and those with `&` also with `and`."""
    names = [x.title() if x.isupper() else x for x in sec_filers().values()]
    names = [x.replace(",", "").rstrip(".") for x in names]
    return names + [x.replace(" & ", " and ") for x in names if " & " in x] * 10


if __name__ == "__main__":
    wide, sample = wide_kb(), sample_kb()
    documents = [
        with_whole_links(*pair)
        for name in ("wiki", "news")
        for pair in zip(ner_documents("train", name), labelled_gold("train", name), strict=True)
    ]
    # A user's table knows next to none of a text's names.
    no_phrases = np.zeros(1, PHRASE)
    no_phrases.flags.writeable = False
    tables = [*(require_array(kb, "phrases") for kb in (wide, wide, sample)), no_phrases]
    texts = [page.text for page in sample.training_pages()]
    model = train_spotter(documents, texts, tables, wide.arrays.folding, companies())
    model.save(SHIPPED_SPOTTER)
    print(f"a spotter that knows {len(model.words):,} words")
