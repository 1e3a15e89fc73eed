"""The spans of a text that may be names, and the evidence that the spotter weighs for each.

A span is a run of capitalised words, with small words between them, or a phrase of the KB.
"""

from typing import NamedTuple

import numpy as np

from cpsr.documents import MAX_NAME_LENGTH
from cpsr.kb.overlay import rows_under
from cpsr.kb.phrases import (
    BLANK,
    CASES,
    CERTAIN,
    HAS_LOWER,
    HAS_UPPER,
    LOWER,
    MOST_WEIGHT,
    PUNCTUATION,
    SENTENCE,
    STOP,
    TITLE,
    UPPER,
    slot_of_phrase,
    write_keys,
)
from cpsr.kernels.compiler import Array, inline_kernel, kernel, prefetch
from cpsr.kernels.hash_table import scaled_slot
from cpsr.names.folding import SPACE
from cpsr.spotting.tokens import OPENS_SENTENCE

SPOT_FEATURES = (
    "one",
    # The span
    *("words", "is_one_word", "is_lower_case", "is_upper_case", "starts_sentence"),
    "text_capitals",
    # The KB's link probabilities
    *("is_phrase", "chance", "capital_chance", "lower_case_chance", "longer_chance"),
    *("capital_lead", "bare_chance"),
    # Its first and last words
    *("first_is_listed", "first_lower_case", "first_in_name", "first_is_title"),
    *("first_seen_capital", "first_seen_lower"),
    *("last_is_listed", "last_lower_case", "last_in_name", "last_is_title", "last_is_legal_form"),
    *("last_is_number", "last_is_letter"),
    # What lies between them
    *("small_words", "small_word_in_name", "has_stop", "has_sign", "has_line_end", "has_affix"),
    # The words beside it
    *("capital_before", "before_in_name", "before_is_title", "before_starts_sentence"),
    *("linked_before", "is_attached_before", "sign_before", "sign_after"),
    *("capital_after", "after_in_name", "after_is_legal_form", "after_follows_names"),
    *("linked_after", "is_attached_after", "number_after", "legal_form_ahead"),
)
SPOT_ROW = np.dtype([(name, "f4") for name in SPOT_FEATURES])
# A forced span is kept whatever the network says. An added one is a name that the user added.
SPAN = np.dtype([("start", "i4"), ("end", "i4"), ("is_forced", "?"), ("is_added", "?")], align=True)

_MOST_TOKENS = 9
_LONGEST_SMALL_WORD = _LONGEST_ABBREVIATION = 3
# Few names start with a small letter, so only short ones are looked for.
_MOST_LOWER_CASE_TOKENS = 3
_CAPITALS_OF_EDITED_TEXT = 8  # in the middle of sentences
_MIN_CHANCE = 12
_ADDED_CHANCE = 0.9
_AHEAD = 4
_DASHES = (ord("-"), ord("–"))
_SHARE = np.float32(1 / CERTAIN)


class SpotText(NamedTuple):
    """A text with its tokens, and the tables by which its spans are judged."""

    characters: Array
    tokens: Array
    traits: Array
    uses: Array  # WORD_USE
    phrases: Array  # PHRASE
    added: Array  # the overlay rows of added phrases
    least_chance: int  # the link probability that forces a span, if no letter of it has a case
    with_concepts: bool  # whether that probability forces any span


class SpanBuffer(NamedTuple):
    """Spans with their features, as they are being written."""

    spans: Array
    rows: Array
    keys: Array  # of the phrases that start at one token
    slots: Array  # theirs in the table of phrases
    cover: Array  # [token]: the best chance of a phrase that holds it and the token before
    capitals: float  # the share of the text's tokens that have one
    starts: Array  # the tokens at which spans are looked for


