from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from projects.actors import members, tokens
from projects.admin_base import ProjectAdmin
from projects.models import Actor, Role


@admin.register(Actor)
class ActorAdmin(ProjectAdmin):
    role = Role.ADMIN
    list_display = ["name", "project", "kind", "role_held", "expires_at", "removed_at", "used_as_dsn_at"]
    list_filter = ["kind", "role"]
    actions = ["end_access"]

    @admin.display(description="role", ordering="role")
    def role_held(self, actor: Actor) -> str:
        return actor.role

    @admin.action(description="Remove the selected members, and revoke the selected tokens")
    def end_access(self, request: HttpRequest, rows: QuerySet) -> HttpResponse | None:
        def end(row: Actor, actor: Actor) -> None:
            (tokens.revoke_token if row.kind == Actor.Kind.TOKEN else members.remove_member)(row.id, actor=actor)

        if not (question := self.confirmation(request, rows, "End their access")):
            self.for_each(request, rows, end, "Ended")
        return question
