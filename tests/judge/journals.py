"""Writes small journals by hand, since the judge is a pure function of them."""

from datetime import UTC, datetime

import msgspec

from faultcap import __version__
from faultcap.runner.recorder import Recorder
from faultcap.spec import journal as j
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Versions


def body(value):
    return value if isinstance(value, j.Body) else j.Body(msgspec.json.encode(value).decode())


class Story:
    """A run in which nothing goes wrong unless a test adds it."""

    def __init__(self, port=8000, build="one", fresh=None):
        self.recorder, self.cause = Recorder(), 0
        self.build, self.steps, self.probes, self.destinations = build, [], {}, {}
        url = f"http://127.0.0.1:{port}"
        self.add(j.WorkspaceOpened(url=url, path=f"/tmp/workspace-{port}", isolation="network", fresh=fresh or {}))
        self.cause = self.add(j.PhaseStarted(phase="steps")).recorder.events[-1].seq

    def add(self, *events):
        for event in events:
            self.recorder.add(event, self.cause if event.cause is None else event.cause)
        return self

    def answer(self, step, json=None, status=200, headers=None):
        self.steps.append({"id": step, "request": {"path": "/"}})
        started = self.recorder.add(j.StepStarted(step=step, kind="request"), self.cause)
        sent = self.recorder.add(j.RequestSent(step=step, method="GET", path="/"), started.seq)
        return self.add(
            j.ResponseReceived(step=step, status=status, headers=headers or {}, body=body(json), cause=sent.seq),
            j.StepFinished(step=step, cause=started.seq),
        )

    def effect(self, dependency, json=None, path="/send"):
        self.destinations[dependency] = j.DependencyAccess("sandbox", "write")
        earlier = sum(getattr(event, "dependency", None) == dependency for event in self.recorder.events)
        return self.add(
            j.Effect(dependency=dependency, occurrence=earlier + 1, method="POST", path=path, body=body(json))
        )

    def stream(self, step, *messages, early=None, opened=True):
        self.steps.append({"id": step, "listen": {"sse": "/"}})
        self.add(j.StepStarted(step=step, kind="listen"), j.StepFinished(step=step))
        if opened:
            self.add(j.StreamOpened(step=step), *(j.StreamMessage(step=step, body=body(each)) for each in messages))
            self.add(j.StreamClosed(step=step, early=early))
        return self

    def probe(self, name, rows, key=("id",), error=None, moment="after"):
        self.probes[name] = list(key)
        return self.add(j.ProbeRead(probe=name, moment=moment, rows=rows, error=error))

    def journal(self, finished=True):
        events = list(self.recorder.events)
        for event in [j.PhaseStarted(phase="settle"), *([j.RunFinished()] if finished else [])]:
            event.seq, event.cause = len(events), 0
            events.append(event)
        return j.Journal(
            started_at=datetime(2026, 1, 1, tzinfo=UTC),
            manifest=j.Manifest(target="app", build=self.build, destinations=self.destinations, probes=self.probes),
            versions=Versions(runner=__version__, assertions="sha256:0"),
            events=events,
        )

    def recipe(self, *assertions, **more):
        numbered = [{"id": f"check_{number}", **each} for number, each in enumerate(assertions, 1)]
        return msgspec.convert({"format": 1, "steps": self.steps, "assertions": numbered, **more}, Recipe)
