import json
import random
import shutil

import msgspec
import numpy as np
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.source import Page
from cpsr.builder.sources.pages import in_memory
from cpsr.methods import METHODS
from cpsr.updates import overlaid_kb
from cpsr.updates.live_kb import LiveKB
from cpsr.updates.messages import (
    Alias,
    Block,
    EntityUpdate,
    Hide,
    UpdateError,
    decode_update,
    encode_update,
    key_of,
)
from cpsr.updates.private_array import PrivateArray
from tests.helpers.making import demo_gold, demo_pages, document, encode, names, titles

ZENTRIX = EntityUpdate(
    "Zentrix Labs",
    id="org-17",
    aliases=("ZTX",),
    type="company",
    description="An American company that makes search software.",
    related=("Google", "Stanford University"),
)
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture
def kb(demo_kb):
    return LiveKB(demo_kb)


def linked(kb, marked, **options):
    return titles(Linker.open(kb, **options).link(document(marked)))


def offered(kb, marked, **options):
    """All that the first mention's annotation names."""
    first = Linker.open(kb, min_confidence=0, **options).link(document(marked)).annotations[0]
    return [each.title for each in [first.entity, *first.alternatives] if each]


def record(update):
    return key_of(update), encode_update(update)


@every_method
def test_an_added_entity_is_linked_until_it_is_undone(kb, method):
    text = "[Zentrix Labs] was bought by [Google], which kept the name [ZTX]."
    kb.add(ZENTRIX)
    result = Linker.open(kb, method=method).link(document(text))
    assert titles(result) == ["Zentrix Labs", "Google", "Zentrix Labs"]
    assert (result.updates, result.annotations[0].entity.id) == (1, "org-17")
    kb.undo(ZENTRIX)
    assert linked(kb, text, method=method) == [None, "Google", None]
    assert (kb.update_position, kb.counts()) == (2, (0, 0, 0))


@pytest.mark.parametrize("name", ["Zentrix Labs's", "ZENTRIX LABS", "Zentrix", "Zentrix Lobs"])
def test_an_added_entity_is_found_by_every_route(kb, name):
    kb.add(ZENTRIX)
    assert offered(kb, f"[{name}] sells search software.")[0] == "Zentrix Labs"


def test_added_names_are_spotted(kb):
    linker, text = Linker.open(kb, spot=True), {"text": "Zed said that Zentrix Labs pays well."}
    updates = ZENTRIX, Alias("Zed", "Larry Page")
    kb.add(*updates)
    assert titles(linker.link(text)) == ["Larry Page", "Zentrix Labs"]
    kb.undo(*updates)
    assert not any(titles(linker.link(text)))


def test_an_initial_and_a_surname_need_no_type(kb):
    kb.add(EntityUpdate("Tom Moody"))
    assert linked(kb, "[Tom Moody] batted. [T. Moody] bowled.") == ["Tom Moody"] * 2


def test_an_added_person_has_a_short_name(kb):
    kb.add(EntityUpdate("Odalys Page", type="PER"))
    assert linked(kb, "[Page] spoke. [Odalys Page] is a chemist.") == ["Odalys Page"] * 2


@every_method
def test_an_alias_is_linked(kb, method):
    kb.add(Alias("Zep", "Led Zeppelin"))
    assert linked(kb, "[Zep] played in [London].", method=method) == ["Led Zeppelin", "London"]


def test_an_alias_wins_over_the_names_other_senses(kb):
    kb.add(Alias("Jaguar", "Google"))
    assert linked(kb, "[Jaguar] makes search software.") == ["Google"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("[Ann Orlo] played guitar in a rock band, and sang a song.", "Ann Orlo (1)"),
        ("[Ann Orlo] sent a probe to orbit the planet closest to the sun.", "Ann Orlo (2)"),
    ],
)
def test_descriptions_tell_namesakes_apart(kb, text, title):
    kb.add(
        EntityUpdate("Ann Orlo (1)", description="The singer of a rock band; plays guitar."),
        EntityUpdate("Ann Orlo (2)", description="Builds probes that orbit planets and the sun."),
    )
    assert linked(kb, text) == [title]


