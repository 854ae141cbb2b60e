from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from faultcap.spec.fixtures import Args
from fixtures_app.requirements import services
from fixtures_app.requirements.models import FixtureRequirement, Miss, RequirementQuerySet
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role

REQUIREMENTS = FixtureRequirement.objects.for_reading()
STATES = ("open", "answered", "closed")


class FixtureRequirementSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    run = serializers.UUIDField(source="run_id")
    state = serializers.CharField(help_text="`open`, `answered`, or `closed` if its run ended without an answer.")
    tool = serializers.CharField()
    args = StructField(Args, source="miss.call.args")
    args_hash = serializers.CharField(source="miss.call.args_hash")
    occurrence = serializers.IntegerField(source="miss.call.occurrence")
    nearest = serializers.ListField(child=serializers.DictField(), source="miss.call.nearest")
    step = serializers.CharField(source="miss.step", allow_null=True)
    event = serializers.IntegerField(source="miss.event")
    fixture = serializers.UUIDField(source="fixture_id", allow_null=True)
    answered_by = serializers.CharField(allow_null=True)
    answered_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class RequirementFilter(filters.FilterSet):
    run = filters.UUIDFilter()
    tool = filters.CharFilter()
    state = filters.ChoiceFilter(choices=[(state, state) for state in STATES], method="in_state")

    def in_state(self, rows: RequirementQuerySet, name: str, state: str) -> QuerySet:
        if state == "answered":
            return rows.exclude(answered_at=None)
        return rows.open() if state == "open" else rows.filter(answered_at=None).exclude(run__job__state="paused")


class Requirements(ListView):
    """The calls at which runs have paused, newest first."""

    queryset = REQUIREMENTS.filter(content__state="live")
    serializer_class = FixtureRequirementSerializer
    filterset_class = RequirementFilter

    def page_context(self, rows: Sequence[FixtureRequirement]) -> dict[str, Any]:
        misses = vault.unseal_many((row.content for row in rows), Miss)
        for row in rows:
            row.miss = misses.get(row.content_id) or row.miss
        return {}


class OneRequirement(DetailView):
    """One call at which a run paused for an answer."""

    queryset = REQUIREMENTS
    serializer_class = FixtureRequirementSerializer


class ApproveLiveCall(ProjectView):
    queryset = REQUIREMENTS
    write_role = Role.APPROVER
    one_transaction = True

    @extend_schema(request=None, responses=FixtureRequirementSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """Resume the run, and let this one call go to the dependency's declared `url`."""
        services.approve_live_call(self.get_object(), actor=self.actor)
        return Response(FixtureRequirementSerializer(self.get_object()).data)
