from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.jobs.api import JobBacked
from capsules.lifecycle.retention import expiring, policies
from capsules.lifecycle.retention.models import RetentionPolicy, RetentionRun
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role


class RetentionChangeSerializer(serializers.Serializer):
    days = serializers.DictField(
        child=serializers.IntegerField(min_value=0, max_value=policies.MOST_DAYS, allow_null=True),
        default=dict,
        help_text="By kind. Null keeps a kind for ever; a kind left out keeps its period.",
    )
    longest_pin_days = serializers.IntegerField(min_value=1, max_value=policies.MOST_DAYS, required=False)


class RetentionPolicySerializer(serializers.Serializer):
    version = serializers.IntegerField(help_text="0 is the defaults.")
    days = serializers.SerializerMethodField()
    longest_pin_days = serializers.IntegerField()
    author = serializers.CharField(allow_null=True)

    def get_days(self, policy: RetentionPolicy) -> dict[str, int | None]:
        return policies.periods(policy)


class RetentionPreviewSerializer(serializers.Serializer):
    would_expire = serializers.DictField(child=serializers.IntegerField(), source="counts")
    held = serializers.IntegerField(help_text="Past their period, but pinned, needed or in use.")


class RetentionRunSerializer(JobBacked):
    policy_version = serializers.IntegerField(allow_null=True)
    expired = serializers.DictField(child=serializers.IntegerField(), allow_null=True)


class Policy(ProjectView):
    serializer_class = RetentionPolicySerializer
    write_role = Role.ADMIN

    def get(self, request: Request) -> Response:
        """The retention policy in force."""
        return Response(RetentionPolicySerializer(policies.current(self.actor.project)).data)

    @extend_schema(request=RetentionChangeSerializer)
    def put(self, request: Request) -> Response:
        """Save a new version. It is applied within the hour."""
        draft = policies.draft(self.actor.project, **self.valid(RetentionChangeSerializer))
        return Response(RetentionPolicySerializer(policies.save(draft, actor=self.actor)).data)


class Versions(ListView):
    """Every saved version of the retention policy."""

    queryset = RetentionPolicy.objects.select_related("author").order_by("-version")
    serializer_class = RetentionPolicySerializer


class Preview(ProjectView):
    write_role = Role.ADMIN

    @extend_schema(request=RetentionChangeSerializer, responses=RetentionPreviewSerializer)
    def post(self, request: Request) -> Response:
        """What would expire now under the policy in force, with these changes to it. Nothing is changed."""
        draft = policies.draft(self.actor.project, **self.valid(RetentionChangeSerializer))
        return Response(RetentionPreviewSerializer(expiring.plan(draft)).data)


class Runs(ListView):
    """The times that retention was applied on request. Scheduled ones are in the ledger."""

    queryset = RetentionRun.objects.select_related("job")
    serializer_class = RetentionRunSerializer
    write_role = Role.ADMIN

    @extend_schema(request=None, responses={202: RetentionRunSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Apply the policy now."""
        run = expiring.start(actor=self.actor)
        return self.accepted(RetentionRunSerializer(run).data, "retention-run", run.id)


class OneRun(DetailView):
    """One time that retention was applied on request."""

    queryset = RetentionRun.objects.select_related("job")
    serializer_class = RetentionRunSerializer
