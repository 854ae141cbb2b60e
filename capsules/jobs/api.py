from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules import jobs
from capsules.jobs.models import Job
from projects.api.views import DetailView, ListView, ProjectView


class JobBacked(serializers.Serializer):
    """The fields of anything whose row has a `job`. Its queryset should `select_related("job")`."""

    id = serializers.UUIDField()
    state = serializers.ChoiceField(Job.State.values, source="job.state")
    progress = serializers.DictField(source="job.progress")
    error = serializers.SerializerMethodField(help_text="If it failed: a code.")
    detail = serializers.SerializerMethodField(help_text="If it failed: what happened. Left out of lists.")
    job = serializers.UUIDField(source="job.id")
    created_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(source="job.ended_at", allow_null=True)

    def get_error(self, row: Any) -> str | None:
        return row.job.error or None

    def get_detail(self, row: Any) -> str | None:
        return None if self.parent else row.job.detail


class JobSerializer(serializers.ModelSerializer):
    actor = serializers.CharField()
    detail = serializers.SerializerMethodField(help_text="If it failed: what happened. Left out of lists.")

    class Meta:
        model = Job
        fields = read_only_fields = [
            "id", "kind", "state", "actor", "attempts", "progress", "cancel_requested", "error", "detail",
            "created_at", "updated_at", "ended_at",
        ]  # fmt: skip

    def get_detail(self, job: Job) -> str | None:
        return None if self.parent else job.detail


class Jobs(ListView):
    """Background work of every kind."""

    queryset = Job.objects.select_related("actor")
    serializer_class = JobSerializer
    filterset_fields = ["state", "kind"]


class OneJob(DetailView):
    """One job, with its state and its progress."""

    queryset = Job.objects.all()
    serializer_class = JobSerializer


class Cancel(ProjectView):
    """A waiting job ends at once. A running one is asked to stop, and its state becomes `cancelled` when it has."""

    queryset = Job.objects.all()

    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, **route: Any) -> Response:
        return Response(JobSerializer(jobs.cancel(self.get_object(), actor=self.actor)).data)