def test_related_entities_tell_namesakes_apart(kb):
    kb.add(
        EntityUpdate("Ann Orlo (1)", related=("Led Zeppelin", "Robert Plant")),
        EntityUpdate("Ann Orlo (2)", related=("Google", "Sergey Brin")),
        EntityUpdate("Ann Orlo (3)", related=("org-17",)),
        EntityUpdate("Zentrix Labs", id="org-17"),
    )
    for method in ("cpsr", "cpsr-thesis"):
        for number, other in enumerate(["Led Zeppelin", "Google", "Zentrix Labs"], 1):
            result = Linker.open(kb, method=method).link(names("Ann Orlo", other))
            assert titles(result) == [f"Ann Orlo ({number})", other]


def test_a_changed_entity_keeps_its_names_and_shows_its_new_fields(kb):
    kb.add(EntityUpdate("Google", qid="Q95", url="https://example.org/7"))
    pinned = {"mentions": [{"text": "Google"}, {"text": "it", "pin": "Q95"}]}
    for annotation in Linker.open(kb).link(pinned).annotations:
        entity = annotation.entity
        assert (entity.title, entity.qid, entity.url) == ("Google", "Q95", "https://example.org/7")
    assert kb.counts().added_entities == 0


def test_one_of_the_users_own_entities_is_not_its_namesake(kb):
    kb.add(EntityUpdate("Michael Jordan", id=7))
    stored, own = kb.find(["Michael Jordan", "7"])
    assert (stored.id, own.id, kb.counts().added_entities) == (None, "7", 1)


@pytest.mark.parametrize("entity", ["Zentrix Labs", "Larry Page", "Venus"])
@pytest.mark.parametrize("marked", ["[Zed] said so.", "We flew to [Zed].", "[Zed|ORG] grew."])
def test_an_alias_wins_whatever_the_words_beside_it(kb, entity, marked):
    kb.add(ZENTRIX, Alias("Zed", entity))
    assert linked(kb, marked) == [entity]


def test_an_id_wins_over_a_title(kb):
    kb.add(Alias("Zed", "Venus"), EntityUpdate("Quorvane", id="Venus"))
    assert (linked(kb, "[Zed]"), kb.find(["Venus"])[0].title) == (["Quorvane"], "Quorvane")


def test_an_entity_keeps_its_id_through_a_new_title(kb):
    kb.add(ZENTRIX, Alias("Zed", "org-17"), EntityUpdate("Quorvane", id="org-17"))
    assert linked(kb, "[Quorvane], [Zed], [Zentrix Labs]") == ["Quorvane", "Quorvane", None]


def test_an_update_by_title_joins_the_one_that_has_an_id(kb):
    kb.add(EntityUpdate("Zentrix Labs", aliases=("Zed",)), ZENTRIX)
    assert Linker.open(kb).link(names("Zed")).annotations[0].entity.id == "org-17"
    assert kb.counts() == (2, 1, 0)


def test_a_fact_waits_for_its_entity(kb):
    kb.add(Alias("Zed", "org-17"))
    assert (linked(kb, "[Zed]"), kb.counts().waiting) == ([None], 1)
    kb.add(ZENTRIX)
    assert (linked(kb, "[Zed]"), kb.counts().waiting) == (["Zentrix Labs"], 0)


def test_facts_survive_a_move_to_a_newer_kb(demo_kb, tmp_path):
    path = shutil.copytree(demo_kb, tmp_path / "kb")
    older = LiveKB(path)
    pages = [Page("Zentrix Labs", "A company.", qid="Q9"), Page("Quorvane", "A town.", qid="Q8")]
    build_kb([in_memory([*demo_pages(), *pages])], path)
    newer = LiveKB(path)
    renamed, namesake = EntityUpdate("Quorvane City", qid="Q8"), EntityUpdate("Quorvane", qid="Q7")
    own = EntityUpdate("Zentrix Labs", aliases=("ZTX",))
    for kb in (older, newer):
        kb.add(own, Alias("Zed", "Q9"), renamed, namesake)
    assert (older.counts(), newer.counts()) == ((4, 3, 1), (4, 1, 0))
    assert linked(older, "[ZTX] and [Zed]") == ["Zentrix Labs", None]
    assert linked(newer, "[ZTX] and [Zed]") == ["Zentrix Labs"] * 2
    found = [(each.title, each.qid, each.id) for each in newer.find(["Zentrix Labs", "Q8", "Q7"])]
    assert found == [
        ("Zentrix Labs", "Q9", None),
        ("Quorvane City", "Q8", None),
        ("Quorvane", "Q7", None),
    ]


