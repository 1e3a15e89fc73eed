"""The linking model's network for rows, and the features that it weighs.

It answers two questions alike: whether a mention means a row, and whether one of the KB's entities
is that row. Its weights are a file of their own, which serves every model that was not taught rows.
"""

from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from cpsr.kernels.compiler import Array
from cpsr.kernels.network import Network, forward, probabilities
from cpsr.kernels.stored_network import StoredNetwork, read_network
from cpsr.names.comparison import EXACT, PART, VARIANT
from cpsr.names.labels import ORGANISATION, OTHER, PERSON, PLACE, UNKNOWN
from cpsr.scoring.features import ROW_FEATURES, as_matrix

SHIPPED_ROW_NETWORK = Path(__file__).with_name("row-network.json")

LIKELY = 0.5
_RARE_IN_TEXT, _OFTEN_LINKED = 120, 16
ROW_EVIDENCE = np.dtype([(name, "f4") for name in ROW_FEATURES])


@cache
def shipped_row_network() -> Network:
    """The network that comes with cpsr."""
    stored = msgspec.json.decode(SHIPPED_ROW_NETWORK.read_bytes(), type=StoredNetwork)
    return read_network(stored, ROW_FEATURES)


def log_count(counts: Array | int) -> Array:
    """Counts on the scale that the network reads."""
    scaled: Array = np.log1p(counts) / 5
    return scaled


def shared_evidence(matches: Array, heads: Array) -> Array:
    """ROW_EVIDENCE with what both questions have: the MATCHes, and the HEAD of each one's name."""
    rows, about, scores = np.zeros(len(matches), ROW_EVIDENCE), matches["about"], matches["score"]
    rows["one"] = 1
    rows["match_score"], rows["match_log_odds"] = scores, np.log(scores / (1.01 - scores)) / 4
    rows["is_exact"], rows["is_part"] = matches["kind"] == EXACT, matches["kind"] == PART
    rows["variant_doubt"] = (1 - scores) * (matches["kind"] == VARIANT)
    rows["is_alias"] = matches["place"] > 0
    words = heads["content"] + heads["initials"]
    rows["words"], rows["is_one_word"] = np.minimum(words, 6) / 3, words == 1
    rows["rarity"], rows["is_ordinary"] = np.minimum(heads["rarity"], 3), heads["is_ordinary"]
    is_person = (about["kind"] == PERSON) | (
        (about["kind"] == UNKNOWN) & (heads["in_people"] > 0.6)
    )
    rows["person_rarity"] = np.minimum(heads["person_rarity"], 24) / 8 * is_person
    rows["is_common_term"] = (
        (1 - heads["text_rarity"] / _RARE_IN_TEXT).clip(0) * 4 * (words == 1) * about["is_term"]
    )
    is_word = heads["is_ordinary"] & (words == 1) & about["is_term"]
    link_chance = np.maximum(heads["link_chance"], matches["head"]["link_chance"])
    rows["is_unlinked_word"] = is_word * (1 - np.sqrt(link_chance / _OFTEN_LINKED)).clip(0)
    rows["in_people"] = heads["in_people"]
    kinds = {"person": PERSON, "place": PLACE, "organisation": ORGANISATION, "other": OTHER}
    for name, kind in kinds.items():
        rows[f"is_{name}"] = (about["kind"] == kind) & ~about["is_term"]
    for name in ("is_term", "has_description"):
        rows[name] = about[name]
    return rows


def chances(evidence: Array, bounds: Array, network: Network | None = None) -> Array:
    """The probability of each row of `evidence`, where at most one in each list is right."""
    return probabilities(forward(network or shipped_row_network(), as_matrix(evidence)), bounds)
