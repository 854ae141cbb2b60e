from collections.abc import Sequence
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.runs.listing import QueuedRunSerializer
from capsules.runs.models import Run
from faultcap.spec.common import Scalar
from faultcap.spec.files import documents
from faultcap.spec.recipe import Recipe
from fixtures_app.fixtures.models import ToolFixture
from fixtures_app.fixtures.serializers import TypedFixtureSerializer, written
from investigations.branches import findings, services
from investigations.branches.changes import Change
from investigations.branches.markdown import markdown_download
from investigations.branches.models import Branch
from projects.api.schema import StructField, struct_response
from projects.api.views import DetailView, ListView, ProjectView


class BranchRunSerializer(serializers.Serializer):
    repeat = serializers.IntegerField(min_value=1, default=1)
    approve = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="The live_explicit dependencies that it may call."
    )


class NewBranchSerializer(BranchRunSerializer):
    run = serializers.UUIDField(help_text="The finished run that it is replayed against.")
    name = serializers.CharField(max_length=services.LONGEST_NAME)
    build = serializers.CharField(required=False)
    variables = StructField(dict[str, Scalar], default=dict)
    requests = serializers.DictField(
        child=serializers.DictField(), default=dict, help_text="By step id, the keys of its `request` to replace."
    )
    recipe = StructField(Recipe, required=False)
    fixtures = serializers.ListField(
        child=serializers.DictField(), default=list, help_text="Fixtures for its first run, as in a fixtures file."
    )


class BranchSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    name = serializers.CharField()
    earlier_run = serializers.UUIDField(source="earlier_id", allow_null=True)
    latest_run = serializers.UUIDField(allow_null=True, help_text="Its finding has the first divergence.")
    replaces = serializers.UUIDField(source="replaces_id", allow_null=True)
    created_by = serializers.CharField()
    created_at = serializers.DateTimeField()


class BranchRunQueuedSerializer(QueuedRunSerializer):
    branch = serializers.UUIDField(source="replay.branch")


class AlternativeChoiceSerializer(serializers.Serializer):
    fixture = serializers.UUIDField(help_text="The fixture of this run to answer in place of.")
    repeat = serializers.IntegerField(min_value=1, required=False)


class NewAlternativeSerializer(TypedFixtureSerializer, AlternativeChoiceSerializer):
    pass


def with_latest_run() -> QuerySet:
    latest = Run.objects.filter(replay__branch=OuterRef("pk")).order_by("-created_at").values("id")[:1]
    return services.BRANCHES.annotate(latest_run=Subquery(latest))


class StartsRun(ProjectView):
    one_transaction = True

    def queued(self, run: Run) -> Response:
        return self.accepted(BranchRunQueuedSerializer(run).data, "run", run.id)


class Branches(ListView, StartsRun):
    """Named changes to a recipe or to variables, each run against an earlier run."""

    queryset = with_latest_run().filter(content__state="live")
    serializer_class = BranchSerializer

    def page_context(self, rows: Sequence[Branch]) -> dict[str, Any]:
        services.read_names(rows)
        return {}

    @extend_schema(request=NewBranchSerializer, responses={202: BranchRunQueuedSerializer})
    def post(self, request: Request) -> Response:
        """Change a request, a variable, the build or a fixture, and run again. The answer is that run."""
        body = self.valid(NewBranchSerializer)
        variables = documents.convert(body["variables"], dict[str, Scalar], "variables")
        _, run = services.start_branch(
            Run.objects.get_for(self.actor, body["run"]),
            body["name"],
            Change(body.get("build"), variables, body.get("recipe"), body["requests"]),
            actor=self.actor,
            repeat=body["repeat"],
            typed=body["fixtures"],
            approve=body["approve"],
        )
        return self.queued(run)


class OneBranch(DetailView):
    """One branch."""

    queryset = with_latest_run()
    serializer_class = BranchSerializer


class BranchRuns(ListView, StartsRun):
    """The runs of one branch."""

    queryset = Run.objects.select_related("job", "replay")
    serializer_class = BranchRunQueuedSerializer

    def get_queryset(self) -> QuerySet:
        return super().get_queryset().filter(replay__branch=self.branch().id)

    def branch(self) -> Branch:
        return services.BRANCHES.get_for(self.actor, self.kwargs["id"])

    @extend_schema(request=BranchRunSerializer, responses={202: BranchRunQueuedSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Run the branch again."""
        return self.queued(services.run_again(self.branch(), actor=self.actor, **self.valid(BranchRunSerializer)))


class Alternatives(StartsRun):
    queryset = Run.objects.all()

    @extend_schema(request=NewAlternativeSerializer, responses={202: BranchRunQueuedSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Run again with another answer. This run's finding then says whether its conclusion holds."""
        run, given = self.get_object(), self.valid(AlternativeChoiceSerializer)
        fixture = ToolFixture.objects.get_for(self.actor, given["fixture"])
        plain = written(request.data, besides=given)
        return self.queued(
            services.try_alternative(run, fixture, plain, actor=self.actor, repeat=given.get("repeat"))[1]
        )


class FindingAsJson(ProjectView):
    @extend_schema(responses=struct_response(findings.Finding))
    def get(self, request: Request, **route: Any) -> Response:
        """What it shows, and what that rests on. `untrusted`, `key`, `fields` and `evidence` hold recorded text."""
        return Response(findings.finding_of(self.get_object()))


class FindingAsMarkdown(ProjectView):
    """The finding as a Markdown file."""

    @extend_schema(responses={(200, "text/markdown"): str})
    def get(self, request: Request, **route: Any) -> HttpResponse:
        return markdown_download(findings.finding_of(self.get_object()))
