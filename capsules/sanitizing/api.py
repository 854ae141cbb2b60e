"""The routes of a project's privacy policy."""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from capsules.sanitizing import rules
from capsules.sanitizing.models import PrivacyRules
from faultcap.privacy.policy import Policy
from faultcap.privacy.report import Report
from projects.api.schema import StructField
from projects.api.views import ListView, ProjectView


class PrivacyPolicySerializer(serializers.Serializer):
    policy = StructField(Policy)
    based_on = serializers.IntegerField(required=False, write_only=True, help_text="The version that was edited.")


class PrivacyVersionSerializer(serializers.Serializer):
    number = serializers.IntegerField()
    changed_by = serializers.CharField()
    created_at = serializers.DateTimeField()
    policy = serializers.SerializerMethodField()

    @extend_schema_field(StructField(Policy))
    def get_policy(self, row: Any) -> Policy | None:
        return self.context["policies"].get(row.content_id)


class PrivacyPreviewSerializer(serializers.Serializer):
    policy = StructField(Policy, required=False, write_only=True, help_text="By default, the one in force.")
    sample = serializers.JSONField(help_text="Any JSON value or text. It is not stored.")
    report = StructField(Report, read_only=True)


class PrivacyPolicy(ProjectView):
    """Saving makes a new version. Removing a rule, or keeping something as plain, needs the approver role."""

    @extend_schema(responses=PrivacyPolicySerializer)
    def get(self, request: Request) -> Response:
        return Response({"policy": rules.policy_for(self.actor.project)})

    @extend_schema(request=PrivacyPolicySerializer, responses=PrivacyPolicySerializer)
    def put(self, request: Request) -> Response:
        given = self.valid(PrivacyPolicySerializer)
        saved = rules.save_policy(rules.policy_from(given["policy"]), actor=self.actor, based_on=given.get("based_on"))
        return Response({"policy": saved})


class PrivacyVersions(ListView):
    """Every saved version of the sanitizing policy."""

    queryset = PrivacyRules.objects.select_related("content", "changed_by").order_by("-number")
    serializer_class = PrivacyVersionSerializer

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"policies": vault.unseal_many([row.content for row in rows], Policy)}


class PrivacyPreview(ProjectView):
    """What a policy would make of a sample."""

    @extend_schema(request=PrivacyPreviewSerializer, responses=PrivacyPreviewSerializer)
    def post(self, request: Request) -> Response:
        given = self.valid(PrivacyPreviewSerializer)
        policy = rules.policy_from(given["policy"]) if "policy" in given else rules.policy_for(self.actor.project)
        sample, report = rules.preview(policy, given["sample"])
        return Response({"sample": sample, "report": report})