@every_method
@pytest.mark.parametrize(
    ("name", "entity", "text"),
    [
        ("Page", "Jimmy Page", "[Page] played guitar in [Led Zeppelin]."),
        ("Page", "Jimmy Page", "[PAGE] played guitar in [Led Zeppelin]."),
        ("Page", "Jimmy Page", "[Page's] guitar, in [Led Zeppelin]."),
        ("Page", "Jimmy Page", "[Page|PER] played. [Jimmy Page|PER] is in [Led Zeppelin]."),
        ("J. Page", "Jimmy Page", "[J. Page] played. [Jimmy Page] is in [Led Zeppelin]."),
        ("Plant", "Robert Plant", "[Plant] sang. [Robbert Plant] is in [Led Zeppelin]."),
        ("Zeppelin", "Led Zeppelin", "[Zeppelin|ORG] played. [Led Zeppelin] is a band."),
        ("Led Zeppelin", "Led Zeppelin", "[Led Zeppelin] is a band."),
        ("Led Zepelin", "Led Zeppelin", "[Led Zepelin] is a band."),
        ("Brazilians", "Brazil", "[Brazilians] live by the [Amazon River]."),
        ("jaguars", "Jaguar", "[jaguars] live in [Brazil]."),
        ("WHO", "World Health Organization", "[WHO] is the [World Health Organization]."),
        ("ZTX", "Zentrix Labs", "[ZTX] was bought by [Google]."),
    ],
)
def test_a_blocked_link_comes_back_by_no_route(kb, method, name, entity, text):
    kb.add(ZENTRIX, Alias("Brazilian", "Brazil"))
    assert entity in offered(kb, text)
    others = linked(kb, text, method=method)[1:]
    kb.add(Block(name, entity))
    assert entity not in offered(kb, text, method=method)
    assert method != "cpsr" or linked(kb, text)[1:] == others


@pytest.mark.parametrize(
    ("block", "text"),
    [
        (Block("apple", "Apple Inc."), "[Apple] competes with [Google]."),
        (Block("Who", "World Health Organization"), "The [WHO] is in [Geneva]."),
        (Block("Who", "The Who"), "[The Who] are a rock band."),
        (Block("Larry", "Larry Page"), "[Larry Page] founded [Google]."),
    ],
)
def test_a_block_spares_other_names(kb, block, text):
    kb.add(block)
    assert linked(kb, text)[0] == block.entity


@every_method
def test_a_hidden_entity_is_linked_by_a_pin_alone_until_that_is_undone(kb, method):
    texts = ["[Jimmy Page] played.", "[Page] was in [Led Zeppelin].", "[Jimmy Pagge] played."]
    kb.add(Hide("Jimmy Page"))
    assert not any("Jimmy Page" in offered(kb, text, method=method) for text in texts)
    pinned = {"mentions": [{"text": "he", "pin": "Jimmy Page"}]}
    assert titles(Linker.open(kb, method=method).link(pinned)) == ["Jimmy Page"]
    kb.undo(Hide("Jimmy Page"))
    assert linked(kb, texts[0], method=method) == ["Jimmy Page"]


def test_a_short_name_still_follows_a_full_name_that_is_not_blocked(kb):
    kb.add(Block("Page", "Larry Page"))
    text = "[Odalys Page|PER] saw [Led Zeppelin]. [Page|PER] liked the guitar."
    assert linked(kb, text) == [None, "Led Zeppelin", None]


