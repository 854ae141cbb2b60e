"""A failure that rests on a live call, carried in a bundle from one store to another with keys of its own."""

import json
import os
import subprocess
import sys

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from capsules import runs, vault
from faultcap.spec.loading import load_target
from fixtures_app.fixtures.models import ToolFixture
from tests.support import gateway
from tests.support.engine import holds, recipe, step, write_target
from tests.support.refunds import after_work, ok, outcome, started
from tests.support.serving import MANAGE, eventually
from tests.support.store import signed_in

RECIPE = recipe([step("ask", "/call?to=rates&get=1")], holds("steps.ask.json.status", 204))


def target_in(folder, **rates):
    dependencies = {"rates": {"effect": "read", **rates}}
    return write_target(folder, dependencies=dependencies, env={"rates": "${dependencies.rates}"})


@pytest.fixture
def foreign_bundle(start, tmp_path):
    env = {"FAULTCAP_HOME": str(tmp_path / "elsewhere")}

    def there(*words):
        command = [sys.executable, MANAGE, *words, "--project", "shop", "--json"]
        return json.loads(subprocess.run(command, env=os.environ | env, check=True, stdout=subprocess.PIPE).stdout)

    server = start("serve", "--port", 0, "--web-processes", 1, env=env)
    with gateway.upstream() as rates:
        there("target", "add", target_in(tmp_path / "live", mode="live_readonly", url=rates.url))
        call = server.api(there("token", "create", "--role", "analyst")["token"])
        assert there("user", "add", "ann", "--role", "viewer")["sign_in_url"].startswith(f"{server.url}/")
        run = ok(call("POST", "runs", json={"target": "app", "build": "faulty", "recipe": RECIPE}))
        eventually(lambda: ok(call("GET", f"runs/{run['id']}"))["result"])
        capsule = ok(call("GET", f"runs/{run['id']}"))["capsule"]
        bundle = call("GET", f"capsules/{capsule}/bundle")
        assert (bundle.status_code, [method for method, _, _ in rates.seen]) == (200, ["GET"])
    return bundle.content


def test_a_bundle_reproduces_here_once_its_fixtures_are_added(
    api, project, analyst, other_project, member, command, foreign_bundle, tmp_path
):
    for each in (project, other_project):
        runs.register_target(
            load_target(target_in(tmp_path / each.slug, mode="pause_for_fixture")), actor=each.operator()
        )
    client, pages = api(), signed_in(analyst)
    page = pages.post("/p/shop/capsules/import", {"file": SimpleUploadedFile("b.zip", foreign_bundle)}).url
    route = page.removeprefix("/p/shop/")
    capsule, [anomaly] = ok(client.get(route)), ok(client.get("anomalies"))["results"]
    assert capsule["bundle"]["key"] != vault.public_key()
    assert f"/anomalies/{anomaly['id']}" in pages.get(page).text
    assert page in pages.get(f"/p/shop/anomalies/{anomaly['id']}").text
    body = {"target": "app", "build": "faulty", "recipe": capsule["recipe"]}
    run = started(client, body)
    assert outcome(run) == "paused"
    assert f'<option value="{run["id"]}"' in pages.get(page).text

    assert api("viewer").post(f"{route}/bundle/fixtures").status_code == 403
    assert "Its fixtures answer runs" in pages.post(f"{page}/bundle/fixtures", follow=True).text

    run = after_work(client, run)
    [used] = run["result"]["fixtures_used"]
    assert (outcome(run), used["provenance"]) == ("assertion_failed", "analyst_fixture")
    assert ok(client.post(f"{route}/bundle/fixtures"))["fixtures"] == [used["fixture"]]

    assert command("trust", "add", capsule["bundle"]["key"], "--project", other_project.slug).code == 0
    trusting = signed_in(member("analyst", project=other_project))
    sent = {"file": SimpleUploadedFile("b.zip", foreign_bundle)}
    trusting.post(trusting.post(f"/p/{other_project.slug}/capsules/import", sent).url + "/bundle/fixtures")
    assert [row.provenance for row in ToolFixture.objects.filter(project=other_project)] == ["live_readonly"]
