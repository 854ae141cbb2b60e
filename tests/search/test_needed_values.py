import ipaddress
import json
import random
import re
import uuid
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from faultcap.privacy.made_up import MadeUp
from faultcap.search.disguise.needed import find_needed, replaced
from faultcap.search.disguise.places import recorded_values, with_values
from faultcap.search.runs import Stopped
from faultcap.spec.loading import load_recipe, load_target

EXAMPLES = Path(__file__).parents[2] / "examples"
TYPED = {
    'Then said "Renate": no': lambda text: text.count('"') == 2,
    "2024-02-29": date.fromisoformat,
    "2024-03-01 23:59:07.123456+00": datetime.fromisoformat,
    "2024-03-01T08:15:00Z": datetime.fromisoformat,
    "2024-03-01T08:15:00.250-05:30": datetime.fromisoformat,
    "18:30:00": time.fromisoformat,
    "0b9f6c1e-7a52-4d0c-9a41-5e2f8c7d3b10": lambda text: uuid.UUID(text).version == 4,
    "-1249.50": Decimal,
    "1.5e-07": float,
    "32001": lambda text: int(text) < 2**15,
    "9f86d081884c7d65": bytes.fromhex,
    "\\x4d617261": lambda text: text.startswith("\\x") and bytes.fromhex(text[2:]),
    "203.0.113.77": ipaddress.ip_address,
    "10.20.0.0/16": ipaddress.ip_network,
    "2001:db8::8a2e:370": ipaddress.ip_address,
    "mara.okafor@corp.com": lambda text: re.fullmatch(r"[a-z]{4}\.[a-z]{6}@[a-z]{4}\.com", text),
    "https://corp.com/a%20b/?who=Ren%C3%A9e": lambda text: (
        text[:8] == "https://" and parse_qs(urlsplit(text).query)["who"]
    ),
    '{"name": "Ren\\u00e9e\\nOkafor", "ids": [10, 2.5], "ok": true}': lambda text: json.loads(text)["ok"] is True,
    "/media/summer-trip_2/IMG.png": lambda text: re.fullmatch(r"/\w{5}/\w{6}-\w{4}_\d/[A-Z]{3}\.png", text),
}


def test_made_up_values_stay_valid_for_what_they_are():
    for seed in range(30):
        made_up = MadeUp(TYPED, bytes([seed]))
        for old, is_valid in TYPED.items():
            new = made_up.of(old)
            assert new != old
            assert is_valid(new), new
            assert not re.search("okafor|mara|corp|Ren|summer", new)


def test_equal_stays_equal_and_distinct_distinct_even_when_a_shape_is_full():
    values = [*map(str, range(300)), *"abcdefghijklmnopqrstuvwxyz", "Mara Okafor", "okafor", "2020-01-02", "2020-01-03"]
    new = find_needed(values, lambda mapping: True, secret=b"1").mapping
    assert len(set(new.values()) - set(values)) == len(values)
    assert new["Mara Okafor"].split()[1] == new["okafor"].title()
    assert new["2020-01-02"] < new["2020-01-03"]
    assert replaced(12, new) == int(new["12"])
    assert MadeUp(values).of("Mara Okafor") != MadeUp(values).of("Mara Okafor")


def test_two_needed_values_of_200_are_found_in_18_tries():
    values, chance = [f"value-{number}" for number in range(200)], random.Random(1)
    for needed in [values[:2], values[-2:], *(chance.sample(values, 2) for _ in range(8))]:
        tries = []
        found = find_needed(values, lambda new, n=needed, t=tries: t.append(new) or new.keys().isdisjoint(n))
        assert set(found.kept) == set(needed)
        assert found.mapping in tries
        assert len(tries) <= 18


@pytest.mark.parametrize("count", [0, 1, 3, 20])
def test_any_number_of_needed_values_is_found_among_values_that_share_words(count):
    values = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di", "Ed") for last in ("Fox", "Gil", "Hay", "Ito")]
    needed = values[::-6][:count] if count < 20 else values
    found = find_needed(values, lambda new: new.keys().isdisjoint(needed))
    assert {word for value in found.kept.values() for word in value.split()} == set(" ".join(needed).split())


def test_a_long_text_is_narrowed_and_spared_values_stay_unlisted():
    text = "Dear Mara Okafor, your parcel to Elm Road is marked O'Brien and will come on Friday"
    found = find_needed([text, "page"], lambda new: "O'Brien" in new.get(text, text), spared=["page"])
    assert found.kept == {text: "O'Brien"}
    assert set(found.mapping) == {text}
    assert set(found.mapping[text].split()) & set(text.split()) == {"O'Brien"}


def test_a_stopped_search_gives_the_last_mapping_that_held():
    held = []

    def holds(mapping):
        if held:
            raise Stopped("budget_spent")
        return "first" not in mapping and not held.append(mapping)

    found = find_needed(["first", "second", "third", "fourth"], holds)
    assert (found.ending, [found.mapping], list(found.kept)) == ("budget_spent", held, ["first", "second"])


def test_a_recipe_keeps_its_form_and_its_values_agree():
    recipe = load_recipe(EXAMPLES / "radicale/recipe.yaml", load_target(EXAMPLES / "radicale/target.yaml").target)
    found = recorded_values(recipe)
    assert ("setup.contact.request.path", "mara.vcf") in [each[:2] for each in found]
    mapping = find_needed([each.value for each in found], lambda mapping: True).mapping
    new = with_values(recipe, mapping)
    card, name = new.setup[1].request, mapping["mara.vcf"]
    assert re.fullmatch(rf"BEGIN:VCARD\r\nVERSION:3.0\r\nUID:{name[:4]}\r\nFN:.*END:VCARD\r\n", card.body, re.S)
    assert f"<text-match>{card.body.split()[4].lower()}</text-match>" in new.steps[0].request.body
    assert new.assertions[1].observe == f"steps.search.text.contains('{name}')"
    assert (new.assertions[0].equals, card.headers) == (207, {"Content-Type": "text/vcard"})
    assert with_values(recipe, mapping, spared=["alice"]).principals == recipe.principals
