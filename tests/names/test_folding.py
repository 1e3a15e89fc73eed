import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpsr.kernels.ragged import code_points
from cpsr.names.folding import (
    ACRONYM,
    CAPITALISED,
    LOWER_CASE,
    folding_table,
    normalise,
    split_words,
)
from cpsr.names.labels import NOT_A_NAME, ORGANISATION, PERSON, PLACE, UNKNOWN, label_kind

TABLE = folding_table()
TABLE.flags.writeable = False


def normal(*names):
    return normalise(code_points(names), TABLE)


def test_a_spelling_passes_over_padding_and_invisible_marks():
    plain, *same, other = normal("Le Mans", " Le Mans\n", "\u200eLe M\xadans", "Le mans").spellings
    assert [each[0] == plain[0] for each in (*same, other)] == [True, True, False]


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "São Paulo",
            "Sao Paulo",
            "SÃO PAULO",
            "Sa\u0303o\u00a0Paulo",
            "São\r\n Paulo",
            "#SaoPaulo",
        ),
        ("U.S.", "US", "U. S."),
        ("McDonald's", "McDonald’s", "McDonalds"),
        ("Łódź", "Lodz"),
        ("Straße", "STRASSE"),
        ("Ａｐｐｌｅ™", "Ap\u00adple", "apple"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("Αθήνα", "ΑΘΗΝΑ"),
    ],
)
def test_spellings_of_one_name_share_a_key(spellings):
    assert len(set(normal(*spellings).keys)) == 1


@pytest.mark.parametrize(
    "names",
    [("C", "C++", "C#"), ("1.5", "15"), ("!!!", "?", "😀", "$"), ("कल", "काल"), ("は", "ば")],
)
def test_different_names_keep_different_keys(names):
    assert len(set(normal(*names).keys) - {0}) == len(names)


def test_the_core_of_a_name_has_no_article_or_possessive():
    found = normal("the Netherlands", "Obama’s", "THE US'S", "Theatre", "The")
    assert list(found.core_keys) == list(
        normal("Netherlands", "Obama", "US", "Theatre", "The").keys
    )


def test_case_tells_acronyms_from_words_and_headlines():
    found = normal("us", "US", "U.S.", "the WHO", "Who", "GERMANY", "C", "eBay", "1998")
    low, cap, acronym = LOWER_CASE, CAPITALISED, ACRONYM
    assert list(found.cases) == [low, acronym, acronym, acronym, cap, cap, cap, cap, low]


@given(st.lists(st.text(st.characters() | st.sampled_from("ﷺⅧ ⑴'#")), max_size=5))
def test_any_names_fold_the_same_alone_and_together(names):
    together = normal(*names)
    assert list(together.keys) == [normal(name).keys[0] for name in names]
    assert together.folded.bounds[-1] == len(together.folded.values)


@given(st.lists(st.text("abé ,\n", max_size=30), max_size=4))
def test_words_are_split_as_python_splits_them(texts):
    stems, bounds = split_words(code_points(texts), TABLE).stems
    words = [text.replace(",", " ").replace("é", "e").split() for text in texts]
    assert list(bounds[1:] - bounds[:-1]) == list(map(len, words))
    prefixes = [word[:6] for each in words for word in each]
    assert len(set(zip(prefixes, stems, strict=True))) == len(set(prefixes)) == len(set(stems))


def test_labels_of_common_ners_are_known():
    labels = ["PER", "person", "B-LOC", "GPE", "Organization", "DATE", "Phone Number", "drug", None]
    kinds = [PERSON] * 2 + [PLACE] * 2 + [ORGANISATION] + [NOT_A_NAME] * 2 + [UNKNOWN] * 2
    assert list(map(label_kind, labels)) == kinds
