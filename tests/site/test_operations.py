"""Health, metrics, logs and settings."""

import json
import logging
import os
import resource
import subprocess
import sys
from datetime import timedelta

import pytest
from django.db import OperationalError, connections
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from capsules.jobs import upkeep
from capsules.jobs.registry import name_of
from capsules.jobs.scratch import scratch_folder, sweep_scratch
from capsules.lifecycle.retention.expiring import apply_everywhere
from faultcap import seam
from faultcap.errors import Refusal
from faultcap_site import environment
from faultcap_site.operations.logs import JSONFormatter
from tests.support.runs import chat_recipe
from tests.support.serving import MANAGE
from tests.support.store import drain, signed_in


def scrape():
    families = text_string_to_metric_families(Client().get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_show_the_queue_and_the_last_retention_and_snapshot(api, chat_target, command):
    upkept = [(f"faultcap_{what}_last_success_timestamp_seconds",) for what in ("retention", "snapshot")]
    assert [scrape()[name] for name in upkept] == [0, 0]

    api().post("runs", {"target": "chat", "build": "fixed", "recipe": chat_recipe()})
    upkeep.run_if_due(name_of(apply_everywhere))
    command("snapshot")

    assert all(scrape()[name] > 0 for name in upkept)
    assert scrape()["faultcap_jobs", "runs", "queued"] == 1


def test_metrics_can_be_kept_behind_a_token(store, settings):
    settings.FAULTCAP_METRICS_TOKEN = "for-prometheus"

    assert Client().get("/metrics").status_code == 401
    assert Client().get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).status_code == 200


def test_a_server_with_no_room_to_write_is_not_ready(store):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert Client().get("/readyz").json()["status"] == "ok"

    resource.setrlimit(resource.RLIMIT_FSIZE, (512 * 1024, before[1]))
    try:
        ready = Client().get("/readyz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

    assert (ready.status_code, ready.json()["checks"]["disk"]) == (503, False)


def test_a_job_that_no_worker_takes_degrades_readiness(api):
    api().post("ledger/verify", {"deep": True})
    assert Client().get("/readyz").json()["status"] == "ok"

    with seam.pinned(seam.now() + timedelta(minutes=1)):
        waiting = Client().get("/readyz").json()
        drain()
        assert (waiting["status"], waiting["checks"]["workers"]) == ("degraded", False)
        assert Client().get("/readyz").json()["status"] == "ok"


def test_a_server_without_its_key_store_is_alive_but_not_ready(store):
    with connections["keys"].cursor() as cursor:
        cursor.execute("DROP TABLE django_migrations")

    ready = Client().get("/readyz")
    assert (ready.status_code, ready.json()["checks"]["key_store"]) == (503, False)
    assert Client().get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (KeyError("ann@example.test"), 500, "internal_error"),
        (OperationalError("ann@example.test"), 503, "store_unavailable"),
    ],
)
def test_a_fault_is_logged_with_its_place_and_without_its_words(api, analyst, monkeypatch, caplog, error, status, code):
    def fail(*args):
        raise error

    monkeypatch.setattr("capsules.runs.listing.live", fail)
    client, browser = api(), signed_in(analyst)
    client.raise_request_exception = browser.raise_request_exception = False

    answer, page = client.get("runs?q=ann@example.test"), browser.get("/p/shop/runs")
    logging.getLogger("some.library").error("Could not send to %s", "ann@example.test")

    assert (answer.status_code, answer.json()["error"], page.status_code) == (status, code, status)
    lines = [JSONFormatter().format(record) for record in caplog.records]
    assert json.loads(lines[0])["stack"][-1].endswith(" fail")
    assert "ann@" not in "".join([*lines, answer.text, page.text])


def test_the_sweeper_removes_what_a_crash_left_and_spares_work_in_progress(store):
    left = store / "scratch" / "work-crashed"
    left.mkdir()
    (left / "recording.har").write_text("ann@example.test")

    with scratch_folder("shared") as folder:
        with scratch_folder("shared"):
            pass
        sweep_scratch()
        assert list((store / "scratch").iterdir()) == [folder]
    assert not folder.exists()


def test_the_deployed_profile_passes_djangos_checks():
    deployed = {"FAULTCAP_URL": "https://faultcap.example.test", "FAULTCAP_ROOT_KEY": os.urandom(32).hex()}
    command = [sys.executable, MANAGE, "check", "--deploy", "--fail-level", "WARNING"]

    checked = subprocess.run(command, env=os.environ | deployed, capture_output=True, text=True)

    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        (
            "FAULTCAP_DATABASE_URL",
            "mysql://db/faultcap",
            lambda path: environment.database("FAULTCAP_DATABASE_URL", path),
        ),
        ("FAULTCAP_BLOB_URL", "s3://bucket?endpoint=x", environment.blob_storage),
        ("FAULTCAP_BROKER_URL", "localhost:6379", environment.broker),
        ("FAULTCAP_URL", "faultcap.example.test", environment.public_url),
        ("FAULTCAP_URL", "https://example.test/faultcap", environment.public_url),
    ],
)
def test_a_setting_that_cannot_be_used_is_named(monkeypatch, tmp_path, name, value, read):
    monkeypatch.setenv(name, value)

    with pytest.raises(Refusal, match=f"{name} must be"):
        read(tmp_path)


def test_the_keys_cannot_share_the_main_database(monkeypatch, tmp_path):
    for name in ("FAULTCAP_DATABASE_URL", "FAULTCAP_KEYS_DATABASE_URL"):
        monkeypatch.setenv(name, "postgresql://db/faultcap")

    with pytest.raises(Refusal, match="a database of its own"):
        environment.database("FAULTCAP_DATABASE_URL", tmp_path)
