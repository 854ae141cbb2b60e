"""Puts one person's address into every kind of thing that the store keeps, through the doors that users use."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile

from capsules import runs
from capsules.jobs.attempts import claim
from capsules.runs.models import Capsule
from capsules.webhooks.services import add_webhook
from faultcap import seam
from faultcap.errors import Refusal
from faultcap.spec.loading import load_target
from investigations.corpus.services import add_case
from investigations.cuts.sources import add_source
from tests.importers.files import encoded, entry, har, otlp, span
from tests.support.engine import ROOT, holds, recipe, step, write_target
from tests.support.refunds import ASKS, answered, ok, started, status
from tests.support.runs import stored_capsule
from tests.support.store import drain

SCHEMA = "create table item (id integer primary key, key text, body text)"


def register_target(project, folder):
    target = write_target(folder, dependencies={"tool": ASKS}, env={"TOOL": "${dependencies.tool}"}, base="copy")
    runs.register_target(load_target(target), actor=project.operator())


def upload(client, route, name, data, **more):
    return ok(client.post(route, {"file": SimpleUploadedFile(name, data), **more}, format="multipart"))


def report(client, email):
    body = {"title": f"No receipt for {email}", "source": "support", "payload": {"email": email}}
    return ok(client.post("anomalies", body))["id"]


def sent_twice(email):
    """A recipe whose base, workload and title all hold the address."""
    send = step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}, "json": {"email": email}})
    return recipe(
        [send, {"id": "again", "retry_of": "send"}],
        holds("size(state.items)", 2, id="once"),
        setup=[step("join", "/items", "PUT", {"json": {"email": email}})],
        title=f"Stored twice for {email}",
    )


def as_evidence(client, email, folder):
    anomaly = report(client, email)
    ok(client.post(f"anomalies/{anomaly}/rename", {"title": f"{email} got no receipt"}))
    ok(client.post(f"anomalies/{anomaly}/dismiss", {"reason": f"{email} withdrew it"}))
    upload(client, "imports", f"{email}.har", encoded(har(entry("GET", f"/users/{email}/orders", 500))))
    attributes = [{"key": "user.email", "value": {"stringValue": email}}]
    ok(client.post("/v1/traces", otlp(span(attributes=attributes, status={"code": 2}))))
    with closing(sqlite3.connect(folder / "production.db")) as database, database:
        database.execute(SCHEMA)
        database.execute("insert into item values (1, 'k', ?)", [email])
    upload(client, "imported-bases", "app.db", (folder / "production.db").read_bytes(), target="app", path="app.db")


def as_a_cut(client, email, folder):
    """It waits for its user's id, so nothing is run."""
    example, operator = ROOT / "examples/timesheets", client.actor.project.operator()
    runs.register_target(load_target(example), actor=operator)
    with closing(sqlite3.connect(folder / f"{email}.db")) as database:
        database.execute(SCHEMA)
    add_source(str(folder / f"{email}.db"), target="timesheets", build="faulty", actor=operator)
    event = json.loads((example / "event.json").read_text()) | {"user": {"email": email}}
    anomaly = upload(client, "imports", "event.json", encoded(event))["anomalies"][0]["id"]
    ok(client.post(f"investigations/{ok(client.post(f'anomalies/{anomaly}/admit'))['id']}/cut"), 202)
    drain()


def as_an_investigation(client, email):
    """Admitted, reproduced on the real target, pinned and promoted. Gives the capsule and its regression case."""
    made = upload(client, "imports", "a.har", encoded(har(entry("GET", f"/inbox/{email}", 500))))
    route = "investigations/" + ok(client.post(f"anomalies/{made['anomalies'][0]['id']}/admit"))["id"]
    ok(client.post(f"{route}/notes", {"text": f"Asked {email} for details"}))
    ok(client.post(f"{route}/verify"))
    ok(
        client.post(
            f"{route}/reproduce", {"target": "app", "build": "faulty", "repeat": 1, "recipe": sent_twice(email)}
        )
    )
    drain()
    capsule = Capsule.objects.latest("created_at")
    pin = {"reason": f"Complaint by {email}", "until": seam.now() + timedelta(days=30)}
    ok(client.post(f"capsules/{capsule.id}/pin", pin))
    # The anomaly's title names her. Under another, only lineage leads an erasure to the case.
    case = ok(client.post(f"{route}/promote", {"title": "Stored twice"}))["id"]
    drain()
    return capsule, case


def as_further_work(client, email, capsule):
    ok(client.post(f"capsules/{capsule.id}/minimize", {"max_runs": 3}))
    ok(client.post("comparisons", {"run": capsule.run_id, "baseline": "faulty", "candidate": "fixed"}))
    contents = {"facts": {"format": 1, "target": "app", "assertions": ["once"]}, "recipe": sent_twice(email)}
    ok(client.post("/api/v1/gate/pushed-cases", {"name": "twice", "build": "faulty", "contents": contents}))
    drain()
    asks = recipe(
        [step("ask", "/call?to=TOOL", "POST", {"json": {"email": email}})], holds("steps.ask.json.status", 200)
    )
    paused = started(client, {"target": "app", "build": "fixed", "recipe": asks})
    run, _ = answered(client, paused, status(200, basis=f"What {email} was told"))
    # Left queued, so that the erasure meets work in progress.
    ok(client.post("branches", {"run": run["id"], "name": f"As for {email}", "build": "faulty"}))


def as_odds_and_ends(client, email, folder):
    actor = client.actor
    retired = add_case(actor, capsule=stored_capsule(actor))
    ok(client.post(f"regression-cases/{retired.id}/retire", {"reason": f"{email} says it is by design"}))
    ok(client.put("privacy-policy", {"policy": {"rules": [{"pattern": email, "treat": "personal"}]}}))
    ignored = {"scope": "responses", "path": "$.json.at", "reason": f"Agreed with {email}"}
    ok(client.post("comparator-policies", {"policy": {"format": 1, "ignore": [ignored]}}))
    add_webhook(f"http://127.0.0.1:9/notify?to={email}", ["regression.failed"], actor=actor.project.operator())
    seeded = write_target(folder / "seeded", name="seeded", env={"OWNER": email})
    runs.register_target(load_target(seeded), actor=actor.project.operator())
    failing = claim(ok(client.post("snapshots"))["id"])
    failing._fail(Refusal(f"There is no mailbox {email}."))
