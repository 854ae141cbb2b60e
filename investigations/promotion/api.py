from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from investigations.corpus.export import Remains
from investigations.promotion import promoting
from investigations.workflow.api import Within
from projects.api.schema import StructField
from projects.models import Role


class ChecklistItemSerializer(serializers.Serializer):
    name = serializers.CharField()
    met = serializers.BooleanField()
    detail = serializers.CharField()


class ReadinessSerializer(serializers.Serializer):
    ready = serializers.BooleanField()
    checklist = ChecklistItemSerializer(many=True, source="items")
    preview = serializers.JSONField(source="form.contents", allow_null=True, help_text="What would enter the corpus.")
    disguise = serializers.UUIDField(source="form.search.id", allow_null=True, help_text="Its latest, in any state.")
    remains = serializers.SerializerMethodField(help_text="With no `disguise` in it, the case rests on patterns alone.")
    remains_summary = serializers.CharField(
        source="form.remains", allow_null=True, help_text="The same, in a sentence."
    )

    @extend_schema_field(StructField(Remains, allow_null=True))
    def get_remains(self, readiness: promoting.Readiness) -> Remains | None:
        return readiness.form.remains if readiness.form else None


class PromotingSerializer(serializers.Serializer):
    title = serializers.CharField(default="", allow_blank=True, help_text="By default, the investigation's.")
    name = serializers.CharField(default="", allow_blank=True, max_length=100)
    version = serializers.IntegerField(required=False, help_text="Refuse unless the recipe is at this version.")
    disguise = serializers.UUIDField(required=False, help_text="Refuse unless this is its latest disguise.")
    open_until = serializers.DateField(required=False)


class PromotedSerializer(serializers.Serializer):
    id = serializers.UUIDField(help_text="Of the regression case.")
    capsule = serializers.UUIDField(source="capsule_id")


class Promotion(Within):
    """What promotion still lacks, and what would enter the corpus."""

    @extend_schema(responses=ReadinessSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        return Response(ReadinessSerializer(promoting.readiness(self.investigation())).data)


class Promote(Within):
    """Needs verified evidence with no open gap, and a reproduction of the latest recipe."""

    write_role = Role.APPROVER
    one_transaction = True

    @extend_schema(request=PromotingSerializer, responses={201: PromotedSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        case = promoting.promote(self.investigation(), actor=self.actor, **self.valid(PromotingSerializer))
        return self.created(PromotedSerializer(case).data, "regression-case", case.id)
