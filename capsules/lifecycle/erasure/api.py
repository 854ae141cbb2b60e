from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.jobs.api import JobBacked
from capsules.jobs.models import Job
from capsules.lifecycle.erasure import services
from capsules.lifecycle.erasure.models import Erasure
from capsules.lifecycle.erasure.previewing import Preview
from capsules.lifecycle.erasure.receipts import Receipt
from capsules.runs.models import Capsule
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Actor, Role

ERASURES = Erasure.objects.select_related("job", "actor", "project")


class NewErasureSerializer(serializers.Serializer):
    subjects = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="One person's identifiers, such as user_id:4812."
    )
    capsule = serializers.UUIDField(required=False)
    project = serializers.CharField(required=False, help_text="To erase the whole project: its name, as confirmation.")
    dry_run = serializers.BooleanField(default=False, help_text="Only find out what would go.")

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        # A misspelt `dry_run` must not turn a preview into an erasure.
        if self.initial_data.keys() - self.fields.keys():
            raise serializers.ValidationError(f"The only keys are {', '.join(self.fields)}. Nothing was erased.")
        return body


class ConfirmErasureSerializer(serializers.Serializer):
    confirm = serializers.CharField(help_text="One of the identifiers, the capsule's id or the project's name.")


class ErasureSerializer(JobBacked):
    state = serializers.ChoiceField(Job.State.values)
    of = serializers.ChoiceField(Erasure.Of.values)
    dry_run = serializers.BooleanField()
    actor = serializers.CharField()
    capsule = serializers.UUIDField(source="capsule_id", allow_null=True)
    preview = StructField(Preview | None)
    alongside = serializers.SerializerMethodField(help_text="Identifiers seen beside the subject. Left out of lists.")
    receipt = StructField(Receipt | None)
    lifted_at = serializers.DateTimeField(allow_null=True)

    def get_alongside(self, erasure: Erasure) -> list[str]:
        return [] if self.parent else erasure.seen_alongside


class AdminsOnly(ProjectView):
    queryset = ERASURES
    serializer_class = ErasureSerializer
    role = write_role = Role.ADMIN

    def under_way(self, erasure: Erasure) -> Response:
        return self.accepted(ErasureSerializer(erasure).data, "erasure", erasure.id)


class Erasures(AdminsOnly, ListView):
    """Erasures and their previews."""

    filterset_fields = ["dry_run"]

    @extend_schema(request=NewErasureSerializer, responses={202: ErasureSerializer})
    def post(self, request: Request) -> Response:
        """Erase a person, a capsule or the project, from the store and from every snapshot. It cannot be undone."""
        body = self.valid(NewErasureSerializer)
        asked = services.describe(
            actor=self.actor, subjects=body.get("subjects"), capsule=body.get("capsule"), project="project" in body
        )
        if "project" in body:
            services.require_typed(asked, body["project"])
        return self.under_way(services.preview(asked) if body["dry_run"] else services.begin(asked))


class OneErasure(AdminsOnly, DetailView):
    """Once finished, a dry run has its `preview` and an erasure its `receipt`."""


class Confirm(AdminsOnly):
    @extend_schema(request=ConfirmErasureSerializer, responses={202: ErasureSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Erase what a dry run found. If more has arrived since, the answer is 409 and names a fresh preview."""
        previewed = self.get_object()
        return self.under_way(
            services.confirm(previewed, self.valid(ConfirmErasureSerializer)["confirm"], actor=self.actor)
        )


class Retry(AdminsOnly):
    @extend_schema(request=None, responses={202: ErasureSerializer})
    def post(self, request: Request, **route: Any) -> Response:
        """Go on with an erasure that failed part of the way."""
        return self.under_way(services.retry(self.get_object(), actor=self.actor))


class Lift(AdminsOnly):
    @extend_schema(request=None)
    def post(self, request: Request, **route: Any) -> Response:
        """Take reports about the subject again, or reopen an erased project. Nothing erased comes back."""
        return Response(ErasureSerializer(services.lift(self.get_object(), actor=self.actor)).data)


def delete_capsule(capsule: Capsule, actor: Actor) -> Response:
    erasure = services.begin(services.describe(actor=actor, capsule=capsule.id))
    return Response(status=204, headers={"Location": reverse("api:erasure", args=[actor.project.slug, erasure.id])})
