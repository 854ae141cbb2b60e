"""The sentence says all that the failure rests on."""

import json
from types import SimpleNamespace

import pytest

from faultcap.cut.catalog import Catalog, Table
from faultcap.cut.explaining import explain
from faultcap.cut.near_misses import Candidates, Remove
from faultcap.cut.shrinking import Shrinker


def played(status, sql=""):
    return SimpleNamespace(statuses=[status], statements=[SimpleNamespace(sql=sql, kind="other", tables=["address"])])


def test_the_flags_that_the_statement_asked_for_are_named():
    columns = {"id": "int", "owner": "int", "is_default": "bool", "is_abroad": "bool", "street": "text"}
    table = Table("address", "address", columns, primary=("id",))
    rows = table.identified(dict(zip(columns, [n, 7, True, False, "Canary Road"], strict=True)) for n in (1, 2))
    failing = played(500, "select * from address where owner = ? and is_default and street > ? order by is_abroad")

    sentence, _ = explain(Remove(next(iter(rows))), rows, Catalog({"address": table}), failing, played(200))

    assert sentence == (
        "Fails when two rows of address whose is_default is true have the same owner. With one, it answers 200."
    )


def test_a_member_that_most_json_objects_have_is_a_near_miss():
    table = Table("address", "address", {"id": "int", "meta": "other"}, primary=("id",))
    usual = [json.dumps({"floor": 2, "zone": "north", f"canary{n}": 1}) for n in range(4)]
    source = table.identified({"id": n, "meta": meta} for n, meta in enumerate(['{"floor": 1}', "{a,b}", *usual]))
    rows, catalog = dict(list(source.items())[:2]), Catalog({"address": table})

    def play(rows, **_):
        fails = "zone" not in next(iter(rows.values()), {"meta": "zone"})["meta"]
        return SimpleNamespace(fails=fails, is_well=not fails, statements=[], course=((), set()), statuses=[200])

    subject = SimpleNamespace(source=SimpleNamespace(rows=lambda table, most: source))
    replayer = SimpleNamespace(catalog=catalog, subject=subject, play=play, rows={}, pinned=set(), follower=None)
    shrunk = Shrinker(replayer, SimpleNamespace(rows=rows, played=played(500), bound=None), {}).run()

    assert list(shrunk.rows.values()) == [{"id": 0, "meta": '{"floor": 1}'}]
    assert explain(shrunk.near_miss, shrunk.rows, catalog, played(500), shrunk.well)[0] == (
        "Fails when a row of address has no zone in meta. With one, it answers 200."
    )


@pytest.mark.parametrize(
    ("others", "own", "code", "fault"),
    [
        (["paid", "paid", "sent"] * 7, "on_hold", "on_hold", "an unusual value for state. With a usual one"),
        (["Ulm"] * 20, "Canary", None, "an unusual value for state. With a usual one"),
        ([letter * 3 for letter in "abcdefghij"], "canary", None, "an unusual value for state. With a usual one"),
        ([None] * 20, "canary", None, "a value for state. With none"),
    ],
)
def test_an_unusual_value_stays_only_if_it_is_one_of_the_applications_codes(others, own, code, fault):
    table = Table("address", "address", {"id": "int", "state": "text"}, primary=("id",))
    source, catalog = table.identified({"id": n, "state": v} for n, v in enumerate(others)), Catalog({"address": table})
    rows = table.identified([{"id": 99, "state": own}])
    subject = SimpleNamespace(source=SimpleNamespace(rows=lambda table, most: source))
    first = SimpleNamespace(rows=rows, played=played(500))

    [swap] = Candidates(SimpleNamespace(catalog=catalog, subject=subject), first, {}).swaps(rows)

    assert (swap.value, swap.code) == (others[0], code)
    sentence, _ = explain(swap, rows, catalog, played(500), played(200))
    assert sentence == f"Fails when a row of address has {fault}, it answers 200."
