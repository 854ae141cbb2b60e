import random
import uuid

import pytest

from faultcap.judge.compare.learning import Learner
from faultcap.judge.compare.rows import side_of
from faultcap.judge.compare.runs import compare_sides
from faultcap.judge.compare.scopes import overall
from faultcap.spec.files import documents
from faultcap.spec.policy import DEFAULT_POLICY, parse_policy
from tests.judge.journals import Story


def side(story):
    return side_of(story.recipe(), story.journal())


def noisy(seed, owner="account:bob", duplicate=False):
    chance = random.Random(seed)
    room, message, second, row, token = (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(5))
    at = 1_800_000_000_000 + seed * 5_000
    story = Story().answer(
        "account", {"id": owner}, headers={"vary": [", ".join(chance.sample(["Origin", "X-A", "X-B"], 3))]}
    )
    story.answer("create", {"id": room, "url": f"/rooms/{room}"}, headers={"etag": [f'"{at}"']})
    story.answer("send", {"id": message}).answer("retry", {"id": second if duplicate else message})
    events = [{"id": message, "age": chance.randrange(9)}, {"type": "name", "age": chance.randrange(9)}]
    story.answer("sync", {"rooms": {room: chance.sample(events, 2)}, "next": f"/sync?since={token}&limit=3"})
    return side(story.probe("log", [{"id": row, "room": room, "text": "hello"}]))


def learnt(*sides):
    learner = Learner(sides[0], DEFAULT_POLICY)
    for other in sides[1:]:
        learner.add(other)
    return learner


def test_the_narrowest_rules_are_proposed_each_with_its_evidence():
    learner = learnt(*map(noisy, range(8)))

    assert {(kind, rule.path, rule.after, *rule.only) for kind, rule in learner.proposed} == {
        ("identities", "$.json.id", None, "create", "send"),
        ("identities", "$.id", None),
        ("identities", "$.json.next", "/sync?since="),
        ("ignore", "$.headers.etag[*]", None),
        ("ignore", "$.json.rooms.*[*].age", None),
        ("unordered", "$.json.rooms.*", None),
        ("unordered", "$.headers.vary[*]", None),
    }
    assert all("in one run" in rule.evidence for _, rule in learner.proposed)
    assert not learner.unexplained


def test_a_learnt_policy_survives_its_file_and_still_shows_real_changes():
    policy = parse_policy(documents.dump(learnt(*map(noisy, range(8))).policy), "learnt.yaml")

    def verdict(other):
        return overall(compare_sides(noisy(20), other, policy).scopes)

    assert verdict(noisy(21)) == "identical"
    assert verdict(noisy(21, duplicate=True)) == "drift"
    assert verdict(noisy(21, owner="account:eve")) == "drift"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"json": {"id": "a1"}, "status": 200}, {"json": {"id": "b2"}, "status": 500}),
        ({"json": {"count": 1}}, {"json": {"count": 2}}),
        ({"json": [1]}, {"json": [1, 1]}),
        ({"json": {"state": "pending"}}, {"json": {"state": "done"}}),
        ({"json": {"ok": True}}, {"json": {"ok": False}}),
        ({"json": {"allowed": "k1"}}, {"json": {"allowed": "k2"}}),
        ({"json": {"error": 1}}, {"json": {"result": 1}}),
    ],
)
def test_a_flaky_baseline_is_reported_and_not_taken_for_noise(a, b):
    learner = learnt(side(Story().answer("read", **a)), side(Story().answer("read", **b)))

    assert learner.proposed == []
    assert [each.at for each in learner.unexplained.values()] == ["read"]


def test_an_address_that_quotes_a_new_id_is_no_id_even_where_two_items_look_alike():
    def listed(room, *order):
        rights = [["read", "write"], ["write", "read"]]
        rows = [
            {"uri": f"/rooms/{room}", "may": rights[order[0]]},
            {"uri": f"/rooms/{room}/a", "may": rights[order[1]]},
        ]
        for row in rows:
            row["room"] = {"id": room, "self": row["uri"], "link": row["uri"]}
        return side(Story().answer("create", {"id": room}).answer("list", {"rows": rows}))

    learner = learnt(listed("hr1lZqYu", 0, 1), listed("Czv5HWQQ", 1, 0))

    assert {(kind, rule.path) for kind, rule in learner.proposed} == {
        ("identities", "$.json.id"),
        ("unordered", "$.json.rows[*].may"),
    }
    assert not learner.unexplained
