import random
import uuid

import msgspec
import pytest

from faultcap.errors import InvalidFile
from faultcap.judge.changes import changes
from faultcap.judge.compare.comparison import compare
from faultcap.spec import journal as j
from faultcap.spec.policy import parse_policy, policy_from
from tests.judge.journals import Story

OK = {"observe": "responses[0].status", "equals": 200}
IDS = {"identities": [{"scope": "responses", "path": "$.json..id"}]}


def new_id():
    return str(uuid.uuid4())


def compared(a, b, assertion=OK, **rules):
    return compare(a.recipe(assertion), a.journal(), b.journal(), policy_from({"format": 1, **rules}, "policy"), "copy")


def scope(comparison, name):
    return next(each for each in comparison.per_scope_diffs if each.scope == name)


def paths(comparison):
    return [field.path for each in comparison.per_scope_diffs for row in each.differences for field in row.fields]


def test_the_default_policy_leaves_out_transport_headers_and_the_workspace_itself():
    def run(port, secret, headers):
        body = {"self": f"http://127.0.0.1:{port}/a", "port": port, "log": f"/tmp/workspace-{port}/x", "key": secret}
        return Story(port, fresh={"admin": secret}).answer("read", body, headers=headers)

    a = run(8000, "a" * 32, {"date": ["Mon"], "content-length": ["9"]})
    same = compared(a, run(9000, "b" * 32, {"date": ["Tue"], "transfer-encoding": ["chunked"]}))

    assert (same.summary, same.exit_code) == ("identical, both passed", 0)
    assert paths(compared(a, run(9000, "b" * 32, {"etag": ["1"]}))) == ["$.headers.etag"]


def test_the_same_bug_on_both_sides_is_identical_and_not_a_success():
    comparison = compared(Story().answer("read", status=500), Story().answer("read", status=500))

    assert (comparison.summary, comparison.exit_code) == ("identical, both failed", 1)
    assert (comparison.checks.product.candidate.verdict, comparison.checks.safety.candidate.verdict) == (
        "failed",
        "unmeasured",
    )


def test_an_id_is_renamed_in_strings_keys_and_other_scopes():
    def run():
        room, other = f"!{new_id()}:qa.test", f"!{new_id()}:qa.test"
        encoded = room.replace("!", "%21").replace(":", "%3A")
        story = Story().answer("create", {"id": room}, headers={"location": [f"/rooms/{encoded}"]})
        story.answer("again", {"id": other}).answer("sync", {room: "first", other: "second"})
        return story.effect("push", {"text": f"joined {room}."}).probe("rooms", [{"id": other}, {"id": room}])

    assert compared(run(), run()).verdict == "drift"
    assert {each.verdict for each in compared(run(), run(), **IDS).per_scope_diffs} == {"identical"}


def test_equal_ids_stay_equal_and_one_extra_id_shifts_no_other():
    def run(retry_is_new):
        first = new_id()
        story = Story().answer("send", {"id": first}).answer("retry", {"id": new_id() if retry_is_new else first})
        return story.answer("later", {"id": new_id()})

    comparison = compared(run(True), run(False), **IDS)

    assert scope(comparison, "responses").diff["changed"] == [{"step": "retry", "fieldNames": ["json"]}]
    assert comparison.first_divergence.key == {"step": "retry"}


def test_ids_that_are_keys_are_paired_by_what_they_hold():
    def run(names):
        rooms = {new_id(): {"name": name} for name in random.sample(names, len(names))}
        quiet = next(key for key, room in rooms.items() if room["name"] == names[0])
        return Story().answer("sync", {"rooms": rooms}).answer("muted", [quiet])

    rule = {"identities": [{"scope": "responses", "path": "$.json.rooms", "keys": True}]}

    assert compared(run(list("abcdef")), run(list("abcdef")), **rule).verdict == "identical"
    assert paths(compared(run(list("abcdef")), run(list("bacdef")), **rule)) == ["$.json[0]"]


def test_a_small_number_is_an_id_only_where_a_rule_or_a_url_says_so():
    def run(number, count):
        return Story().answer("send", {"id": number, "url": f"/items/{number}", "count": count})

    assert compared(run(1, 1), run(2, 1), **IDS).verdict == "identical"
    assert paths(compared(run(1, 1), run(2, 2), **IDS)) == ["$.json.count"]
    assert paths(compared(run(1, 1), run("2", 1), **IDS)) == ["$.json.id"]


