from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import jobs, runs
from capsules.runs import extensions, listing
from capsules.runs import serializers as shapes
from capsules.runs.capsules import capsule_for
from capsules.runs.models import Capsule, RegisteredTarget, Run
from faultcap.spec.journal import Journal
from faultcap.spec.loading import recipe_from
from projects.api.json import JSONParser
from projects.api.schema import struct_response
from projects.api.views import DetailView, ListView, ProjectView
from projects.errors import Conflict
from projects.models import Role


def shown(shape: type[serializers.Serializer], row: Any) -> Any:
    return shape(row, context={"headlines": listing.headlines([row])}).data


class TitledList(ListView):
    queryset: Any

    def get_queryset(self) -> QuerySet:
        return listing.live(self.queryset, self.actor)

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"headlines": listing.headlines(rows)}


class Runs(TitledList):
    queryset = listing.RUNS
    serializer_class = shapes.RunSummarySerializer
    filterset_class = listing.RunFilter
    one_transaction = True

    @extend_schema(request=shapes.NewRunSerializer, responses={202: shapes.QueuedRunSerializer})
    def post(self, request: Request) -> Response:
        """Start a run. If an assertion fails, a capsule is sealed."""
        body = self.valid(shapes.NewRunSerializer)
        target = runs.target_named(body["target"], actor=self.actor)
        plan = runs.Plan(target, body["build"], recipe_from(body["recipe"], "recipe", target.spec), body["repeat"])
        plan = plan.following(Run.objects.get_for(self.actor, body["follows"]) if "follows" in body else None)
        with transaction.atomic():
            given = [(apply, body.get(name)) for name, (_, apply) in extensions.RUN_OPTIONS.items()]
            waiting = [apply(value, plan, self.actor) for apply, value in given if value is not None]
            run = runs.start_run(plan, actor=self.actor)
            for tell in filter(None, waiting):
                tell(run)
        return self.accepted(shapes.QueuedRunSerializer(run).data, "run", run.id)


class OneRun(ProjectView):
    queryset = listing.RUNS

    @extend_schema(responses=shapes.RunSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        run = self.get_object()
        headers = {"Retry-After": "1"} if run.job and run.job.in_progress else {}
        return Response(shown(shapes.RunSerializer, run), headers=headers)


class CancelRun(ProjectView):
    queryset = listing.RUNS

    @extend_schema(request=None, responses=shapes.QueuedRunSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """A waiting run ends at once. A running one is stopped, and keeps no result."""
        run = self.get_object()
        if run.job is None:
            raise Conflict("This run has already finished, so there is nothing to cancel.", code="already_ended")
        run.job = jobs.cancel(run.job, actor=self.actor)
        return Response(shapes.QueuedRunSerializer(run).data)


class JournalQuery(serializers.Serializer):
    repeat = serializers.IntegerField(
        min_value=1, max_value=2**31, required=False, help_text="Which repeat, from 1. Without it, the deciding one."
    )


class RunJournal(ProjectView):
    queryset = Run.objects.all()

    @extend_schema(parameters=[JournalQuery], responses=struct_response(Journal))
    def get(self, request: Request, **route: Any) -> Response:
        query = JournalQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        repeat = query.validated_data.get("repeat")
        return Response(self.get_object().journal(repeat and repeat - 1))


class Capsules(TitledList):
    queryset = listing.CAPSULES
    serializer_class = shapes.CapsuleSummarySerializer
    filterset_class = listing.CapsuleFilter
    parser_classes = [JSONParser, MultiPartParser]
    one_transaction = True

    @extend_schema(
        request={
            "application/json": shapes.NewCapsuleSerializer,
            "multipart/form-data": shapes.CapsuleBundleUploadSerializer,
        },
        responses={201: shapes.CapsuleSerializer},
    )
    def post(self, request: Request) -> Response:
        """Seal a run's capsule, or import a bundle. A run's capsule is made again only if it would differ."""
        if request.FILES:
            capsule = extensions.import_bundle(self.valid(shapes.CapsuleBundleUploadSerializer)["file"], self.actor)
        else:
            body = self.valid(shapes.NewCapsuleSerializer)
            run = Run.objects.get_for(self.actor, body["run"])
            older = Capsule.objects.get_for(self.actor, body["supersedes"]) if "supersedes" in body else None
            capsule = capsule_for(run, actor=self.actor, title=body.get("title"), supersedes=older)
        return self.created(shown(shapes.CapsuleSerializer, listing.CAPSULES.get(pk=capsule.pk)), "capsule", capsule.id)


class OneCapsule(ProjectView):
    queryset = listing.CAPSULES
    write_role = Role.ADMIN

    @extend_schema(responses=shapes.CapsuleSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        return Response(shown(shapes.CapsuleSerializer, self.get_object()))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, **route: Any) -> Response:
        """Destroy the capsule's key, so that no snapshot can show it either."""
        return extensions.delete_capsule(self.get_object(), self.actor)


class CapsuleJournal(ProjectView):
    queryset = Capsule.objects.all()

    @extend_schema(responses=struct_response(Journal))
    def get(self, request: Request, **route: Any) -> Response:
        return Response(self.get_object().journal())


class Targets(ListView):
    """The latest version of each registered target."""

    queryset = RegisteredTarget.objects.all()
    serializer_class = shapes.TargetSerializer

    def get_queryset(self) -> QuerySet:
        return runs.targets_of(self.actor.project)


class OneTarget(DetailView):
    queryset = RegisteredTarget.objects.all()
    serializer_class = shapes.TargetDetailSerializer
