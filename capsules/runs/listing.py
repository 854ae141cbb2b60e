"""The lists of runs and capsules, for the pages and the API alike."""

from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import UUID

import django_filters as filters
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull
from rest_framework import serializers

from capsules import vault
from capsules.jobs.models import Job
from capsules.runs.contents import Headline
from capsules.runs.models import OUTCOMES, Capsule, Run, revoked_answers
from projects.api.views import ListView
from projects.models import Actor, ProjectQuerySet

R = TypeVar("R", Run, Capsule)
RUNS = Run.objects.select_related("target", "job", "started_by", "headline")
# Not EXISTS, which PostgreSQL answers for one page by hashing every capsule in the store.
_SUCCESSOR = Subquery(Capsule.objects.filter(supersedes=OuterRef("pk"), content__state="live").values("pk")[:1])
CAPSULES = Capsule.objects.select_related("sealed_by", "headline").annotate(is_superseded=IsNull(_SUCCESSOR, False))


def live(rows: ProjectQuerySet[R], actor: Actor) -> ProjectQuerySet[R]:
    return rows.visible_to(actor).filter(content__state="live")


def with_headlines(rows: Sequence[Any]) -> list[tuple[Any, Headline | None]]:
    found = headlines(rows)
    return [(row, found.get(row.id)) for row in rows]


def headlines(rows: Sequence[Any]) -> dict[UUID, Headline]:
    """By row id. A row whose content has gone has none."""
    found = vault.unseal_many((row.headline for row in rows), Headline)
    shown = {row.id: found[row.headline_id] for row in rows if row.headline_id in found}
    capsules = [row for row in rows if isinstance(row, Capsule) and row.id in shown]
    withheld = revoked_answers(Run.objects.filter(pk__in=[row.run_id for row in capsules])) if capsules else {}
    for row in capsules:
        if row.run_id in withheld:  # Its reason quotes what was observed.
            shown[row.id] = Headline(row.contents.title, row.contents.result.reason, row.contents.variables)
    return shown


class Searchable(filters.FilterSet):
    kind: str
    q = filters.CharFilter(label="Search", method="with_words")

    def with_words(self, rows: QuerySet, name: str, words: str) -> QuerySet:
        actor = getattr(self.request, "actor", None) or self.request.auth
        return rows.filter(content__in=vault.search(actor.project, self.kind, words))


class RunFilter(Searchable):
    kind = "run"
    outcome = filters.ChoiceFilter(label="Outcome", choices=OUTCOMES, empty_label="Any")
    state = filters.ChoiceFilter(label="State", choices=Job.State.choices, method="in_state", empty_label="Any")
    target = filters.CharFilter("target__name", label="Target")
    build = filters.CharFilter(label="Build")

    def in_state(self, rows: QuerySet, name: str, state: Any) -> QuerySet:
        return rows.filter(~Q(outcome="") if state == Job.State.FINISHED else Q(outcome="", job__state=state))


class CapsuleFilter(Searchable):
    kind = "capsule"
    target = filters.CharFilter("target_name", label="Target")
    build = filters.CharFilter(label="Build")
    run = filters.UUIDFilter(label="Run")
    superseded = filters.BooleanFilter("is_superseded", label="Superseded")


class QueuedRunSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(Job.State.values)


class Titled(serializers.Serializer):
    def title_of(self, row: Any) -> str | None:
        headline = self._headline(row)
        return headline.title if headline else None

    def variables_of(self, row: Any) -> dict[str, Any]:
        headline = self._headline(row)
        return headline.variables if headline else {}

    def _headline(self, row: Any) -> Headline | None:
        return (self.context["headlines"] if self.parent else headlines([row])).get(row.id)


class TitledList(ListView):
    queryset: Any

    def get_queryset(self) -> QuerySet:
        return live(self.queryset, self.actor)

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"headlines": headlines(rows)}