@every_method
def test_a_pin_wins_over_a_block_for_its_own_mention_only(kb, method):
    kb.add(Block("Page", "Jimmy Page"))
    pinned = [{"text": text, "pin": "Jimmy Page"} for text in ("Page", "Jimmy Page")]
    result = Linker.open(kb, method=method).link({"mentions": [*pinned, {"text": "Page"}]})
    assert titles(result)[:2] == ["Jimmy Page"] * 2
    assert titles(result)[2] != "Jimmy Page"


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (b"", "truncated"),
        (b"\xff", "malformed"),
        (b'{"kind":"alias","name":"\xff","entity":"A"}', "(?i)utf-8"),
        (b'{"name":"A","entity":"B"}', "kind"),
        (b'{"kind":"merge"}', "merge"),
        (b'{"kind":"alias","name":" \\t","entity":"A"}', "name"),
        (b'{"kind":"block","name":"A"}', "entity"),
        (b'{"kind":"entity","title":"A","alias":["B"]}', "unknown field `alias`"),
        (b'{"kind":"entity","title":"A","qid":"42"}', "qid"),
        (encode({"kind": "entity", "title": "A" * 1001}), "1000"),
        (b'{"kind":"alias","name":"A","entity":%s}' % (b"9" * 30), "entity"),
        (b"[" * 60_000, "object"),
        (b" " * 70_000, "64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_update_is_reported_and_skipped(kb, message, problem):
    with pytest.raises(UpdateError, match=problem):
        decode_update(message)
    errors = kb.apply([(b"key", message), record(ZENTRIX)], 9)
    assert [place for place, _ in errors] == [0]
    assert (kb.counts().updates, kb.update_position) == (1, 9)


def test_a_bad_update_among_good_ones_raises_and_changes_nothing(kb):
    for bad in (Alias("", "Google"), Alias("\ud800", "Google"), EntityUpdate("A", aliases="B")):
        with pytest.raises(UpdateError):
            kb.add(ZENTRIX, bad)
    assert (kb.counts().updates, kb.update_position) == (0, 0)


TEXT = st.text(st.sampled_from(" (),|'#1aA\0\n\u200b\u0301ﷺ") | st.characters(codec="utf-8"))


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(TEXT | TEXT.map(lambda text: (text * 255)[:255]), min_size=4, max_size=4))
def test_no_text_in_an_update_stops_the_kb(kb, texts):
    title, name, other, words = texts
    entity = EntityUpdate(title, aliases=(name,), description=words, type=other, related=(other,))
    updates = EntityUpdate(other), entity, Alias(words, title), Block(name, other)
    errors = kb.apply([(key_of(each), msgspec.json.encode(each)) for each in updates], 4)
    assert errors or kb.find([title])[0] is not None
    Linker.open(kb).link_many(names(text) for text in texts if text.strip())
    kb.apply([(key_of(each), None) for each in updates], 8)
    assert kb.counts() == (0, 0, 0)


def test_an_update_needs_its_own_key(kb):
    value = encode_update(ZENTRIX)
    errors = kb.apply([(None, value), (b"entity|title|Zentrix Labs", value), (None, None)], 3)
    assert [place for place, error in errors if "key" in str(error)] == [0, 1]
    assert kb.counts().updates == 0


def test_each_fact_has_one_key():
    assert key_of(Alias(" Sa\u0303o Paulo", 7)) == key_of(Alias("São Paulo", "7"))
    assert key_of(Alias("a|b", "c")) != key_of(Alias("a", "b|c"))
    assert key_of(EntityUpdate("7")) != key_of(EntityUpdate("Seven", id=7))


# Few names, so that facts collide, chain and tie.
NEW_TITLES = [f"Orlo Vantek ({n})" for n in "abcdef"] + ["Orlo Page", "Mercury (firm)", "Quorvane"]
OLD_TITLES = ["Google", "Jimmy Page", "Led Zeppelin", "Kashmir (song)", "London", "Geneva"]
QIDS, IDS = ["Q1", "Q2", "Q3"], ["1", "2", "Quorvane", "Geneva"]
NAMES = ["Page", "Mercury", "Zed", "ZED", "zed", "Vantek", "Orlo Vantek", "Orlo Vantec", "London"]
TEXTS = [None, "A rock band with a guitar.", "A planet near the sun.", "She is a singer."]


