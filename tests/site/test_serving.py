"""`faultcap serve` as a real set of processes."""

import json
import shutil
import socket
import stat

import pytest
import requests

from capsules.jobs.models import Job
from capsules.ledger.models import LedgerEntry
from capsules.runs.models import Capsule
from tests.support.runs import chat_recipe
from tests.support.serving import eventually

RUN = {"target": "chat", "build": "faulty", "recipe": chat_recipe()}


def finished(call, location):
    return eventually(lambda: (run := call("GET", location).json())["ended_at"] and run)


@pytest.mark.sqlite_only
def test_a_first_start_is_safe_by_default(no_store, start):
    server = start("serve", "--port", 0, "--web-processes", 1, env={"FAULTCAP_LOG_LEVEL": "info"})
    browser = requests.Session()

    assert server.url.startswith("http://127.0.0.1:")
    assert "Make your first project" in browser.get(server.sign_in_url).text
    assert requests.get(server.sign_in_url).status_code == 410
    assert "URLconf" not in browser.get(f"{server.url}/nowhere?q=ann@example.test").text
    assert browser.get(server.url, headers={"Host": "elsewhere.test"}).status_code == 400
    assert requests.get(f"{server.url}/readyz", headers={"Host": "10.0.0.7"}).json()["status"] == "ok"
    assert browser.get(f"{server.url}/static/faultcap/faultcap.css").ok
    eventually(lambda: 'forget_old_keys"} 1' in requests.get(f"{server.url}/metrics").text)
    for name in (".", "secret-key", "store.sqlite3", "keys.sqlite3"):
        assert stat.S_IMODE((no_store / name).stat().st_mode) in (0o600, 0o700)

    assert server.stop() == 0
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert {"sign-in/<slug:secret>", None} <= {line["route"] for line in lines if "route" in line}
    assert {line["level"] for line in lines} == {"info"}
    assert "ann@" not in server.log
    assert server.sign_in_url.rpartition("/")[2] not in server.log


def test_a_run_finishes_once_through_a_power_cut_that_loses_the_brokers_messages(serve, api, chat_target, store):
    token, short_lease = api().token, {"FAULTCAP_LEASE_SECONDS": "4"}
    server = serve(env=short_lease)
    body = json.dumps(RUN | {"repeat": 3}).encode()
    headers = {"Content-Type": "application/json", "Idempotency-Key": "k"}
    run_id = server.api(token)("POST", "runs", data=iter([body]), headers=headers).json()["id"]
    eventually(lambda: list((store / "scratch").glob("ws-*")))

    server.kill()
    assert Job.objects.get().state == "running"
    shutil.rmtree(store / "broker")
    call = serve(env=short_lease).api(token)

    assert call("POST", "runs", data=body, headers=headers).json()["id"] == run_id
    assert finished(call, f"runs/{run_id}")["result"]["repeats"]["failed"] == 3
    assert Job.objects.get().attempts >= 2
    assert Capsule.objects.count() == LedgerEntry.objects.filter(action="run.finished").count() == 1
    eventually(lambda: not list((store / "scratch").iterdir()))


def test_stopping_hands_a_long_run_back_and_leaves_nothing_behind(serve, api, chat_target, store):
    server = serve(env={"FAULTCAP_GRACE_SECONDS": "0"})
    server.api(api().token)("POST", "runs", json=RUN | {"repeat": 1000})
    eventually(lambda: list((store / "scratch").glob("ws-*")))

    assert server.stop() == 0

    assert (Job.objects.get().state, Job.objects.get().attempts) == ("queued", 0)
    assert list((store / "scratch").iterdir()) == []
    with pytest.raises(requests.ConnectionError):
        requests.get(server.url)


def test_a_busy_port_is_refused_with_the_remedy(store, command, monkeypatch):
    monkeypatch.setattr("faultcap_site.serving.web.PORT_WAIT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = command("serve", "--port", taken.getsockname()[1])

    assert refused.code == 2
    assert "Choose another --port" in refused.err
