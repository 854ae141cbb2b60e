import http.client
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from faultcap.spec.journal import Effect, EffectAnswered, FaultFired, FaultMissed
from tests.support.gateway import eventually

CHARGES = {
    "effect": "write",
    "mode": "sandbox",
    "idempotency_header": "Idempotency-Key",
    "respond": {"json": {"id": "ch_${occurrence}"}},
}
CLOSED = (http.client.RemoteDisconnected, ConnectionResetError)


def fault(kind, occurrence=1, path=None, **fields):
    return {"kind": kind, "at": {"dependency": "tool", "occurrence": occurrence, "path": path}, **fields}


def charge(started, key=None, **options):
    return started.call("/v1/charges", {"amount": 5}, headers={"Idempotency-Key": key} if key else {}, **options)


def test_only_the_first_two_calls_fail(rig):
    started = rig(CHARGES, faults=[fault("error", [1, 2], status=503)])
    assert [charge(started, "k").status for _ in range(3)] == [503, 503, 200]
    assert [effect.replayed for effect in started.events(Effect)] == [False] * 3
    assert [fired.fault for fired in started.events(FaultFired)] == [0, 0]


def test_a_fault_counts_only_the_calls_on_its_path(rig):
    started = rig(CHARGES, faults=[fault("error", 2, "/v1/charges/*", status=429)])
    paths = ["/v1/customers", "/v1/charges/a", "/v1/customers", "/v1/charges/b?expand=1"]
    assert [started.call(path).status for path in paths] == [200, 200, 200, 429]


@pytest.mark.parametrize("placed", [fault("drop_request"), fault("disconnect", after_bytes=3)])
def test_a_call_that_never_arrives_is_no_effect(rig, placed):
    started = rig(CHARGES, faults=[placed])
    with pytest.raises(CLOSED):
        charge(started, "k")
    assert started.events(Effect) == []
    assert charge(started, "k").json == {"id": "ch_1"}


def test_a_lost_answer_is_given_to_the_retry_under_its_key(rig):
    started = rig(CHARGES, faults=[fault("lose_ack")])
    with pytest.raises(CLOSED):
        charge(started, "k")
    assert [charge(started, key).json["id"] for key in ("k", "other")] == ["ch_1", "ch_3"]
    assert [effect.replayed for effect in started.events(Effect)] == [False, True, False]
    assert [answer.lost for answer in started.events(EffectAnswered)] == [True, False, False]


def test_an_answer_is_withheld_until_the_caller_gives_up_and_replayed_meanwhile(rig):
    started = rig(CHARGES, faults=[fault("lose_ack", **{"for": "10m"})])
    waiting = http.client.HTTPConnection(*started.address())
    waiting.request("POST", "/v1/charges", "{}", {"Idempotency-Key": "k"})
    eventually(lambda: started.events(FaultFired))
    assert charge(started, "k").json == {"id": "ch_1"}
    waiting.sock.settimeout(0.05)
    with pytest.raises(TimeoutError):
        waiting.getresponse()
    assert started.gateway.quiet_for() == 0
    waiting.close()
    eventually(lambda: started.gateway.quiet_for() > 0)


def test_a_delayed_call_arrives_although_its_caller_has_left(rig):
    started = rig(CHARGES, faults=[fault("delay", **{"for": "10m"})])
    with pytest.raises(TimeoutError):
        charge(started, timeout=0.05)
    eventually(lambda: started.events(FaultFired))
    assert (started.events(Effect), started.gateway.quiet_for()) == ([], 0)
    started.gateway.close()
    assert [answer.lost for answer in started.events(EffectAnswered)] == [True]


@pytest.mark.parametrize(("key", "replayed"), [("k", True), (None, False)])
def test_a_duplicate_is_a_second_effect_unless_its_key_absorbs_it(rig, key, replayed):
    started = rig(CHARGES, faults=[fault("duplicate")])
    assert charge(started, key).json == {"id": "ch_1"}
    assert [effect.replayed for effect in started.events(Effect)] == [False, replayed]


def test_calls_at_the_same_instant_under_one_key_are_handled_once(rig):
    simulator = {"name": "psp", "version": "1", "command": [sys.executable, "-c", "print('{}')"]}
    started = rig(CHARGES | {"mode": "simulator", "simulator": simulator, "respond": None})
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: charge(started, "k").status, range(6))) == {200}
    assert [effect.replayed for effect in started.events(Effect)] == [False] + [True] * 5


def test_faults_that_did_not_fire_say_why(rig):
    started = rig(CHARGES, faults=[fault("error", [2, 3], status=500), fault("disconnect", after_bytes=999)])
    assert [charge(started).status for _ in range(2)] == [200, 500]
    started.gateway.close()
    first, second = started.events(FaultMissed)
    assert (first.fault, first.reason) == (0, "call 3 to tool never came: there were 2")
    assert (second.fault, "too short" in second.reason) == (1, True)
