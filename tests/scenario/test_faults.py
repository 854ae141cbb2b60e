import pytest

from faultcap.spec.journal import FaultFired, FaultMissed, ResponseReceived
from tests.support.engine import holds, observed, recipe, run, step

SEND = step("send", "/items", "POST", {"body": "0123456789"}, capture={"id": "$.id"})
OTHER = step("other", "/items", "POST", {"body": "other"})
BODIES = holds("state.items.map(item, item.body)")


def with_fault(tmp_path, fault, *assertions, steps=(SEND, OTHER)):
    return run(tmp_path, recipe(list(steps), *assertions, faults=[{"at": "send", **fault}]))


@pytest.mark.parametrize(
    ("fault", "stored", "status"),
    [
        ({"kind": "drop_request"}, ["other"], None),
        ({"kind": "lose_ack", "confirm": "size(state.items) == 1"}, ["0123456789", "other"], None),
        ({"kind": "disconnect", "after_bytes": 4}, ["other"], None),
        ({"kind": "delay", "for": "10ms"}, ["0123456789", "other"], 201),
        ({"kind": "duplicate"}, ["0123456789", "0123456789", "other"], 201),
        ({"kind": "duplicate", "after": "other"}, ["0123456789", "other", "0123456789"], 201),
    ],
)
def test_a_fault_acts_at_its_boundary(tmp_path, fault, stored, status):
    trial = with_fault(tmp_path, fault, BODIES, holds("[steps.send.status, has(captured.id)]"))
    assert observed(trial) == [stored, [status, status is not None]]
    assert (trial.result.coverage.faults.done, trial.result.coverage.steps.done) == (1, 2)


def test_a_disconnect_delivers_exactly_its_bytes(tmp_path):
    logged = {"id": "logged", "until": {"check": "log.contains('short body: 4')", "within": "1m"}}
    assert with_fault(tmp_path, {"kind": "disconnect", "after_bytes": 4}, holds("true"), steps=[SEND, logged]).passed


def test_a_lost_answer_is_journalled_and_is_the_cause_of_the_fault(tmp_path):
    trial = with_fault(tmp_path, {"kind": "lose_ack"}, holds("steps.send.lost.json.id", 1))
    [fired] = trial.journal.of(FaultFired)
    assert trial.passed
    assert trial.journal.events[fired.cause].lost


def test_a_delay_inside_together_lets_the_other_request_go_first(tmp_path):
    steps = [{"id": "both", "together": [SEND, OTHER]}]
    trial = with_fault(tmp_path, {"kind": "delay", "for": "2s"}, BODIES, steps=steps)
    assert observed(trial) == [["other", "0123456789"]]


def test_a_crash_starts_a_new_process_on_the_same_files(tmp_path):
    steps = [step("old", "/health"), SEND, step("new", "/health")]
    trial = with_fault(
        tmp_path, {"kind": "crash"}, BODIES, holds("steps.old.json.pid != steps.new.json.pid"), steps=steps
    )
    assert observed(trial) == [["0123456789"], True]


def test_in_a_loop_a_fault_hits_the_first_request(tmp_path):
    polled = step("send", "/health", until={"check": "response.status == 200"})
    trial = with_fault(tmp_path, {"kind": "lose_ack"}, holds("steps.send.status", 200), steps=[polled])
    assert trial.passed
    assert [answer.lost for answer in trial.journal.of(ResponseReceived)] == [True, False]


@pytest.mark.parametrize(
    ("fault", "send", "reason"),
    [
        ({"kind": "lose_ack", "confirm": "size(state.items) == 5"}, SEND, "does not show the commit"),
        ({"kind": "lose_ack"}, step("send", "/say?status=401"), "the answer was 401"),
        ({"kind": "lose_ack"}, step("send", "/hang", timeout="100ms", expect="no_answer"), "no answer within"),
        ({"kind": "disconnect", "after_bytes": 11}, SEND, "only 10 bytes"),
    ],
)
def test_a_fault_that_did_not_fire_never_passes(tmp_path, fault, send, reason):
    trial = with_fault(tmp_path, fault, holds("true"), steps=[send])
    assert (trial.result.outcome, trial.result.coverage.faults.done) == ("measurement_failed", 0)
    assert reason in trial.journal.of(FaultMissed)[0].reason
