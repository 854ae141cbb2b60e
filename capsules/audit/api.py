from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from capsules.audit import services
from capsules.audit.verifying import Report
from capsules.ledger.models import LedgerEntry, Verification, subjects_of
from projects.api.schema import StructField
from projects.api.views import DetailView, ListView, ProjectView
from projects.models import Role


class LedgerEntrySerializer(serializers.ModelSerializer):
    actor = serializers.CharField()
    facts = serializers.DictField()
    subject = serializers.SerializerMethodField(help_text="The member or token whose access it changed.")

    class Meta:
        model = LedgerEntry
        fields = [
            "seq", "epoch", "at", "actor", "action", "object_id", "subject", "sealed_digest", "facts", "previous",
            "hash",
        ]  # fmt: skip

    def get_subject(self, entry: LedgerEntry) -> str | None:
        subject = self.context["subjects"].get(entry.subject_id)
        return subject and str(subject)


class VerifyRequestSerializer(serializers.Serializer):
    deep = serializers.BooleanField(default=False, help_text="Also judge every stored run again from its journal.")


class VerificationSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    state = serializers.CharField()
    deep = serializers.BooleanField()
    intact = serializers.BooleanField(source="report.intact", allow_null=True)
    report = StructField(Report | None)
    created_at = serializers.DateTimeField()


class Entries(ListView):
    """The project's decisions, newest first."""

    queryset = LedgerEntry.objects.all()
    serializer_class = LedgerEntrySerializer
    filterset_fields = ["action", "object_id"]
    updated_field = "at"

    def get_queryset(self) -> QuerySet:
        return services.entries_for(self.actor)

    def page_context(self, rows: Sequence[Any]) -> dict[str, Any]:
        return {"subjects": subjects_of(rows)}


class Verify(ProjectView):
    write_role = Role.VIEWER

    @extend_schema(request=VerifyRequestSerializer, responses=dict.fromkeys((200, 202), VerificationSerializer))
    def post(self, request: Request) -> Response:
        """Check the chain, every payload and the erasure log. A large project, or a deep check, answers 202."""
        verification = services.start(actor=self.actor, **self.valid(VerifyRequestSerializer))
        answer = self.accepted(VerificationSerializer(verification).data, "verification", verification.id)
        if verification.job is None:
            answer.status_code = 200
            del answer["Retry-After"]
        return answer


class Verifications(ListView):
    """The checks of the ledger that were asked for."""

    queryset = Verification.objects.select_related("job")
    serializer_class = VerificationSerializer


class OneVerification(DetailView):
    """One check of the ledger, with its report once it has finished."""

    queryset = Verification.objects.select_related("job")
    serializer_class = VerificationSerializer
