import gzip
import hashlib
import sys

import pytest

from faultcap.runner.gateway import Answers
from faultcap.runner.recorder import RUN
from faultcap.spec.fixtures import args_hash, explain
from faultcap.spec.journal import Captured, FixtureRequired, FixtureUsed, GapFound, WorkspaceOpened
from tests.support.gateway import answering, fixture, target_with

TOOL = {"effect": "read", "mode": "pause_for_fixture"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def posting(body):
    return {"method": "POST", "body": body}


def required(started, *call, **options):
    assert started.call(*call, **options).status == 503
    return started.events(FixtureRequired)[-1]


def test_the_hash_is_sha256_of_the_canonical_arguments(rig):
    need = required(rig(TOOL), "/p?b=2&a=1&a=", '{"z": 1.0, "é": [true, null]}'.encode())
    canonical = '{"body":{"z":1,"é":[true,null]},"method":"POST","path":"/p","query":{"a":["1",""],"b":["2"]}}'
    assert need.args_hash == "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def test_neighbouring_64_bit_ids_are_different_calls():
    assert args_hash({"body": 2**63 - 1}) != args_hash({"body": 2**63 - 2}) != args_hash({"body": str(2**63 - 2)})


@pytest.mark.parametrize(
    ("body", "kept"),
    [(b"", None), (b"a=1", "a=1"), (b"\xff\x00", "/wA="), (b"[NaN]", "[NaN]"), (b'"\\ud800"', '"\\ud800"')]
    + [(b"[" * depth + b"]" * depth, "[" * depth + "]" * depth) for depth in (101, 5000)],
    ids=range(7),
)
def test_a_body_that_is_not_json_is_text_or_nothing(rig, body, kept):
    assert required(rig(TOOL), "/", body).args["body"] == kept


def test_compression_and_multipart_boundaries_do_not_change_the_hash(rig):
    started = rig(TOOL)
    zipped = required(started, "/", gzip.compress(b'{"a": 1}'), headers={"Content-Encoding": "gzip"})
    assert zipped.args["body"] == {"a": 1}
    first, second = (
        required(started, "/", f"--{b}\r\n\r\nx\r\n--{b}--", headers={"Content-Type": f"multipart/mixed; boundary={b}"})
        for b in ("one", "two")
    )
    assert first.args_hash == second.args_hash


def test_a_fixture_answers_by_hash_or_by_arguments(rig):
    digest = required(rig(TOOL), "/p", {"a": 1}).args_hash
    by_args = fixture("by args", args={"method": "get", "path": "/q", "query": {"page": 2, "all": True}})
    started = rig(TOOL, answers=answering(fixture("by hash", args_hash=digest), by_args))
    assert [started.call("/p", {"a": 1}).json, started.call("/q?all=true&page=2").json] == ["by hash", "by args"]
    used = started.events(FixtureUsed)[0]
    assert (used.tool, used.args_hash, used.provenance) == ("tool", digest, "analyst_fixture")
    assert used.evidence == {"author": "qa-team", "basis": "Policy, revision 12"}


def test_repeated_calls_get_their_answers_in_order_and_then_miss(rig):
    answers = answering(*(fixture(letter, occurrence=n) for n, letter in [(3, "C"), (1, "A"), (2, "B")]))
    for _ in range(2):
        started = rig(TOOL, answers=answers)
        assert [started.call().json for _ in range(3)] == ["A", "B", "C"]
    need = required(started)
    assert (need.occurrence, need.nearest[0]["differences"]) == (4, [{"field": "occurrence", "fixture": 3, "call": 4}])


@pytest.mark.parametrize(
    ("scope", "other", "field"),
    [
        ({"schema_version": "2"}, {"schema_version": "1"}, "schema_version"),
        ({"implementation_version": "7"}, {"implementation_version": "8"}, "implementation_version"),
        ({"side_effect_class": "read"}, {"side_effect_class": "write"}, "side_effect_class"),
        ({"metadata": {"region": "eu"}}, {"metadata": {"region": "us"}}, "metadata.region"),
    ],
)
def test_the_narrowest_fixture_wins_and_none_leaks_across_versions(rig, scope, other, field):
    tool = TOOL | {"schema_version": "2", "implementation_version": "7", "metadata": {"region": "eu"}}
    assert rig(tool, answers=answering(fixture("wide"), fixture("narrow", **scope))).call().json == "narrow"
    assert required(rig(tool, answers=answering(fixture("other", **other)))).nearest[0]["field"] == field


def test_a_fixture_never_answers_another_tool_or_phase(rig):
    started = rig(TOOL, other=TOOL, answers=answering(fixture("x", phase="setup")), armed=False)
    assert [started.call(tool=tool).status for tool in ("tool", "other")] == [200, 503]
    started.arm()
    assert started.call().status == 503


def test_a_tie_between_different_outputs_is_an_error(rig):
    assert rig(TOOL, answers=answering(fixture(1), fixture(1))).call().json == 1
    started = rig(TOOL, answers=answering(fixture(1), fixture(True)))
    assert started.call().status == 503
    [gap] = started.events(GapFound)
    assert (gap.outcome, "tie" in gap.reason, started.events(FixtureUsed)) == ("capture_incomplete", True, [])


def test_values_that_are_new_in_every_run_stay_out_of_the_hash_and_return_in_the_answer(rig):
    def ask(order, number, answers=None):
        started = rig(TOOL, answers=answers)
        url = f"http://127.0.0.1:{number % 60000}"
        started.recorder.add(
            WorkspaceOpened(url=url, path="/ws", isolation="proxy", fresh={"key": order[::-1] * 2}), RUN
        )
        for name, value in {"order": order, "number": number, "zero": 0}.items():
            started.recorder.add(Captured(name=name, value=value), RUN)
        body = {order: number, "key": f"k={order[::-1] * 2}", "hook": f"{url}/done", "count": 0, "other": "91234567"}
        return started, started.call(f"/orders/{order.replace('/', '%2F')}", body)

    [need] = ask("ord/aaa1", 123456)[0].events(FixtureRequired)
    assert need.args["path"] == "/orders/${order}"
    assert need.args["body"] == {
        "${order}": "${number}",
        "key": "k=${fresh.key}",
        "hook": "${url}/done",
        "count": 0,
        "other": "91234567",
    }
    echo = fixture({"id": "${order}", "n": "${number}", "text": "$${order}"}, args_hash=need.args_hash)
    assert ask("ord/bbb2", 654321, answering(echo))[1].json == {"id": "ord/bbb2", "n": 654321, "text": "${order}"}


def test_a_fixture_that_holds_a_captured_value_as_it_is_still_matches(rig):
    started = rig(TOOL, answers=answering(fixture("found", args={"path": "/sku/KETTLE-9"})))
    started.recorder.add(Captured(name="sku", value="KETTLE-9"), RUN)
    assert started.call("/sku/KETTLE-9").json == "found"


def test_a_fixture_cannot_read_the_targets_variables(rig):
    started = rig(TOOL, answers=answering(fixture("${vars.secret}")))
    assert b"operator-only" not in started.call().body
    assert "${vars.secret} has no value" in started.events(GapFound)[0].reason


def test_volatile_arguments_stay_out_of_the_hash(rig):
    tool = TOOL | {"volatile": ["$..at", "$.query.nonce", "$.body.ids[0,1]"]}
    written = [fixture("json", args=posting({"at": 1, "ids": [1, 2, 3]})), fixture("form", args=posting("at=1&b=2"))]
    started = rig(tool, answers=answering(*written, target=target_with(tool=tool)))
    assert started.call("/?nonce=9", {"at": 2, "ids": [7, 8, 3]}).json == "json"
    assert started.call("/", "b=2&at=5", headers=FORM).json == "form"
    assert required(started, "/", "b=3&at=5", headers=FORM).nearest[0]["field"] == "body.b"


def test_a_miss_shows_the_nearest_fixture_and_the_field_that_differs(rig):
    far = fixture("far", args=posting({"clauses": [], "region": "us"}))
    near = fixture("near", args=posting({"clauses": ["a", "refund"], "region": "eu"}))
    need = required(rig(TOOL, answers=answering(far, near)), "/", {"clauses": ["a"], "region": "eu"})
    assert [entry["args_hash"] for entry in need.nearest] == [near.stated_hash, far.stated_hash]
    [difference] = need.nearest[0]["differences"]
    assert explain(difference) == 'body.clauses is ["a", "refund"] in the fixture and ["a"] in this call'


def test_recorded_only_takes_no_typed_answer(rig):
    started = rig(TOOL | {"mode": "recorded_only"}, answers=answering(fixture("typed")))
    assert required(started).nearest[0]["field"] == "provenance"


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("import json, sys; print(json.dumps({'json': json.load(sys.stdin)['body']['n'] * 2}))", 200),
        ("print('not json')", 503),
        ("print('{\"status\": 101}')", 503),
        ("raise SystemExit(1)", 503),
    ],
)
def test_a_simulator_answers_under_its_name_or_leaves_a_gap(rig, program, status):
    simulator = {"name": "doubler", "version": "3", "command": [sys.executable, "-ISc", program]}
    started = rig(TOOL | {"mode": "simulator", "simulator": simulator}, answers=Answers())
    answer = started.call("/", {"n": 21})
    assert (answer.status, len(started.events(GapFound))) == (status, status != 200)
    if status == 200:
        [used] = started.events(FixtureUsed)
        assert (answer.json, used.evidence) == (42, {"simulator": "doubler", "simulator_version": "3"})
