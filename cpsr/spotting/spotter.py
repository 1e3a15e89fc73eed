"""The default method's spotter: a small network that tells which spans of a text are names."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from cpsr.kb.optional_arrays import require_array
from cpsr.kb.phrases import CASES, character_kinds, phrase_keys
from cpsr.kb.reader import KnowledgeBase
from cpsr.kernels.compiler import Array, kernel
from cpsr.kernels.network import Network, forward
from cpsr.kernels.ragged import Ragged, code_points
from cpsr.kernels.stored_network import StoredNetwork, read_network, stored_network
from cpsr.names.affixes import listed
from cpsr.spotting.features import SPOT_FEATURES, SpotText, new_buffer, write_spans
from cpsr.spotting.tokens import SHARES, UNLISTED_SHARES, WORD_USE, read_tokens, slot_of_word

SHIPPED_SPOTTER = Path(__file__).with_name("default-spotter.json")

_BUFFERED_SPANS = 128
_FEATURE_COUNT = len(SPOT_FEATURES)
_MIN_PROBABILITY = 0.3
# The log odds that a span needs in order to be kept, and to count towards the others.
_MIN_SCORE, _LEAST_COUNTED = -1.7, -2.5

# Each word's SHARES, in percent.
WordShares = dict[str, tuple[int, int, int, int]]


class _StoredSpotter(Struct):
    network: StoredNetwork
    words: WordShares


@dataclass(frozen=True)
class SpotterModel:
    """What a spotter has learnt: its network, and how common words are used."""

    network: Network
    words: WordShares

    @classmethod
    def load(cls, path: Path) -> "SpotterModel":
        """Read what `save` wrote."""
        stored = msgspec.json.decode(path.read_bytes(), type=_StoredSpotter)
        return cls(read_network(stored.network, SPOT_FEATURES), stored.words)

    def save(self, path: Path) -> None:
        """Write the model as JSON."""
        stored = _StoredSpotter(stored_network(self.network, SPOT_FEATURES), self.words)
        path.write_bytes(msgspec.json.encode(stored).replace(b"],", b"],\n") + b"\n")


class Spotter:
    """Finds the names in texts, with a KB's phrases as evidence."""

    def __init__(self, model: SpotterModel, kb: KnowledgeBase, *, concepts: bool = False) -> None:
        """With `concepts`, it also finds every phrase that is a link often enough."""
        self._network, self._kb, self._concepts = model.network, kb, concepts
        self._uses = word_uses(model.words, kb.arrays.folding)

    def find(self, texts: Ragged, least_chance: int) -> Array:
        """The spans [span, 2] of the names in `texts` [text][code point], end to end, in order.

        Two kinds of phrase are always found, even where they overlap another span: a name
        that the user added, or one that has no letter case and a link probability of
        `least_chance` out of 255.
        """
        kb = self._kb
        tables = kb.arrays.folding, character_kinds(), self._uses, require_array(kb, "phrases")
        given = (*texts, *tables, kb.added_phrases, *self._network, least_chance, self._concepts)
        return _find(*given)


def word_uses(words: WordShares, folding: Array) -> Array:
    """The WORD_USE table of these words, and of the listed titles and legal forms."""
    titles, legal_forms = listed("titles"), listed("legal_forms")
    names = [*words, *sorted((titles | legal_forms) - words.keys())]
    rows = np.zeros(len(names), WORD_USE)
    rows["key"] = phrase_keys(code_points(names), folding) | np.uint64(CASES - 1)
    rows["is_title"] = [name in titles for name in names]
    rows["is_legal_form"] = [name in legal_forms for name in names]
    table = np.zeros(3 * len(rows), WORD_USE)
    percentages = np.array(list(words.values())).reshape(-1, len(SHARES))
    for name, unlisted, known in zip(SHARES, UNLISTED_SHARES, percentages.T, strict=True):
        table[name] = rows[name] = unlisted
        rows[name][: len(words)] = known / 100
    _insert(rows, table)
    return table


@kernel
def _insert(rows: Array, table: Array) -> None:
    """Put `rows` [word] into a WORD_USE table. Of those with one key, the first stays."""
    for row in rows[::-1]:
        table[slot_of_word(table, row.key)] = row


@kernel
def _find(
    texts: Array,
    bounds: Array,
    folding: Array,
    kinds: Array,
    uses: Array,
    phrases: Array,
    added: Array,
    hidden: Array,
    output: Array,
    least_chance: int,
    with_concepts: bool,
) -> Array:
    """The spans [span, 2] of `Spotter.find`. Plain arrays are passed faster than tuples of them."""
    found = [0][:0]
    for i in range(len(bounds) - 1):
        own = texts[bounds[i] : bounds[i + 1]]
        tokens, traits = read_tokens(own, folding, kinds, uses)
        text = SpotText(own, tokens, traits, uses, phrases, added, least_chance, with_concepts)
        for offset in _find_in(text, Network(hidden, output)).ravel():
            found.append(bounds[i] + offset)
    return np.array(found, np.int64).reshape(-1, 2)


@kernel
def _find_in(text: SpotText, network: Network) -> Array:
    """The spans [span, 2] of the names in one text.

    Where the network's names overlap, the likeliest is kept. A user's names vie with them, and
    like all forced spans are kept even if they lose.
    """
    buffer, done = new_buffer(text, _BUFFERED_SPANS), 0
    features = buffer.rows.view(np.float32).reshape(-1, _FEATURE_COUNT)
    found, scores = [buffer.spans[0].start][:0], [np.float32(0)][:0]
    while done < len(buffer.starts):
        done, count = write_spans(text, done, buffer)
        for i, score in enumerate(forward(network, features[:count])):
            span = buffer.spans[i]
            if span.is_forced or score >= _LEAST_COUNTED:
                found.extend((span.start, span.end, np.int32(span.is_forced)))
                scores.append(
                    np.float32(-np.inf) if span.is_forced and not span.is_added else score
                )
    return _without_losers(
        np.array(found, np.int64).reshape(-1, 3), np.array(scores), len(text.characters)
    )


@kernel
def _without_losers(spans: Array, scores: Array, length: int) -> Array:
    """The starts and ends [span, 2] to keep, of `spans` [span, 3] in a text of `length`.

    The third column says that a span is forced, and `scores` [span] are log odds. Readings that
    overlap, as `Paris` and `Paris & London` do, share one probability. So a span needs
    _MIN_PROBABILITY only together with the others that cover its start.
    """
    cover, is_taken = np.zeros(length, np.float32), np.zeros(length, np.bool_)
    for i in range(len(spans)):
        probability = 1 / (1 + np.exp(-scores[i]))
        for at in range(spans[i, 0], spans[i, 1]):
            cover[at] += probability
    is_kept = spans[:, 2] > 0
    for i in np.argsort(-scores, kind="mergesort"):
        start, end = spans[i, 0], spans[i, 1]
        is_likely = scores[i] >= _MIN_SCORE and cover[start] >= _MIN_PROBABILITY
        if is_likely and not is_taken[start:end].any():
            is_kept[i] = is_taken[start:end] = True
    kept: Array = spans[is_kept][:, :2].copy()
    return kept
