"""Faultcap as its own target: a POST that is sent again makes one thing."""

import sys

import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.loading import load_target, recipe_from
from faultcap.trial import run_trial
from tests.support.engine import ROOT, holds, recipe, step, write

MANAGE = [sys.executable, str(ROOT / "manage.py")]
AS_CAPTURE = ["sh", "-c", """printf '{"captures": {"token": "%s"}}' "$("$@")" """, "sh"]
COUNT = "select id from investigations_occurrence"
TARGET = {
    "format": 1,
    "name": "faultcap",
    "builds": {"current": {}},
    "env": {"FAULTCAP_HOME": "${workspace}/store"},
    "start": [*MANAGE, "serve", "--port", "${port}", "--no-worker"],
    "ready": {"path": "/readyz", "within": "4m"},
    "seeds": {
        "token": {
            "command": [*AS_CAPTURE, *MANAGE, "token", "create", "--project", "shop", "--role", "admin"],
            "timeout": "4m",
        }
    },
    "probes": {
        "reports": {"sqlite": "store/store.sqlite3", "query": COUNT},
        "tokens": {"sqlite": "store/store.sqlite3", "query": "select name from projects_actor"},
    },
}


def post(name, route, key, body):
    headers = {"Authorization": "Bearer ${token}", **({"Idempotency-Key": key} if key else {})}
    return step(name, f"/api/v1/projects/shop/{route}", "POST", {"headers": headers, "json": body}, timeout="2m")


def report(name, key):
    return post(name, "anomalies", key, {"title": f"Sent with the key {key}", "source": "support"})


def token(name, key):
    return post(name, "tokens", key, {"role": "viewer", "name": key or "keyless"})


@pytest.mark.timeout(900)
def test_a_lost_acknowledgement_and_a_race_each_make_one_thing(tmp_path):
    steps = [
        report("send", "a"),
        {"id": "retry", "retry_of": "send", "timeout": "2m"},
        {"id": "race", "together": [report("left", "b"), report("right", "b")]},
        {"id": "other_race", "together": [token("first", "c"), token("second", "c")]},
        token("keyless", None),
        {"id": "keyless_retry", "retry_of": "keyless", "timeout": "2m"},
    ]
    plain = recipe(
        steps,
        holds("steps.retry.json.id == steps.send.lost.json.id", id="retry_gets_the_lost_answer"),
        holds("steps.left.json.id == steps.right.json.id", id="racers_get_one_answer"),
        holds("size(state.reports)", 2, id="one_report_for_each_key"),
        holds("size(state.tokens.filter(t, t.name == 'c'))", 1, id="one_token"),
        holds("size(state.tokens.filter(t, t.name == 'keyless'))", 1, id="one_without_a_key"),
        setup=[{"id": "sign_in", "seed": "token"}],
        faults=[{"kind": "lose_ack", "at": "send"}, {"kind": "lose_ack", "at": "keyless"}],
    )
    target = load_target(write(tmp_path / "target" / "target.yaml", TARGET))

    with Runner(target, "current", cache=tmp_path / "cache") as runner:
        result = run_trial(runner, recipe_from(plain, target=target.target)).result

    assert (result.outcome, result.gaps) == ("assertion_failed", []), result.reason
    # The request with no key shows that this recipe sees a duplicate when there is one.
    assert [each.id for each in result.assertions if each.verdict == "failed"] == ["one_without_a_key"]
    assert [each.verdict for each in result.assertions[:4]] == ["held"] * 4
