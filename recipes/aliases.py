"""Names that a user has given to entities by `alias` updates, which are meant to win.

No gold set has any. The model would take one for a stranger's name, since it has no word of the
entity's title, and the entity often has no links.
"""

import numpy as np

from cpsr.names.labels import ORGANISATION, PERSON, PLACE
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import Alias, EntityUpdate
from recipes.own_words import AMONG, KNOWN_LINKS, in_place_of, mentions_of, senses_of, some

ALIASES, ADDED_SHARE = 1_500, 0.35
LABELS = {"person": "PER", "place": "LOC", "organisation": "ORG", "other": "MISC"}


def with_aliases(documents, kb, random):
    """The KB with aliases laid over it, and excerpts of the documents in which those stand.

    An alias is the end of some title, and has few links. It means another entity, or an added one.
    """
    entities = kb.most_linked(AMONG)
    ends = (x.title.split()[-int(random.integers(1, 3)) :] for x in some(entities, 30_000, random))
    names = dict.fromkeys(" ".join(words) for words in ends if "".join(words).isalpha())
    names = [x for x in names if x.istitle() and senses_of(x, kb)["links"].sum() < KNOWN_LINKS]
    ranks = (AMONG ** random.uniform(0.4, 1, ALIASES)).astype(np.int64) - 1
    updates, mentions = [], []
    for name, rank in zip(names, ranks.tolist(), strict=False):
        title, kind = entities[rank].title, entities[rank].type
        if random.random() < ADDED_SHARE:
            title, stated = f"Entity {len(updates)}", kind if random.random() < 0.5 else None
            updates.append(EntityUpdate(title, id=title, type=stated, same_as="none"))
        updates.append(Alias(name, title))
        mentions.append((name, LABELS[kind] if random.random() < 0.5 else None, title))
    live = LiveKB(kb.path)
    live.add(*updates)
    spots = [x for kind in (PERSON, PLACE, ORGANISATION) for x in mentions_of(kind, documents)]
    return live, in_place_of(spots, mentions, random)
