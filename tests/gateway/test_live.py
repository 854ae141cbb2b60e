import pytest

from faultcap.runner.gateway import Answers
from faultcap.spec.journal import CallBlocked, Effect, FixtureUsed, GapFound
from tests.support.gateway import answering, fixture


@pytest.fixture
def readonly(upstream):
    return {"effect": "read", "mode": "live_readonly", "url": f"{upstream.url}/api"}


@pytest.fixture
def explicit(upstream):
    return {"effect": "write", "mode": "live_explicit", "url": upstream.url}


@pytest.fixture
def approved():
    return Answers(approvals={"tool": "approver-1"})


def test_live_readonly_fetches_from_the_declared_url_and_follows_no_redirect(rig, readonly, upstream):
    started = rig(readonly)
    assert (started.call("/rates?day=1").json, started.call("/moved").status) == ({"n": 1}, 302)
    assert [path for _, path, _ in upstream.seen] == ["/api/rates?day=1", "/api/moved"]
    used = started.events(FixtureUsed)[0]
    assert (used.provenance, list(used.evidence)) == ("live_readonly", ["fetched_at"])


@pytest.mark.parametrize(
    "call",
    [
        {"body": {"a": 1}},
        {"method": "DELETE"},
        {"headers": {"X-HTTP-Method-Override": "DELETE"}},
        {"path": "/x?_method=delete"},
        {"path": "/%2e%2e/admin"},
    ],
)
def test_live_readonly_refuses_a_write_and_a_path_outside_its_url(rig, readonly, upstream, call):
    started = rig(readonly)
    assert started.call(**call).status == 403
    assert (len(started.events(CallBlocked)), started.events(Effect), upstream.seen) == (1, [], [])


def test_live_explicit_needs_an_approval(rig, explicit, upstream, approved):
    refused = rig(explicit)
    assert (refused.call("/", {}).status, len(refused.events(CallBlocked)), upstream.seen) == (403, 1, [])
    started = rig(explicit, answers=approved)
    assert started.call("/charges", {"a": 1}).json == {"n": 1}
    assert upstream.seen == [("POST", "/charges", b'{"a": 1}')]
    assert started.events(FixtureUsed)[0].evidence["approved_by"] == "approver-1"


def test_a_fixture_stands_in_for_a_live_call(rig, explicit, upstream):
    assert (rig(explicit, answers=answering(fixture("kept"))).call().json, upstream.seen) == ("kept", [])


def test_a_later_attempt_gets_the_first_answers_and_writes_nothing_again(rig, explicit, upstream, approved):
    for _ in range(2):
        started = rig(explicit, answers=approved)
        assert [started.call("/", {"a": 1}).json for _ in range(2)] == [{"n": 1}, {"n": 2}]
    assert len(upstream.seen) == 2


def test_a_write_whose_answer_never_came_is_not_sent_again(rig, explicit, upstream, approved):
    noted = []
    upstream.on_request = lambda: noted.extend(approved.intents.made("tool")) or False
    assert rig(explicit, answers=approved).call("/", {}).status == 503
    assert [intent.answer for intent in noted] == [None]
    started = rig(explicit, answers=approved)
    assert (started.call("/", {}).status, len(upstream.seen)) == (503, 1)
    assert "not sent again" in started.events(GapFound)[0].reason


def test_a_write_that_differs_only_by_a_new_id_is_not_sent_again(rig, explicit, upstream, approved):
    assert rig(explicit, answers=approved).call("/", {"nonce": "a"}).status == 200
    started = rig(explicit, answers=approved)
    assert (started.call("/", {"nonce": "b"}).status, len(upstream.seen)) == (503, 1)
    assert "body.nonce" in started.events(GapFound)[0].reason


def test_no_write_goes_live_after_a_missing_answer(rig, explicit, upstream, approved):
    started = rig(explicit, policy={"effect": "read", "mode": "pause_for_fixture"}, answers=approved)
    assert [started.call("/", {}, tool=tool).status for tool in ("policy", "tool")] == [503, 503]
    assert upstream.seen == []


def test_a_read_outlasts_a_kept_connection_that_the_dependency_closed(rig, readonly):
    started = rig(readonly)
    assert [started.call(path).json["n"] for path in ("/a", "/last", "/b")] == [1, 2, 3]


def test_a_live_answer_past_the_limit_is_a_gap(rig, readonly, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "3")
    started = rig(readonly)
    assert (started.call().status, started.events(GapFound)[0].outcome) == (503, "capture_incomplete")
