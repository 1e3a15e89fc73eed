"""The analysis and the comparison of names. The people and companies are made up."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpsr.names import analysis
from cpsr.names.analysis import analyse
from cpsr.names.comparison import EXACT, PART, VARIANT
from cpsr.names.knowledge import shipped_knowledge
from cpsr.names.labels import ORGANISATION, OTHER, PERSON, TERM
from cpsr.names.matcher import compare_names, match_names, shipped_matcher
from cpsr.names.words import latin_words


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("Dr. Ilka van Orlo", "HONORIFIC GIVEN MINOR SURNAME"),
        ("ORLOVA RUIZ, Ilka Petrovna", "SURNAME SURNAME GIVEN PATRONYMIC"),
        ("Tamo bin Rashid Al-Vantek", "GIVEN MINOR PATRONYMIC MINOR SURNAME"),
        ("T. R. Vantek III", "INITIAL INITIAL SURNAME NUMERAL"),
        ("Joint Stock Company Quorvane", "LEGAL LEGAL LEGAL SURNAME"),
        ("Quorvane, S.A. de C.V.", "SURNAME LEGAL LEGAL LEGAL LEGAL LEGAL"),
        ("青山有限公司", "GIVEN SURNAME LEGAL LEGAL LEGAL LEGAL"),
    ],
)
def test_each_word_has_a_role(name, roles):
    found = analyse([name], shipped_knowledge()).words["role"].tolist()
    assert found == [getattr(analysis, role) for role in roles.split()]


@pytest.mark.parametrize("common", ["Rahul Sharma", "王伟", "Kim Min", "Jose Garcia", "Ali Hassan"])
def test_a_common_name_of_any_culture_counts_as_common(common):
    heads = analyse([common, "Odalys Vantek"], shipped_knowledge()).heads
    assert heads["person_rarity"][0] + np.log(1000) < heads["person_rarity"][1]


@pytest.mark.parametrize(
    ("listed", "kind", "same", "other"),
    [
        ("VORNIKOV, Dmitriy Ivanovich", PERSON, "Dmitry Vornikoff", "Dmitriy Olegovich Vornikov"),
        ("VORNIKOV, Dmitriy Ivanovich", PERSON, "Дмитрий Ворников", "Sergei Vornikov"),
        ("VORNIKOV, Dmitriy Ivanovich", PERSON, "D. I. Vornikov", "P. Vornikov"),
        ("ARZUMENDI VELA, Julio Cesar", PERSON, "Julio Arzumendi", "Marta Arzumendi Vela"),
        ("Robert Quellington", PERSON, "Robert T. Quellington", "Roberta Quellington"),
        ("Robert Quellington", PERSON, "Bob Quellington", "Tom Quellington"),
        ("Yusuf Abd al-Karim Tamouzi", PERSON, "Youssef Abdulkarim Tamuzi", "Hassan Tamouzi"),
        ("OOO Quorvanit", ORGANISATION, "Quorvanit LLC", "OOO Zentrolit"),
        ("Orlo Capital Fund IV", ORGANISATION, "Orlo Capital Fund 4", "Orlo Capital Fund VI"),
        ("Quorvane Intl Corp", ORGANISATION, "Quorvane International", "Zentrix Intl Corp"),
        ("Tumor of the eyelid", OTHER, "eyelid tumours", "tumor of the liver"),
    ],
)
def test_a_variant_matches_and_a_contradiction_does_not(listed, kind, same, other):
    assert compare_names(other, listed, kind).score < 0.5 < compare_names(same, listed, kind).score
    pairs, _ = match_names([same], [listed], np.array([kind]), shipped_matcher())
    assert pairs["score"].tolist() == [compare_names(same, listed, kind).score]


def test_a_term_is_the_same_in_any_number_and_word_order():
    assert compare_names("eyelid tumors", "Tumor of the eyelid", TERM).score > 0.99


def test_a_name_with_a_word_that_is_likely_another_is_no_part():
    mentions = ["Dmitry Vornikov", "Dmitriya Vornikov"]
    pairs, _ = match_names(
        mentions, ["VORNIKOV, Dmitriy Ivanovich"], np.array([PERSON]), shipped_matcher()
    )
    assert pairs["kind"].tolist() == [PART, VARIANT]


def test_characters_that_sound_alike_differ_but_traditional_ones_do_not():
    assert compare_names("張偉", "张伟", PERSON).score == 1
    assert compare_names("张薇", "张伟", PERSON).score < 0.5


def test_it_says_which_words_met():
    met = compare_names("Zhaolong T. Orlo", "ORLO, Zhao Long Tamo", PERSON).met
    assert met == [("Zhaolong", "Zhao"), ("Zhaolong", "Long"), ("T", "Tamo"), ("Orlo", "ORLO")]


NAMES = st.text(
    st.sampled_from("abes AV.,'-&+1ії王ミ한م\u0301\ud800𠀀") | st.characters(), max_size=90
)


@given(st.lists(NAMES, min_size=1, max_size=6), st.sampled_from([PERSON, OTHER]))
def test_any_name_matches_itself_and_no_score_depends_on_the_rest_of_the_list(names, kind):
    pairs, _ = match_names(names, names, np.full(len(names), kind), shipped_matcher())
    exact = pairs[(pairs["kind"] == EXACT) & (pairs["mention"] == pairs["name"])]
    assert exact["name"].tolist() == [at for at, words in enumerate(latin_words(names)) if words]
    for mention, name, score, _ in pairs.tolist():
        assert 0 <= score == compare_names(names[mention], names[name], kind).score <= 1
