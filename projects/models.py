"""Projects, who acts in them, and who may see what."""

import secrets
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.urls import reverse

from faultcap import seam
from projects.errors import Forbidden, NotFound


class Role(models.TextChoices):
    """In rising order: each may do what those before it may, except that a viewer sends no reports."""

    REPORTER = "reporter"
    VIEWER = "viewer"
    ANALYST = "analyst"
    APPROVER = "approver"
    ADMIN = "admin"


def new_project_number() -> int:
    # Random, so that a project made after a restore never takes the number of one that the snapshot lacked.
    return 1 + secrets.randbelow(2**31 - 2)


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=seam.new_id, editable=False)
    slug = models.SlugField(unique=True)
    number = models.PositiveIntegerField(
        unique=True, default=new_project_number, editable=False, help_text="Its id in a Sentry DSN."
    )
    created_at = models.DateTimeField(default=seam.now, editable=False)

    def __str__(self) -> str:
        return self.slug

    def operator(self) -> "Actor":
        """Whoever runs a command on the host, and Faultcap's own upkeep. It sees every access scope."""
        defaults = {"name": "operator", "role": Role.ADMIN}
        return self.actors.get_or_create(kind=Actor.Kind.OPERATOR, defaults=defaults)[0]


class ActorQuerySet(models.QuerySet["Actor"]):
    def active(self) -> Self:
        return self.filter(Q(expires_at=None) | Q(expires_at__gt=seam.now()), removed_at=None)


class Actor(models.Model):
    """A member, a token, a DSN or the operator of one project. The row outlives its access, as history names it."""

    class Kind(models.TextChoices):
        MEMBER = "member"
        TOKEN = "token"
        DSN = "dsn"
        OPERATOR = "operator"

    id = models.UUIDField(primary_key=True, default=seam.new_id, editable=False)
    project = models.ForeignKey(Project, models.PROTECT, related_name="actors")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=150, db_comment="A member's user name, or a token's label.")
    role = models.CharField(max_length=10, choices=Role)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="actors")
    token_digest = models.SlugField(max_length=64, null=True, unique=True, editable=False)  # noqa: DJ001
    created_at = models.DateTimeField(default=seam.now, editable=False)
    updated_at = models.DateTimeField(default=seam.now, editable=False)
    changed_by = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")
    expires_at = models.DateTimeField(null=True, blank=True)
    removed_at = models.DateTimeField(null=True, blank=True)
    used_as_dsn_at = models.DateTimeField(
        null=True, blank=True, help_text="When a token that can do more than report was first seen in a DSN."
    )

    objects = ActorQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], condition=Q(removed_at=None), name="one_membership"),
            models.UniqueConstraint(fields=["project"], condition=Q(kind="operator"), name="one_operator"),
            models.UniqueConstraint(fields=["project"], condition=Q(kind="dsn", removed_at=None), name="one_dsn"),
        ]

    def __str__(self) -> str:
        return f"{self.name} (token)" if self.kind == self.Kind.TOKEN else self.name

    @property
    def is_active(self) -> bool:
        return self.removed_at is None and (self.expires_at is None or self.expires_at > seam.now())

    @property
    def is_superuser(self) -> bool:
        return self.user is not None and self.user.is_superuser

    def has(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise Forbidden(f"This needs the {role} role, and yours is {self.role}. Ask an admin of {self.project}.")

    def require_operator(self, why: str) -> None:
        if self.kind != self.Kind.OPERATOR:
            raise Forbidden(why)

    def require_reporting(self) -> None:
        if self.role == Role.VIEWER:
            raise Forbidden("A viewer cannot send reports. Use a token with the reporter or analyst role.")


class AccessScope(models.Model):
    """The members of one restricted investigation. To anyone else, admins included, what it holds does not exist."""

    id = models.UUIDField(primary_key=True, default=seam.new_id, editable=False)
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    members = models.ManyToManyField(Actor, related_name="scopes")


def in_scopes_of(actor: Actor) -> Q:
    """For rows that have a `scope`."""
    if actor.kind == Actor.Kind.OPERATOR:
        return Q()
    mine = AccessScope.members.through.objects.filter(actor=actor).values("accessscope")
    return Q(scope=None) | Q(scope__in=mine)


R = TypeVar("R", bound="ProjectRow", covariant=True)


class ProjectQuerySet(models.QuerySet[R]):
    def visible_to(self, actor: Actor) -> Self:
        rows = self.filter(project_id=actor.project_id)
        return rows.filter(in_scopes_of(actor)) if issubclass(self.model, ScopedRow) else rows

    def get_for(self, actor: Actor, id: UUID | str) -> R:
        try:
            return self.visible_to(actor).get(pk=id)
        except (self.model.DoesNotExist, ValidationError):
            raise NotFound(str(self.model._meta.verbose_name)) from None

    def update(self, **values: Any) -> int:
        return super().update(**{"updated_at": seam.now(), **values})


class ProjectRow(models.Model):
    """A row of one project. Every save and update moves `updated_at`, which `updated_since` relies on."""

    id = models.UUIDField(primary_key=True, default=seam.new_id, editable=False)
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=seam.now, editable=False)
    updated_at: "models.DateTimeField[datetime, datetime]" = models.DateTimeField(default=seam.now, editable=False)

    objects: ClassVar[ProjectQuerySet[Self]] = ProjectQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        abstract = True

    def save(self, **options: Any) -> None:
        self.updated_at = seam.now()
        if options.get("update_fields"):
            options["update_fields"] = {"updated_at", *options["update_fields"]}
        super().save(**options)

    @property
    def short_id(self) -> str:
        return str(self.id)[:8]


class ScopedRow(ProjectRow):
    """A row that can be restricted. With no scope, the whole project sees it."""

    scope = models.ForeignKey(AccessScope, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True


class RowWithPage(ScopedRow):
    """A row with a page of its own, whose route is named after the model's verbose name."""

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{str(self._meta.verbose_name).capitalize()} {self.short_id}"

    def get_absolute_url(self) -> str:
        return reverse(str(self._meta.verbose_name).replace(" ", "-"), args=[self.project.slug, self.id])
