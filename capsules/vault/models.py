"""Sealed objects and their lineage in the main database; their keys and indexes in the key store."""

from typing import TYPE_CHECKING, Any, NoReturn

from django.apps import apps
from django.db import models

KEYS = "keys"


class State(models.TextChoices):
    LIVE = "live"
    SUPPRESSED = "suppressed"
    REVOKED = "revoked"
    EXPIRED = "expired"
    DELETED = "deleted"
    ERASED = "erased"


KEYED = (State.LIVE, State.SUPPRESSED, State.REVOKED)
"""The states in which the key still exists, so that retention and erasure must still reach the object."""
DESTROYED = (State.EXPIRED, State.DELETED, State.ERASED)


def _refuse_delete() -> NoReturn:
    raise TypeError("Deleting the row would leave its key, and every snapshot readable. Call vault.destroy.")


class SealedQuerySet(models.QuerySet["Sealed"]):
    def keyed(self) -> "SealedQuerySet":
        return self.filter(state__in=KEYED)

    def held_back(self) -> "SealedQuerySet":
        return self.keyed().filter(held_back_by__isnull=False)

    def delete(self) -> NoReturn:
        _refuse_delete()


class Sealed(models.Model):
    """One immutable payload under a key of its own. The key has the same id."""

    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey("projects.Project", models.PROTECT, related_name="+", db_index=False)
    kind = models.SlugField(db_index=False)
    state = models.CharField(max_length=10, choices=State, default=State.LIVE)
    is_part = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    changed_at = models.DateTimeField(null=True)
    size = models.BigIntegerField()
    digest = models.CharField(max_length=64, db_comment="SHA-256 of the ciphertext.")
    inline = models.BinaryField(null=True, db_comment="Ciphertext. Null when it is in a blob or destroyed.")
    held_back_by = models.JSONField(null=True, db_comment="The ids of the erasures that could not search it yet.")

    objects = SealedQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["project", "kind", "created_at"]),
            models.Index(fields=["id"], condition=models.Q(state=State.SUPPRESSED), name="suppressed"),
            models.Index(fields=["project"], condition=models.Q(held_back_by__isnull=False), name="held_back"),
        ]

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_delete()

    @property
    def is_live(self) -> bool:
        return self.state == State.LIVE

    @property
    def context(self) -> bytes:
        """What the ciphertext is bound to, so that it opens in no other row."""
        return f"1/{self.project_id}/{self.id}/{self.kind}".encode()

    @property
    def blob_name(self) -> str:
        return f"sealed/{self.id.hex[:2]}/{self.id.hex}"


if TYPE_CHECKING:
    _ForeignKey = models.ForeignKey[Any, Any]
    _CharField = models.CharField[Any, Any]
else:
    _ForeignKey, _CharField = models.ForeignKey, models.CharField


class SealedField(_ForeignKey):
    """A row's content. The cascade only ever runs from `vault.destroy`, for a kind that keeps no rows."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"to": "capsules.Sealed", "on_delete": models.CASCADE, "related_name": "+", **options})


def sealed_fields() -> list[SealedField]:
    return [field for model in apps.get_models() for field in model._meta.fields if isinstance(field, SealedField)]


class DigestField(_CharField):
    """A `keyed_digest`. With `null=True` it is cleared when the row's content is destroyed."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 64, **options})


class Relation(models.TextChoices):
    PART_OF = "part_of"
    """The child shares every fate of the parent."""
    DERIVED_FROM = "derived_from"
    """Erasing a person from the parent erases the child."""
    EXTRACTED_FROM = "extracted_from"
    """Erasing a person from the child erases the parent."""
    NEEDS = "needs"
    """A revocable reference that keeps the parent from expiring."""
    REFERS_TO = "refers_to"
    """A revocable reference and no more."""


class Edge(models.Model):
    child = models.ForeignKey(Sealed, models.CASCADE, related_name="edges")
    # An edge outlives its parent's row: a reference to something destroyed must read as broken, not as absent.
    parent = models.ForeignKey(Sealed, models.DO_NOTHING, db_constraint=False, related_name="child_edges")
    parent_kind = models.SlugField(db_index=False)
    relation = models.CharField(max_length=14, choices=Relation)
    revoked_at = models.DateTimeField(null=True)


class LogPosition(models.Model):
    """How much of the erasure log the main database has applied. A restored copy is behind, and so catches up."""

    applied = models.BigIntegerField(default=0)


class KeyStoreRow(models.Model):
    in_key_store = True

    class Meta:
        abstract = True


class KeyStoreHead(KeyStoreRow):
    """The key store's one row about itself."""

    secret = models.BinaryField(db_comment="Wrapped. The signing and digest keys derive from it.")
    applied = models.BigIntegerField(default=0)
    applied_hash = models.CharField(max_length=64, default="", db_comment="Of the last erasure log entry applied.")
    scrubbed = models.BigIntegerField(default=0)
    """The keys destroyed up to this entry have left the database's files."""
    settled_serial = models.BigIntegerField(default=0)
    """No key up to this one is swept: it was seen with its row, or may belong to a snapshot later than a restore."""
    sweep_serial = models.BigIntegerField(default=0)
    swept_at = models.DateTimeField(null=True)


class DataKey(KeyStoreRow):
    serial = models.BigAutoField(primary_key=True)
    id = models.UUIDField(unique=True)
    project_id = models.UUIDField()
    wrapped = models.BinaryField(db_comment="Wrapped by the root key.")
    makes_pseudonyms = models.BooleanField(db_default=False)
    """Such a key seals nothing, and so has no row. It goes when its project is erased."""

    class Meta:
        indexes = [
            models.Index(fields=["project_id"], condition=models.Q(makes_pseudonyms=True), name="pseudonym_keys")
        ]


class Term(KeyStoreRow):
    """A keyed hash of a search word or of a subject, which goes with its key."""

    pk = models.CompositePrimaryKey("digest", "serial")
    digest = models.BigIntegerField()
    serial = models.BigIntegerField(db_index=True)


class ProjectMark(KeyStoreRow):
    project_id = models.UUIDField(primary_key=True)
    erasure_counter = models.BigIntegerField()
    erased_at = models.DateTimeField(null=True)


class Suppression(KeyStoreRow):
    """One form of an erased identifier, by which it is recognised on arrival."""

    project_id = models.UUIDField(db_index=True)
    erasure_id = models.UUIDField()
    shape = models.TextField(db_comment="The lengths of the identifier's parts.")
    digest = DigestField()