@kernel
def new_buffer(text: SpotText, size: int) -> SpanBuffer:
    """A buffer for `size` spans, and for those of one token more.

    In a text that gives its names their capitals, a known word in lower case starts a span only
    before a capital, as in `the Hague`. That spares most look-ups of phrases.
    """
    size, traits, names = size + MOST_WEIGHT, text.traits, 0
    for own in traits:
        names += own.is_capital & (not own.starts_sentence)
    is_edited = names >= _CAPITALS_OF_EDITED_TEXT and not text.with_concepts and not len(text.added)
    starts, count = np.empty(len(traits), np.int64), 0
    for i, own in enumerate(traits):
        is_word = is_edited & (text.tokens[i].cases == HAS_LOWER) & (text.uses[own.use].key != 0)
        is_word &= not traits[min(i + 1, len(traits) - 1)].is_capital
        starts[count] = i
        count += own.may_start & (not own.is_address) & (not is_word)
    return SpanBuffer(
        np.empty(size, SPAN),
        np.empty(size, SPOT_ROW),
        np.empty(MOST_WEIGHT, np.uint64),
        np.empty(MOST_WEIGHT, np.int64),
        np.zeros(len(text.tokens) + 1, np.uint8),
        text.traits["is_capital"].sum() / max(len(text.tokens), 1),
        starts[:count],
    )


@inline_kernel
def write_spans(text: SpotText, first: int, buffer: SpanBuffer) -> tuple[int, int]:
    """Fill the buffer with the spans of its `starts` from place `first` on, until either runs out.

    Returns the next place and the number of spans. The starts must be taken in order.
    """
    count, starts = 0, buffer.starts
    while first < len(starts) and count + MOST_WEIGHT <= len(buffer.spans):
        ahead = starts[min(first + _AHEAD, len(starts) - 1)]
        for key in buffer.keys[: _write_phrase_keys(text, ahead, buffer.keys)]:
            prefetch(text.phrases, scaled_slot(text.phrases, key))
        count, first = _add_spans(text, starts[first], buffer, count), first + 1
    return first, count


@inline_kernel
def _write_phrase_keys(text: SpotText, first: int, keys: Array) -> int:
    """Write the `keys` of the phrases to look up that start at a token, and count them."""
    tokens = text.tokens
    is_small = tokens[first].cases == HAS_LOWER
    is_limited = is_small and not text.with_concepts and not len(text.added)
    end = first + _MOST_LOWER_CASE_TOKENS if is_limited else len(tokens)
    return write_keys(tokens[:end], first, keys)


@inline_kernel
def _chance(text: SpotText, buffer: SpanBuffer, length: int) -> int:
    """The link probability of the buffer's phrase of `length` + 1 tokens, in its own case."""
    return int(
        text.phrases[buffer.slots[length]].chances[np.int64(buffer.keys[length]) & CASES - 1]
    )


@inline_kernel
def _add_spans(text: SpotText, first: int, buffer: SpanBuffer, count: int) -> int:
    """Add the spans that start at token `first` to the buffer's `count`; return the new count."""
    tokens, traits = text.tokens, text.traits
    phrases = _write_phrase_keys(text, first, buffer.keys)
    for length in range(phrases):
        buffer.slots[length] = slot_of_phrase(text.phrases, buffer.keys[length])
    run, cases = _run_length(text, first), 0
    for length in range(max(phrases, run)):
        last = first + length
        cases |= tokens[last].cases
        is_forced = is_added = is_possible = False
        if length < phrases:
            chance, chances = (
                _chance(text, buffer, length),
                text.phrases[buffer.slots[length]].chances,
            )
            is_uncased = cases == 0 and not traits[first].is_number
            is_forced = chance == CERTAIN or (
                chance >= max(text.least_chance, 1) and (is_uncased or text.with_concepts)
            )
            is_added = len(text.added) > 0 and len(rows_under(text.added, buffer.keys[length])) > 0
            is_forced |= is_added
            # A writer who gives `Turkey` its capital means something else by `turkey`.
            is_word = length == 0 and traits[first].elsewhere & (HAS_UPPER | OPENS_SENTENCE) != 0
            is_usually_name = chances[TITLE] > 1.5 * chances[LOWER] and not is_word
            is_name = cases & HAS_UPPER != 0 or is_usually_name
            is_possible = chance >= _MIN_CHANCE and cases != 0 and is_name
        is_possible |= length < run and (traits[last].is_capital or traits[last].is_number)
        if (is_forced or is_possible) and traits[last].may_end and not traits[last].is_address:
            span, row = buffer.spans[count], buffer.rows[count]
            span.start, span.end, span.is_forced = tokens[first].start, tokens[last].end, is_forced
            row.is_lower_case, row.is_upper_case = cases & HAS_UPPER == 0, cases == HAS_UPPER
            _describe_phrase(text, buffer, (first, length, phrases), row)
            span.is_added = is_added
            # To the network, a user's name is a phrase that is often linked.
            if is_added and length:
                row.is_phrase, row.chance, row.capital_chance = 1, _ADDED_CHANCE, _ADDED_CHANCE
            _describe_words(text, first, last, row)
            _describe_neighbours(text, first, last, row)
            count += 1
    for length in range(1, phrases):
        for inside in range(first + 1, first + length + 1):
            buffer.cover[inside] = max(buffer.cover[inside], _chance(text, buffer, length))
    return count