def random_record(draw):
    references = NEW_TITLES + OLD_TITLES + QIDS + IDS
    update = draw.choice([Alias, Block])(draw.choice(NAMES), draw.choice(references))
    update = Hide(draw.choice(references)) if draw.random() < 0.1 else update
    if draw.random() < 0.6:
        update = EntityUpdate(
            draw.choice(NEW_TITLES * 2 + OLD_TITLES),
            qid=draw.choice([None] * 6 + QIDS),
            id=draw.choice([None] * 4 + IDS),
            same_as=draw.choice([None] * 12 + OLD_TITLES[:2] + ["none", "Nowhere"]),
            codes=draw.choice([(), (), ("ZED",)]),
            aliases=tuple(draw.sample(NAMES, draw.choice([0, 0, 2]))),
            description=draw.choice(TEXTS),
            type=draw.choice([None, None, "PER", "ORG"]),
            related=tuple(draw.sample(references, draw.choice([0, 0, 3]))),
        )
    return key_of(update), draw.choice([encode_update(update)] * 6 + [None] * 3 + [b"bad"])


def random_documents(draw):
    everything = NAMES * 2 + NEW_TITLES + OLD_TITLES
    marked = (" and ".join(f"[{name}]" for name in draw.sample(everything, 5)) for _ in range(12))
    pinned = ({"mentions": [{"text": "Zed"}, {"text": "x", "pin": pin}]} for pin in QIDS + IDS)
    return [*map(encode, map(document, marked)), *map(encode, pinned)]


def outputs(kb, messages):
    linkers = (Linker.open(kb, method=method) for method in METHODS)
    return [str(result) for linker in linkers for result in linker.link_messages(messages)]


@pytest.mark.parametrize("seed", range(12))
def test_the_whole_topic_and_the_compacted_one_give_the_same_bytes(demo_kb, seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(overlaid_kb, "MAX_ENTITY_UPDATES", 6)
    draw, follower, topic = random.Random(seed), LiveKB(demo_kb), []
    for _ in range(4):
        for _ in range(15):
            records = [random_record(draw) for _ in range(draw.choice([1, 1, 5]))]
            topic += records
            follower.apply(records, len(topic))
        compacted = [(key, value) for key, value in dict(topic).items() if value]
        draw.shuffle(compacted)
        newcomer, messages = LiveKB(demo_kb), random_documents(draw)
        newcomer.apply(compacted, len(topic))
        assert newcomer.counts() == follower.counts()
        assert newcomer.unmatched() == follower.unmatched()
        assert newcomer.counts().added_entities <= overlaid_kb.MAX_ENTITY_UPDATES
        assert outputs(newcomer, messages) == outputs(follower, messages)


@pytest.mark.parametrize("seed", range(6))
def test_undoing_gives_the_annotations_of_before(kb, seed):
    draw = random.Random(seed)
    messages = random_documents(draw) + list(map(encode, demo_gold()[:10]))
    standing = dict(random_record(draw) for _ in range(seed * 5))
    kb.apply(standing.items(), 0)
    before = outputs(kb, messages)
    later = [random_record(draw) for _ in range(30)]
    kb.apply(later, 0)
    assert outputs(kb, messages) != before
    for key, _ in later:
        kb.apply([(key, standing.get(key))], 0)
    assert outputs(kb, messages) == before


def test_warming_up_leaves_no_trace(kb, linker):
    kb.warm_up()
    messages = list(map(encode, demo_gold()))
    assert Linker.open(kb).link_messages(messages) == linker.link_messages(messages)
    assert json.loads(Linker.open(kb).link_messages(messages)[0])["updates"] == 0


def test_a_private_array_leaves_its_file_alone_and_gives_pages_back(tmp_path):
    np.save(tmp_path / "rows.npy", np.ones((200_000, 64), np.int8))
    stored = np.load(tmp_path / "rows.npy", mmap_mode="r")
    array, numbers = PrivateArray(tmp_path / "rows.npy", stored, 10), np.arange(0, 200_000, 64)

    def copied():
        maps = psutil.Process().memory_maps()
        return sum(each.anonymous for each in maps if each.path.endswith("rows.npy"))

    array.write(np.append(numbers, 200_009), np.full((len(numbers) + 1, 64), 2, np.int8))
    assert (array.view[64, 0], array.view[65, 0], array.view[-1, -1]) == (2, 1, 2)
    assert (stored == 1).all()
    assert copied() > 10 << 20
    array.write(numbers, stored[numbers])
    assert (array.view[:200_000] == 1).all()
    assert copied() < 1 << 20
