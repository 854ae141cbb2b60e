"""The routes of a project's privacy policy."""

from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import vault
from faultcap.privacy.policy import Policy
from investigations.workflow import rules
from investigations.workflow.models import PrivacyRules
from investigations.workflow.serializers import (
    PrivacyPolicySerializer,
    PrivacyPreviewSerializer,
    PrivacyVersionSerializer,
)
from projects.api.views import ListView, ProjectView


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
