"""The hash tables, against a dict and against the slots that stored KBs rely on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpsr.kernels.hash_table import find_slot, masked_slot, scaled_slot, table_size

ROW = np.dtype([("key", "u8"), ("value", "u4")])
# Few distinct bits at either end, so that keys collide under both kinds of home slot.
keys = st.builds(lambda high, low: high << 60 | low, st.integers(0, 15), st.integers(0, 40))


@pytest.mark.parametrize(("entries", "size"), [(0, 2), (1, 2), (2, 4), (3, 8), (4, 8), (513, 2048)])
def test_a_table_is_a_power_of_two_and_at_most_half_full(entries, size):
    assert table_size(entries) == size


@given(st.integers(0, 2**64 - 1), st.integers(0, 12), st.integers(1, 5_000))
def test_home_slots_are_those_of_stored_kbs(key, bits, length):
    assert masked_slot(np.empty(2**bits), np.uint64(key)) == key % 2**bits
    assert scaled_slot(np.empty(length), np.uint64(key)) == (key >> 32) * length // 2**32


@given(st.lists(keys, max_size=31), st.lists(keys), st.sampled_from([masked_slot, scaled_slot]))
def test_a_table_holds_what_a_dict_does(added, others, home_slot):
    table = np.zeros(32 if home_slot is masked_slot else len(added) + 1, ROW)

    def slot_of(key):
        key = np.uint64(key)
        return find_slot(table["key"], table["value"], key, home_slot(table, key))

    expected = {}
    for value, key in enumerate(added, 1):
        table[slot_of(key)] = key, value
        expected[key] = value
    for key in added + others:
        assert table[slot_of(key)]["value"] == expected.get(key, 0)


def test_probing_goes_up_by_one_and_round_the_end():
    table = np.array([8, 0, 0, 5, 6], np.uint32)
    assert [find_slot(table, table, np.uint32(key), 3) for key in (5, 6, 8, 9)] == [3, 4, 0, 1]
