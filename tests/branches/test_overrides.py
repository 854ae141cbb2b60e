import io
import re
import zipfile

from django.core.files.uploadedfile import SimpleUploadedFile

from capsules import runs
from capsules.runs.models import Run
from faultcap.spec.files import documents
from faultcap.spec.loading import load_target
from tests.support.engine import cli, holds, recipe, step, write_target
from tests.support.refunds import ok, outcome, started
from tests.support.store import drain, signed_in

SEND = step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}, "body": "b"})
TWICE = recipe([SEND, {"id": "again", "retry_of": "send"}], holds("size(state.items)", 1), title="Twice")


def branched(client, project, folder, build, flavour):
    runs.register_target(load_target(write_target(folder)), actor=project.operator())
    earlier = started(client, {"target": "app", "build": build, "recipe": TWICE})
    return started(client, {"name": "Try", "run": earlier["id"], "variables": {"flavour": flavour}}, "branches")


def test_an_override_stays_on_its_build_and_every_form_runs_what_it_shows(api, project, analyst, tmp_path):
    client, browser = api(), signed_in(analyst)
    run = branched(client, project, tmp_path, "faulty", "fixed")
    runs.register_target(load_target(write_target(tmp_path / "other", name="other")), actor=project.operator())

    def following(target):
        again = started(client, {"target": target, "build": "faulty", "recipe": TWICE, "follows": run["id"]})
        return again["variables"], outcome(again)

    assert following("app") == ({"flavour": "fixed"}, "passed")
    assert following("other") == ({}, "assertion_failed")
    pages = ["runs", f"runs/new?from={run['id']}", f"runs/branches/{run['branch']}"]
    for page in (*pages, f"runs/{run['id']}/finding", f"runs/{run['id']}/explore"):
        assert b"flavour = fixed" in browser.get(f"/p/shop/{page}").content, page
    assert [each["variables"] for each in ok(client.get("runs"))["results"]].count({"flavour": "fixed"}) == 2
    assert "the variable flavour overridden" in ok(client.get(f"runs/{run['id']}/finding"))["statement"]

    form = f"/p/shop/runs/{run['id']}/branch"
    assert re.search(r'name="variable-flavour" value="fixed"', browser.get(form).content.decode())
    given = {"name": "Back", "build": "faulty", "variable-flavour": "", "recipe": documents.dump(TWICE), "repeat": 1}
    browser.post(form, given)
    drain()
    latest = Run.objects.latest("created_at")
    assert (latest.given.variables, latest.outcome) == ({}, "assertion_failed")


def test_a_capsule_and_its_bundle_carry_the_override(api, project, analyst, tmp_path):
    client = api()
    run = branched(client, project, tmp_path, "fixed", "faulty")
    capsule = ok(client.post("capsules", {"run": run["id"]}))["id"]
    for page in ("capsules", f"capsules/{capsule}"):
        assert b"flavour = faulty" in signed_in(analyst).get(f"/p/shop/{page}").content
    bundle = client.get(f"capsules/{capsule}/bundle").content
    zipfile.ZipFile(io.BytesIO(bundle)).extractall(tmp_path / "bundle")
    replay = cli("run", tmp_path / "bundle/recipe.yaml", "--target", tmp_path, "--build", "fixed")
    assert (replay.returncode, "a build with flavour = faulty" in replay.stdout) == (4, True)
    imported = ok(client.post("capsules", {"file": SimpleUploadedFile("b.zip", bundle)}, format="multipart"))
    assert imported["variables"] == {"flavour": "faulty"}