@pytest.mark.parametrize("spelt", [int, str, lambda number: [number]])
def test_a_small_id_is_followed_into_fields_that_refer_to_it(spelt):
    def run(first, second, parent):
        story = Story().answer("first", {"id": first}).answer("second", {"id": second})
        return story.effect("push", {"parentId": spelt(parent)}).probe("rows", [{"id": first}, {"id": second}])

    assert compared(run(1, 2, 1), run(7, 8, 7), **IDS).verdict == "identical"
    assert scope(compared(run(1, 2, 1), run(2, 1, 1), **IDS), "effects").verdict == "drift"


def test_recorded_text_cannot_pose_as_a_renamed_id():
    a, b = (Story().answer("a", {"id": "x1", "b": text}) for text in ("x1", "«a#1»"))

    assert paths(compared(a, b, **IDS)) == ["$.json.b"]


EVERYTHING = {
    "ignore": [{"scope": name, "path": "$.json"} for name in ("responses", "effects", "streams")]
    + [{"scope": "responses", "path": "$[?@ == 403 || @ == 201]"}, {"scope": "state", "path": "$.*"}],
    "unordered": [{"scope": "responses", "path": "$.json..*"}],
}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        pytest.param(lambda s: s.answer("a", status=201), lambda s: s.answer("a", status=403), id="status"),
        pytest.param(
            lambda s: s.answer("a", {"Allowed": True}), lambda s: s.answer("a", {"Allowed": False}), id="auth"
        ),
        pytest.param(
            lambda s: s.answer("a", {"is_authorized": 1}), lambda s: s.answer("a", {"is_authorized": 0}), id="is auth"
        ),
        pytest.param(lambda s: s.answer("a", {"at": 1}), lambda s: s.answer("a", {}), id="missing field"),
        pytest.param(lambda s: s.answer("a", {"x": [1]}), lambda s: s.answer("a", {"x": [1, 1]}), id="duplicate item"),
        pytest.param(lambda s: s.probe("p", [{"id": 1}]), lambda s: s.probe("p", [{"id": 1}] * 2), id="duplicate row"),
        pytest.param(lambda s: s.effect("x"), lambda s: s.effect("x").effect("x"), id="duplicate effect"),
        pytest.param(lambda s: s.stream("in", 1), lambda s: s.stream("in", 1, 1), id="duplicate message"),
        pytest.param(lambda s: s.answer("a").answer("b"), lambda s: s.answer("b").answer("a"), id="order of steps"),
        pytest.param(lambda s: s.effect("x").effect("y"), lambda s: s.effect("y").effect("x"), id="order of effects"),
        pytest.param(
            lambda s: s.effect("x", {"to": "ann", "at": 1}).effect("x", {"to": "bob", "at": 2}),
            lambda s: s.effect("x", {"to": "bob", "at": 3}).effect("x", {"to": "ann", "at": 4}),
            id="order of effects that differ only in what is ignored",
        ),
    ],
)
def test_no_rule_hides(a, b):
    assert compared(a(Story().answer("first", 1)), a(Story().answer("first", 2)), **EVERYTHING).verdict == "identical"
    assert compared(a(Story().answer("first", 1)), b(Story().answer("first", 1)), **EVERYTHING).verdict == "drift"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("ignore:\n- {scope: responses, path: $.status}", "own status"),
        ("ignore:\n- {scope: responses, path: $..*}", "no rule may hide"),
        ("identities:\n- {scope: effects, path: $.method}", "own method"),
        ("unordered:\n- {scope: effects, path: $}", "whole rows"),
        ("ignore:\n- {scope: responses, path: \"$.headers['www-authenticate']\"}", "authorization result"),
        ("ignore:\n- {scope: responses, path: created_at}", "not a JSONPath"),
        ("ignore:\n- {scope: response, path: $.json.a}", "responses"),
        ("ignore:\n- {scope: state, path: $.a, until: x}", "needs `after`"),
    ],
)
def test_a_rule_that_would_hide_too_much_is_refused_with_its_line(rule, message):
    with pytest.raises(InvalidFile, match=message) as refusal:
        parse_policy(f"format: 1\n{rule}\n", "policy.yaml")

    assert refusal.value.line == 3