@inline_kernel
def _run_length(text: SpotText, first: int) -> int:
    """How many tokens from `first` on could be one name, going by their capitals and gaps."""
    tokens, traits = text.tokens, text.traits
    if not traits[first].is_capital:
        return 0
    last, small_words = first, 0
    while last + 1 < min(len(tokens), first + _MOST_TOKENS):
        token = tokens[last + 1]
        is_small = not traits[last + 1].is_capital
        small_words = small_words + 1 if is_small else 0
        is_long = token.end - token.start > _LONGEST_SMALL_WORD and not traits[last + 1].is_number
        is_too_long = token.end - tokens[first].start >= MAX_NAME_LENGTH
        if (is_small and is_long) or small_words > 2 or is_too_long or not _joins(text, last + 1):
            break
        last += 1
    return last + 1 - first


@inline_kernel
def _joins(text: SpotText, i: int) -> bool:
    """Whether a name can go on over the gap before token `i`."""
    before, gap = text.tokens[i - 1], text.tokens[i].gap
    is_legal_form = text.uses[text.traits[i].use].is_legal_form > 0
    if gap == STOP:
        if text.characters[before.end + 1] == ord(",") and not is_legal_form:  # `U.S., Canada`
            return False
        is_short = before.end - before.start <= _LONGEST_ABBREVIATION
        return bool(
            is_short and text.traits[i - 1].is_capital and text.characters[before.end] == ord(".")
        )
    if gap == PUNCTUATION:
        sign = text.characters[before.end + (text.characters[before.end] == SPACE)]
        return bool(sign == ord("&") or (sign == ord(",") and is_legal_form))
    if text.tokens[i].start - before.end > 1 and text.characters[before.end + 1] in _DASHES:
        return False  # as after a dateline
    return bool(gap <= BLANK and not text.traits[i].is_address)


@inline_kernel
def _describe_phrase(
    text: SpotText, buffer: SpanBuffer, place: tuple[int, int, int], row: np.record
) -> None:
    """Fill in what the KB says of a span. `place` is its first token, its length less 1, and how
    many phrases the buffer has.
    """
    first, length, phrases = place
    row.one, row.words, row.is_one_word = 1, min(length, 5) / 5, length == 0
    row.text_capitals = buffer.capitals
    row.is_phrase = row.chance = row.capital_chance = row.lower_case_chance = 0
    if length < phrases:
        phrase = text.phrases[buffer.slots[length]]
        best = max(phrase.chances[SENTENCE], phrase.chances[TITLE], phrase.chances[UPPER])
        row.is_phrase = phrase.check != 0
        row.chance = np.sqrt(np.float32(_chance(text, buffer, length)) * _SHARE)
        row.capital_chance = np.sqrt(best * _SHARE)
        row.lower_case_chance = np.sqrt(phrase.chances[LOWER] * _SHARE)
    difference = row.capital_chance - row.lower_case_chance
    row.capital_lead = difference / (row.capital_chance + row.lower_case_chance + np.float32(0.01))
    bare = length  # the last token before a legal form, and before the `and` of `and Co`
    while bare and (
        text.uses[text.traits[first + bare].use].is_legal_form
        or (bare < length and not text.traits[first + bare].is_capital)
    ):
        bare -= 1
    is_known = bare < min(length, phrases)
    row.bare_chance = np.sqrt(np.float32(_chance(text, buffer, bare)) * _SHARE) if is_known else 0
    longer = int(np.int64(max(buffer.cover[first], buffer.cover[first + length + 1])))
    for other in range(length + 1, phrases):
        longer = max(longer, _chance(text, buffer, other))
    row.longer_chance = np.sqrt(np.float32(longer) * _SHARE)


