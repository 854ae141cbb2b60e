"""Fills a project with every kind of stored thing, through the API and with real runs."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile

from capsules import runs
from capsules.webhooks.services import add_webhook
from faultcap import seam
from faultcap.spec.loading import load_target
from investigations.cuts.sources import add_source
from projects.actors.members import set_member
from projects.actors.tokens import create_token
from projects.models import Role
from tests.importers import files
from tests.support.engine import ROOT, holds, recipe, step, write_target
from tests.support.gateway import upstream
from tests.support.refunds import ASKS, days
from tests.support.store import ProjectClient, drain

ERASED = "noor@example.test"
SEND = step("send", "/items", "PUT", {"headers": {"Idempotency-Key": "k"}, "json": {"text": "Hello"}}, expect=201)
ONCE = holds("size(state.items)", 1, id="once")
TWICE = recipe([SEND, {"id": "again", "retry_of": "send"}], ONCE, title="Stored twice")


@dataclass(frozen=True)
class File:
    name: str
    data: bytes


def send(client, method, route, body):
    """As multipart if a File is in it, else as JSON, with NaN and lone surrogates written as Python writes them."""
    if not any(isinstance(value, File) for value in body.values()):
        return client.generic(method, route, json.dumps(body), "application/json")
    parts = {name: SimpleUploadedFile(v.name, v.data) if isinstance(v, File) else v for name, v in body.items()}
    return client.post(route, parts, format="multipart")


class Story:
    """`before(client, method, route, body)` is called ahead of each write, in the state in which it succeeds."""

    def __init__(self, project, folder, before=lambda *request: None):
        self.project, self.folder, self.before = project, folder, before
        self.client = ProjectClient(*create_token(Role.ADMIN, name="story", actor=project.operator()))
        self.member = set_member("ada", Role.ADMIN, actor=project.operator())

    def tell(self):
        list(self.tellings(1))
        return self

    def tellings(self, times):
        """Yields after each, which adds one more of everything."""
        with upstream() as partner:
            for self.round in range(1, times + 1):
                self._register(partner.url)
                self._report()
                self._investigate()
                self._cut()
                self._compare()
                self._depend()
                self._govern()
                yield self

    def do(self, route, body=None, method="POST"):
        self.before(self.client, method, route, body or {})
        answer = send(self.client, method, route, body or {})
        assert answer.status_code < 300, (route, answer.content)
        drain()
        return self.get(answer["Location"]) if answer.status_code == 202 else answer.content and answer.json()

    def get(self, route):
        answer = self.client.get(route)
        assert answer.status_code == 200, (route, answer.content)
        return answer.json()

    @property
    def _person(self):
        return ERASED if self.round == 1 else f"person-{self.round}@example.test"

    def _register(self, partner):
        dependencies = {"policy": ASKS, "bank": {"effect": "write", "mode": "live_explicit", "url": partner}}
        env = {name: f"${{dependencies.{name}}}" for name in dependencies}
        target = write_target(self.folder / "target", dependencies=dependencies, env=env, base="copy")
        runs.register_target(load_target(target), actor=self.project.operator())
        add_webhook(partner, ["anomaly.created"], actor=self.project.operator())

    def _report(self):
        spans = files.otlp(files.span(f"{self.round:016x}", status={"code": 2}))
        self.do("imports", {"file": File("trace.json", files.encoded(spans))})
        report = {
            "source": "support",
            "fingerprint": [f"a{self.round}"],
            "subjects": ["user_id:7"],
            "trace_refs": [files.TRACE_ID],
        }
        slow = self.do("anomalies", {"title": "Slow export", "payload": {"user_id": 7, "customer_id": 8}, **report})[
            "id"
        ]
        self.do(f"anomalies/{slow}/dismiss", {"reason": "Known, and being fixed"})
        self.do("anomalies", {"title": "Lost parcel", "source": "support", "payload": {"email": self._person}})
        rules = {"rules": [{"field": "member_no", "treat": "omit"}]}
        self.do("privacy-policy/preview", {"policy": rules, "sample": {"member_no": "M-48121"}})
        self.do("privacy-policy", {"policy": rules}, "PUT")

    def _investigate(self):
        anomaly = self.do(
            "anomalies", {"title": "Stored twice", "source": "support", "fingerprint": [f"b{self.round}"]}
        )["id"]
        recording = File("session.har", files.encoded(files.har(files.entry("PUT", "/items", 500))))
        self.do("imports", {"file": recording, "anomaly": anomaly})
        admitted = self.do(f"anomalies/{anomaly}/admit", {"members": [str(self.member.id)]})
        one = f"investigations/{admitted['id']}"
        self.do(f"{one}/notes", {"text": "Seen after a retry."})
        self.do(f"{one}/sanitize", {"rule": {"field": f"pin{self.round}", "treat": "secret"}})
        if self.do(f"{one}/verify")["gaps"]:
            self.do(f"{one}/accept-gaps", {"reason": "The recording shows it."})
        self.do(f"{one}/draft", {"target": "app"})
        self.do(f"{one}/recipes", {"recipe": TWICE})
        self.do(f"{one}/reproduce", {"target": "app", "build": "faulty", "repeat": 1})
        self.do(f"{one}/minimize", {"max_runs": 4})
        case = self.do(f"{one}/promote")["id"]
        self.do("corpus-runs", {"target": "app", "build": "fixed"})
        self.do(f"regression-cases/{case}/open", {"until": f"{seam.now() + timedelta(days=7):%Y-%m-%d}"})
        self.do(f"regression-cases/{case}/retire", {"reason": "The route is gone."})

    def _cut(self):
        """The source has no rows, so it ends after one run."""
        example, operator = ROOT / "examples/timesheets", self.project.operator()
        runs.register_target(load_target(example), actor=operator)
        with closing(sqlite3.connect(self.folder / "source.db")) as database:
            database.execute("pragma user_version = 1")
        source = add_source(str(self.folder / "source.db"), target="timesheets", build="faulty", actor=operator)
        self.do(f"sources/{source.id}", {"daily_cuts": 0}, "PATCH")
        event = json.loads((example / "event.json").read_text())
        event |= {"user": {}, "event_id": f"{self.round:032x}", "fingerprint": [f"c{self.round}"]}
        [anomaly] = self.do("imports", {"file": File("event.json", files.encoded(event))})["anomalies"]
        admitted = self.do(f"anomalies/{anomaly['id']}/admit", {"members": [str(self.member.id)]})
        cut = self.do(f"investigations/{admitted['id']}/cut")
        self.do(f"cuts/{cut['id']}/values", {"values": {"user": "3"}})

    def _compare(self):
        for path in ("$..sent_at", "$..seen_at"):
            ignored = {"scope": "responses", "path": path, "reason": "a clock"}
            self.do("comparator-policies", {"policy": {"format": 1, "ignore": [ignored]}})
        pair = {"target": "app", "baseline": "faulty", "candidate": "fixed", "recipe": TWICE}
        self.do(f"comparisons/{self.do('comparisons', pair)['id']}/learn")
        self.do("explorations", {"target": "app", "build": "fixed", "recipe": recipe([SEND], ONCE), "max_runs": 2})
        self.do("explorations", {"target": "app", "build": "faulty", "recipe": TWICE})  # Its job fails.
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute("create table item (id integer primary key, key text, body text)")
            self.do("imported-bases", {"file": File("app.db", database.serialize()), "target": "app"})

    def _depend(self):
        calls = [step(name, f"/call?to={name}", "POST", {"json": {"order": self.round}}) for name in ("policy", "bank")]
        calling = recipe(calls, holds("steps.policy.json.status", 200))
        run = self.do("runs", {"target": "app", "build": "fixed", "recipe": calling, "approve": ["bank"]})
        fixture = self.do("fixtures", days(30, requirement=run["paused_requirement"]))
        assert self.get(f"runs/{run['id']}")["result"]["outcome"] == "passed"
        self.do(f"fixtures/{fixture['id']}/rescope", {"scope": "project"})
        change = {"requests": {"policy": {"json": {"order": 0}}}}
        self.do("branches", {"run": run["id"], "name": "Another order", **change})  # It stays paused.

    def _govern(self):
        run = self.do("runs", {"target": "app", "build": "faulty", "recipe": TWICE})
        [capsule] = self.get(f"capsules?run={run['id']}")["results"]
        self.bundle = self.client.get(f"capsules/{capsule['id']}/bundle").content
        self.do("capsules", {"file": File("capsule.zip", self.bundle)})
        until = (seam.now() + timedelta(days=30)).isoformat()
        self.do(f"capsules/{capsule['id']}/pin", {"reason": "An audit", "until": until})
        self.do("members", {"name": f"vic-{self.round}", "role": "viewer"})
        self.do("tokens", {"role": "reporter", "name": "shop", "days": 30})
        self.do("retention/preview", {"days": {"run": 60 + self.round}})
        self.do("retention", {"days": {"run": 60 + self.round}}, "PUT")
        self.do("retention/runs")
        assert self.do("erasures", {"subjects": [self._person]})["receipt"]
        self.do("erasures", {"subjects": ["user_id:7"], "dry_run": True})
        self.do("ledger/verify", {"deep": True})