def test_a_rule_covers_only_what_it_declares_and_one_that_matched_nothing_is_reported():
    def run(n):
        page = f"/list?token=t{n}&size={n}"
        return Story().answer("a", {"at": n, "tags": [n % 2, 1 - n % 2], "next": page}).answer("b", {"at": n})

    comparison = compared(
        run(1),
        run(2),
        ignore=[
            {"scope": "responses", "path": "$.json.at", "only": ["a"]},
            {"scope": "responses", "path": "$.json.next", "after": "token=", "until": "&"},
            {"scope": "responses", "path": "$.json.misspelt"},
        ],
        unordered=[{"scope": "responses", "path": "$.json.tags"}],
    )

    changed = scope(comparison, "responses").differences
    assert [(row.key["step"], row.fields[0].path, row.fields[0].b) for row in changed] == [
        ("a", "$.json.next", "/list?token=«ignored»&size=2"),
        ("b", "$.json.at", 2),
    ]
    assert [use.rule.path for use in comparison.unused_rules] == ["$.json.misspelt"]


def test_a_duplicate_is_shown_as_one_extra_row_or_item():
    def run(*texts):
        story = Story().answer("list", [{"text": text} for text in texts]).stream("inbox", *texts)
        return story.probe("messages", [{"id": new_id(), "text": text} for text in texts])

    comparison = compared(run(*"abbcd"), run(*"abcd"), identities=[{"scope": "state", "path": "$.id"}])

    assert paths(comparison) == ["$.json[2]"]
    assert scope(comparison, "streams").diff == {
        "onlyInA": [{"stream": "inbox", "message": 3}],
        "onlyInB": [],
        "changed": [],
    }
    assert [(row.kind, row.row["text"]) for row in scope(comparison, "state").differences] == [("only_in_a", "b")]


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (lambda s: s.probe("rows", None, error="locked"), "state"),
        (lambda s: s.stream("inbox", early="reset"), "streams"),
        (lambda s: s.answer("big", j.Body("{", missing="truncated")), "responses"),
        (lambda s: s.add(j.ScenarioBroke(reason="timed out")), "responses"),
        (lambda s: s.add(j.CallBlocked(destination="sms", reason="undeclared")), "effects"),
        (lambda s: s.add(j.FixtureRequired(tool="geo", args={}, args_hash="h")), "responses"),
    ],
)
def test_two_runs_with_the_same_gap_are_indeterminate(spoil, name):
    comparison = compared(spoil(Story().answer("read")), spoil(Story().answer("read")))

    assert (comparison.verdict, comparison.exit_code != 0) == ("indeterminate", True)
    assert msgspec.to_builtins(scope(comparison, name)).keys() == {
        "scope",
        "verdict",
        "runIdFilteringSupported",
        "reason",
    }


def test_the_answer_that_broke_one_side_is_drift():
    broken = Story().answer("read").add(j.StepStarted(step="list", kind="request"))
    broken.add(j.ResponseReceived(step="list", status=500), j.ScenarioBroke(reason="expected 200", step="list"))

    comparison = compared(Story().answer("read").answer("list").answer("more"), broken)

    assert [row.fields[0].b for row in scope(comparison, "responses").differences] == [500]


def test_bodies_that_are_not_text_are_compared_byte_for_byte():
    assert compared(Story().answer("a", j.Body.of(b"\xff")), Story().answer("a", j.Body.of(b"\xfe"))).verdict == "drift"


def test_runs_that_left_no_row_at_all_are_indeterminate():
    empty = {"observe": "size(state.rows)", "equals": 0}
    comparison = compared(Story().probe("rows", []), Story().probe("rows", []), empty)

    assert (comparison.candidate.outcome, comparison.verdict, comparison.exit_code) == ("passed", "indeterminate", 6)


def test_what_one_run_changed():
    story = Story().probe("rows", [{"id": 1, "n": 1}, {"id": 2, "n": 1}], moment="before").effect("push")
    story.probe("rows", [{"id": 3, "n": 1}, {"id": 2, "n": True}]).probe("late", [])

    found = changes(story.journal())

    assert [(row.kind, row.key["id"]) for row in found.state[0].rows] == [
        ("only_in_a", 1),
        ("changed", 2),
        ("only_in_b", 3),
    ]
    assert found.state[1].not_measured == "It was not read before the steps."
    assert [call.dependency for call in found.effects] == ["push"]