@inline_kernel
def _describe_words(text: SpotText, first: int, last: int, row: np.record) -> None:
    """Fill in the features of the tokens `first` to `last` themselves."""
    traits = text.traits
    start, end = text.uses[traits[first].use], text.uses[traits[last].use]
    row.starts_sentence = traits[first].starts_sentence
    row.first_is_listed, row.first_is_title = start.key != 0, start.is_title
    row.first_lower_case, row.first_in_name = start.lower_case, start.capital_in_name
    row.first_seen_capital = traits[first].elsewhere & HAS_UPPER != 0
    row.first_seen_lower = traits[first].elsewhere & HAS_LOWER != 0
    row.last_is_listed, row.last_is_title = end.key != 0, end.is_title
    row.last_lower_case, row.last_in_name = end.lower_case, end.capital_in_name
    row.last_is_legal_form, row.last_is_number = end.is_legal_form, traits[last].is_number
    row.last_is_letter = text.tokens[last].end - text.tokens[last].start == 1
    row.small_words = row.small_word_in_name = row.has_affix = 0
    row.has_stop = row.has_sign = row.has_line_end = 0
    for i in range(first + 1, last + 1):
        use, gap = text.uses[traits[i].use], text.tokens[i].gap
        if not traits[i].is_capital:
            row.small_words += 0.5
            row.small_word_in_name = np.sqrt(use.lower_in_name)
        elif i < last:
            row.has_affix = max(row.has_affix, use.is_title, use.is_legal_form)
        is_initial = text.tokens[i - 1].end - text.tokens[i - 1].start == 1
        row.has_stop = max(row.has_stop, (gap == STOP) * (0.3 if is_initial else 1.0))
        row.has_sign = 1 if gap == PUNCTUATION else row.has_sign
        row.has_line_end = 1 if traits[i].starts_line else row.has_line_end


@inline_kernel
def _describe_neighbours(text: SpotText, first: int, last: int, row: np.record) -> None:
    """Fill in the features of the tokens before `first` and after `last`."""
    tokens, traits, after = text.tokens, text.traits, last + 1
    row.capital_before = row.before_in_name = row.before_is_title = row.before_starts_sentence = 0
    row.capital_after = row.after_in_name = row.after_is_legal_form = row.after_follows_names = 0
    row.linked_before = row.linked_after = row.number_after = row.legal_form_ahead = 0
    row.is_attached_before = row.is_attached_after = row.sign_before = row.sign_after = 0
    if first and _joins(text, first) and not traits[first].starts_line:
        use = text.uses[traits[first - 1].use]
        row.is_attached_before = text.characters[tokens[first].start - 1] != SPACE
        row.sign_before = tokens[first].gap == PUNCTUATION
        if traits[first - 1].is_capital:
            row.capital_before, row.before_in_name = 1, use.capital_in_name
            row.before_is_title = use.is_title
            row.before_starts_sentence = traits[first - 1].starts_sentence
        elif first > 1 and traits[first - 2].is_capital and _joins(text, first - 1):
            row.linked_before = np.sqrt(use.lower_in_name)
    if after < len(tokens) and _joins(text, after) and not traits[after].starts_line:
        use = text.uses[traits[after].use]
        row.is_attached_after = text.characters[tokens[last].end] != SPACE
        row.number_after, row.sign_after = traits[after].is_number, tokens[after].gap == PUNCTUATION
        if traits[after].is_capital:
            row.capital_after, row.after_in_name = 1, use.capital_in_name
            row.after_is_legal_form = use.is_legal_form
        else:
            row.after_follows_names = use.after_name
            if after + 1 < len(tokens) and traits[after + 1].is_capital and _joins(text, after + 1):
                row.linked_after = np.sqrt(use.lower_in_name)
                row.legal_form_ahead = text.uses[traits[after + 1].use].is_legal_form
