import ipaddress
import itertools
import string
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultcap.privacy.pseudonyms import Pseudonyms, is_card

KEY = b"k" * 32
pseudonym = Pseudonyms(KEY).of


def test_a_name_is_the_same_in_any_case_and_any_setting():
    family = pseudonym("Okafor")
    assert family != "Okafor"
    assert family.istitle()
    assert pseudonym("okafor") == family.lower()
    assert pseudonym("Mara OKAFOR").endswith(" " + family.upper())
    assert pseudonym("okafor@example.test") == family.lower() + "@example.test"


def test_another_key_gives_another_pseudonym():
    assert Pseudonyms(b"x" * 32).of("Mara Okafor") != pseudonym("Mara Okafor")


def test_short_words_stay_distinct_and_none_stays_itself():
    words = [a + b for a, b in itertools.product(string.ascii_lowercase, repeat=2)]
    renamed = [pseudonym(word) for word in words]
    assert len(set(renamed)) == len(words)
    assert {word for word, new in zip(words, renamed, strict=True) if word == new} == {"id", "me", "mr", "ms"}


def test_numbered_people_get_pseudonyms_that_are_none_of_theirs_and_can_be_undone():
    people = [f"user{number}@example.test" for number in range(30)]
    renamed = [pseudonym(person) for person in people]
    assert len({*people, *renamed}) == 60
    assert [Pseudonyms(KEY, backwards=True).of(each) for each in renamed] == people


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(max_size=30))
def test_any_text_keeps_its_length(text):
    assert len(pseudonym(text)) == len(text)


@pytest.mark.parametrize("name", ["Müller", "Ольга", "张伟", "İpek", "Weiß"])
def test_other_scripts_are_changed_too(name):
    assert pseudonym(name) != name
    assert pseudonym(name).isalpha()


def test_formats_stay_valid():
    assert pseudonym("4242 4242 4242 4242") != "4242 4242 4242 4242"
    assert is_card(pseudonym("4242424242424242"))
    assert pseudonym("4242 4242 4242 4242").replace(" ", "") == pseudonym("4242424242424242")
    assert pseudonym("+44 20 7946 0958").startswith("+44 ")
    assert date.fromisoformat(pseudonym("1984-02-29")) != date(1984, 2, 29)
    for address in ("203.0.113.7", "8.8.255.4", "2001:db8::8a2e:370:7334"):
        assert ipaddress.ip_address(pseudonym(address)) != ipaddress.ip_address(address)


def test_a_real_domain_is_changed_but_keeps_its_ending():
    new = pseudonym("mara@okafor.com")
    assert "okafor" not in new
    assert new.endswith(".com")
