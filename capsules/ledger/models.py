import hashlib
from collections.abc import Iterable
from datetime import UTC
from typing import Any, NoReturn, Self

import msgspec
from django.db import models

from capsules.vault.models import KeyStoreRow
from faultcap.signatures import signature_holds
from projects.models import Actor, ProjectRow, in_scopes_of

RESTORED = "store.restored"
ENTRY = "ledger-entry"
CHECKPOINT = "ledger-checkpoint"


def _refuse_change() -> NoReturn:
    raise TypeError("The ledger is append-only.")


class LedgerQuerySet(models.QuerySet["LedgerEntry"]):
    def visible_to(self, actor: Actor) -> Self:
        return self.filter(in_scopes_of(actor), project=actor.project_id)

    def update(self, **values: Any) -> NoReturn:
        _refuse_change()

    def delete(self) -> NoReturn:
        _refuse_change()


class LedgerEntry(models.Model):
    project = models.ForeignKey("projects.Project", models.PROTECT, related_name="+", db_index=False)
    seq = models.BigIntegerField()
    epoch = models.PositiveIntegerField(help_text="Starts at 1, and goes up with each restore.")
    at = models.DateTimeField()
    actor = models.ForeignKey("projects.Actor", models.PROTECT, related_name="+")
    action = models.CharField(max_length=60, db_comment="Named in code.")
    object_id = models.CharField(max_length=80, db_comment="An id.")
    # Who may see the entry, which is no part of the decision and so is not hashed.
    scope = models.ForeignKey("projects.AccessScope", models.PROTECT, null=True, related_name="+", db_index=False)
    sealed_id = models.UUIDField(null=True)
    sealed_digest = models.CharField(max_length=64, db_comment="Of ciphertext, so it confirms no guess.")
    facts = models.JSONField(db_comment="Ids, numbers, digests and slugs; `record` refuses anything else.")
    previous = models.CharField(max_length=64, db_comment="A hash.")
    hash = models.CharField(max_length=64, db_comment="A hash.")
    signature = models.BinaryField(db_comment="Of the hash.")

    objects = LedgerQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "ledger entries"
        constraints = [models.UniqueConstraint(fields=["project", "seq"], name="one_entry_in_each_place")]
        indexes = [
            models.Index(fields=["project", "action", "seq"]),
            models.Index(fields=["project", "object_id", "seq"]),
        ]

    def __str__(self) -> str:
        return f"{self.seq}: {self.action}"

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_change()

    @property
    def subject_id(self) -> str | None:
        """The member or token whose access it changed."""
        return self.object_id if self.action.startswith(("member.", "token.")) else self.facts.get("subject")

    def is_signed_by(self, public_key: str) -> bool:
        return signature_holds(public_key, ENTRY, self.hash.encode(), bytes(self.signature))

    def computed_hash(self) -> str:
        place = [self.project_id, self.seq, self.epoch, self.previous, self.at.astimezone(UTC)]
        decision = [self.actor_id, self.action, self.object_id, self.sealed_id, self.sealed_digest, self.facts]
        return hashlib.sha256(msgspec.json.encode(place + decision, order="deterministic")).hexdigest()


def subjects_of(entries: Iterable[LedgerEntry]) -> dict[str | None, Actor]:
    """By `subject_id`. Names are looked up, since the chain holds only ids."""
    return {str(actor.id): actor for actor in Actor.objects.filter(pk__in={each.subject_id for each in entries})}


class Verification(ProjectRow):
    job = models.OneToOneField("capsules.Job", models.PROTECT, null=True, related_name="+")
    deep = models.BooleanField(default=False)
    report = models.JSONField(null=True, db_comment="Counts, ids and our own sentences.")

    @property
    def state(self) -> str:
        return self.job.state if self.job and self.report is None else "finished"


class Checkpoint(KeyStoreRow):
    """The newest entry that a project's ledger has had. It is kept apart, so that cutting the chain short shows."""

    project_id = models.UUIDField(primary_key=True)
    seq = models.BigIntegerField()
    epoch = models.PositiveIntegerField()
    hash = models.CharField(max_length=64, db_comment="A hash.")
    signature = models.BinaryField(db_comment="Of the other fields.")

    @property
    def statement(self) -> bytes:
        return f"{self.project_id}/{self.seq}/{self.epoch}/{self.hash}".encode()
