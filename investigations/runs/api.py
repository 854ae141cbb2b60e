from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import jobs, runs
from capsules.lifecycle.erasure.api import delete_capsule
from capsules.runs import listing
from capsules.runs.capsules import capsule_for
from capsules.runs.listing import TitledList
from capsules.runs.models import Capsule, RegisteredTarget, Run
from faultcap.spec.journal import Journal
from faultcap.spec.loading import recipe_from
from fixtures_app.fixtures.replays import put_on_branch
from fixtures_app.live import approvals
from investigations.branches.services import branch_for
from investigations.bundles.services import import_bundle
from investigations.runs import serializers as shapes
from projects.api.json import JSONParser
from projects.api.schema import struct_response
from projects.api.views import DetailView, ListView, ProjectView
from projects.errors import Conflict
from projects.models import Role


class Runs(TitledList):
    """The runs, waiting and finished."""

    queryset = listing.RUNS
    serializer_class = shapes.RunSummarySerializer
    filterset_class = listing.RunFilter
    one_transaction = True

    @extend_schema(request=shapes.NewRunSerializer, responses={202: listing.QueuedRunSerializer})
    def post(self, request: Request) -> Response:
        """Start a run. If an assertion fails, a capsule is sealed."""
        body = self.valid(shapes.NewRunSerializer)
        target = runs.target_named(body["target"], actor=self.actor)
        plan = runs.Plan(target, body["build"], recipe_from(body["recipe"], "recipe", target.spec), body["repeat"])
        plan = plan.following(Run.objects.get_for(self.actor, body["follows"]) if "follows" in body else None)
        with transaction.atomic():
            branch = branch_for(body["branch"], plan, self.actor) if body.get("branch") is not None else None
            run = approvals.start_approved(plan, body.get("approve", ()), actor=self.actor)
            if branch:
                put_on_branch(run, branch.id, None, actor=self.actor)
        return self.accepted(listing.QueuedRunSerializer(run).data, "run", run.id)


class OneRun(ProjectView):
    """One run, with its result once it has finished."""

    queryset = listing.RUNS

    @extend_schema(responses=shapes.RunSerializer)
    def get(self, request: Request, **route: Any) -> Response:
        run = self.get_object()
        headers = {"Retry-After": "1"} if run.job and run.job.in_progress else {}
        return Response(shapes.RunSerializer(run).data, headers=headers)


class CancelRun(ProjectView):
    queryset = listing.RUNS

    @extend_schema(request=None, responses=listing.QueuedRunSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        """A waiting run ends at once. A running one is stopped, and keeps no result."""
        run = self.get_object()
        if run.job is None:
            raise Conflict("This run has already finished, so there is nothing to cancel.", code="already_ended")
        run.job = jobs.cancel(run.job, actor=self.actor)
        return Response(listing.QueuedRunSerializer(run).data)


class JournalQuery(serializers.Serializer):
    repeat = serializers.IntegerField(
        min_value=1, max_value=2**31, required=False, help_text="Which repeat, from 1. Without it, the deciding one."
    )


class RunJournal(ProjectView):
    """A run's events in order. `repeat` chooses among its repeats."""

    queryset = Run.objects.all()

    @extend_schema(parameters=[JournalQuery], responses=struct_response(Journal))
    def get(self, request: Request, **route: Any) -> Response:
        query = JournalQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        repeat = query.validated_data.get("repeat")
        return Response(self.get_object().journal(repeat and repeat - 1))


class Capsules(TitledList):
    """The reproduced failures."""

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
            capsule = import_bundle(self.valid(shapes.CapsuleBundleUploadSerializer)["file"], self.actor)
        else:
            body = self.valid(shapes.NewCapsuleSerializer)
            run = Run.objects.get_for(self.actor, body["run"])
            older = Capsule.objects.get_for(self.actor, body["supersedes"]) if "supersedes" in body else None
            capsule = capsule_for(run, actor=self.actor, title=body.get("title"), supersedes=older)
        return self.created(shapes.CapsuleSerializer(listing.CAPSULES.get(pk=capsule.pk)).data, "capsule", capsule.id)


class OneCapsule(DetailView):
    """One version of a reproduced failure."""

    queryset = listing.CAPSULES
    write_role = Role.ADMIN
    serializer_class = shapes.CapsuleSerializer

    @extend_schema(responses={204: None})
    def delete(self, request: Request, **route: Any) -> Response:
        """Destroy the capsule's key, so that no snapshot can show it either."""
        return delete_capsule(self.get_object(), self.actor)


class CapsuleJournal(ProjectView):
    """The events of the run that the capsule was sealed from."""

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
    """One version of a registered target."""

    queryset = RegisteredTarget.objects.all()
    serializer_class = shapes.TargetDetailSerializer
