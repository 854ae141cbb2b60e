"""A run's live writes, kept in the store so that they outlast a pause and a crash."""

import threading
from collections.abc import Sequence

import msgspec
from django.db import transaction
from msgspec.structs import replace

from capsules import ledger, vault
from capsules.jobs import Attempt
from capsules.runs.models import Run
from capsules.vault.models import Sealed
from faultcap import seam
from faultcap.runner.gateway.answers import Intent
from faultcap.spec.journal import Body
from fixtures_app.fixtures.matching import own_connections
from fixtures_app.live.models import LiveWrite


class Written(msgspec.Struct, frozen=True):
    """The answer's body is kept as text, which an erasure can search, and not as the Base64 that bytes would be."""

    intent: Intent
    body: Body

    @classmethod
    def of(cls, intent: Intent) -> "Written":
        if intent.answer is None:
            return cls(intent, Body())
        return cls(replace(intent, answer=replace(intent.answer, body=b"")), Body.of(intent.answer.body))

    def whole(self) -> Intent:
        answer = self.intent.answer
        return replace(self.intent, answer=answer and replace(answer, body=self.body.data))


class StoredIntents:
    def __init__(self, attempt: Attempt, run: Run) -> None:
        self._attempt = attempt
        self._run = run
        self._home = threading.current_thread()

    def made(self, tool: str) -> Sequence[Intent]:
        with own_connections(self._home):
            rows = self._run.live_writes.filter(tool=tool).select_related("content").order_by("created_at")
            return [vault.unseal(row.content, Written).whole() for row in rows]

    def begin(self, intent: Intent) -> bool:
        run = self._run
        # The commit fails once this attempt has lost its lease, so two workers never both send.
        with own_connections(self._home), self._attempt.commit():
            key = self._key(intent)
            if run.live_writes.filter(key=key).exists():
                return False
            write = LiveWrite.objects.create(
                project=run.project, scope=run.scope, run=run, tool=intent.tool, key=key, content=self._sealed(intent)
            )
            ledger.record(run.project, run.started_by, "live_write.begun", run.id, write.content)
        return True

    def finish(self, intent: Intent) -> None:
        with own_connections(self._home), transaction.atomic():
            write = self._run.live_writes.filter(key=self._key(intent))
            write.update(content=self._sealed(intent), answered_at=seam.now())

    def _key(self, intent: Intent) -> str:
        return vault.keyed_digest(self._run.project, "live-write", intent.key)

    def _sealed(self, intent: Intent) -> Sealed:
        return vault.seal(self._run.project, "live_write", Written.of(intent), part_of=self._run.content)
