"""The shapes of the API's requests and answers about anomalies and imports."""

from typing import Any

import msgspec
from rest_framework import serializers

from faultcap.importers.traffic.exchanges import checked
from faultcap.importers.types import Exchange, Recording
from faultcap.privacy.report import Report
from investigations.anomalies.contents import Finding
from investigations.anomalies.finding import ORDERS, UNRESOLVED
from investigations.anomalies.models import Channel, Status
from investigations.anomalies.triage import MOST_AT_ONCE, ON_EACH
from projects.api.schema import StructField

MOST_LISTED = 100


class Texts(serializers.ListField):
    """A list of short texts. One text alone is taken as a list of one."""

    def __init__(self, **options: Any) -> None:
        child = serializers.CharField(max_length=2000)
        super().__init__(
            **{"child": child, "max_length": MOST_LISTED, "required": False, "allow_null": True, **options}
        )

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value([data] if isinstance(data, str) else data)


class NewAnomalySerializer(serializers.Serializer):
    title = serializers.CharField(max_length=10_000)
    source = serializers.CharField(max_length=200, help_text="What saw it, such as `checkout-ci`.")  # type: ignore[assignment]
    payload = StructField(
        Any,
        required=False,
        allow_null=True,
        help_text="Any JSON. Its `expected` and `observed` head the anomaly's page.",
    )
    fingerprint = Texts(help_text="Reports with one source and fingerprint are one anomaly. The default is the title.")
    subjects = Texts(help_text="Whom it is about, for erasure: `ann@example.test` or `user_id:4812`.")
    trace_refs = Texts(help_text="Trace ids, or links to traces.")
    recording = StructField(Recording, required=False, help_text="The requests that led to it.")
    failed_request = serializers.IntegerField(min_value=0, required=False, help_text="Its index in the recording.")
    dropped_reports = serializers.IntegerField(
        min_value=0, max_value=2**53, default=0, help_text="Failures that the sender could not deliver since its last."
    )

    def validate_recording(self, given: Any) -> Recording:
        try:
            recording = msgspec.convert(given, Recording)
            for exchange in recording.exchanges:
                checked(exchange.request)
                for body in (
                    exchange.request.body,
                    *([exchange.response.body] if exchange.response else ()),
                    *exchange.messages,
                ):
                    body.data  # noqa: B018 - raises if it is not the Base64 that it says it is
        except ValueError as problem:
            raise serializers.ValidationError(f"{problem}.") from None
        return recording


class ReportedSerializer(serializers.Serializer):
    id = serializers.UUIDField(help_text="The anomaly's.")
    occurrence = serializers.UUIDField()


class AnomalyQuerySerializer(serializers.Serializer):
    q = serializers.CharField(
        max_length=500, default="", allow_blank=True, help_text="Words or parts, or the start of an id."
    )
    status = serializers.ChoiceField([UNRESOLVED, *Status.values], default="", allow_blank=True)
    source = serializers.CharField(max_length=300, default="", allow_blank=True)  # type: ignore[assignment]
    release = serializers.CharField(max_length=300, default="", allow_blank=True, help_text="A payload's `release`.")
    sort = serializers.ChoiceField(list(ORDERS), default="", allow_blank=True)


class CoverageSerializer(serializers.Serializer):
    requests = serializers.IntegerField(help_text="In its recording. With none, it is contextual evidence.")
    dropped_requests = serializers.IntegerField()
    incomplete_bodies = serializers.IntegerField()
    dropped_reports = serializers.IntegerField()
    gaps = serializers.ListField(child=serializers.CharField(), help_text="Any of them makes the capture incomplete.")


class OccurrenceSerializer(serializers.Serializer):
    """Takes `{"row": occurrence, "details": its content}`."""

    id = serializers.UUIDField(source="row.id")
    anomaly = serializers.UUIDField(source="row.anomaly_id")
    title = serializers.CharField(source="details.title")
    channel = serializers.ChoiceField(Channel.values, source="row.channel")
    sender = serializers.CharField(source="row.sender")
    upload = serializers.UUIDField(source="row.upload_id", allow_null=True, help_text="The import that it came from.")
    created_at = serializers.DateTimeField(source="row.created_at")
    occurred_at = serializers.DateTimeField(source="details.occurred_at", allow_null=True)
    privacy_policy = serializers.CharField(source="details.report.policy")
    coverage = CoverageSerializer(source="details.coverage")
    trace_refs = serializers.ListField(child=serializers.CharField(), source="details.trace_refs")
    payload = StructField(Any, source="details.payload", allow_null=True)
    exchange = StructField(Exchange, source="details.exchange", allow_null=True, help_text="The request that failed.")
    classified = StructField(Report, source="details.report")


class AnomalyStatusSerializer(serializers.Serializer):
    """Takes `{"row": anomaly}`."""

    id = serializers.UUIDField(source="row.id")
    status = serializers.ChoiceField(Status.values, source="row.status")
    count = serializers.IntegerField(source="row.count", help_text="0 while it is merged.")
    merged_into = serializers.UUIDField(source="row.merged_into_id", allow_null=True)
    first_seen = serializers.DateTimeField(source="row.first_seen")
    last_seen = serializers.DateTimeField(source="row.last_seen")
    created_at = serializers.DateTimeField(source="row.created_at")
    updated_at = serializers.DateTimeField(source="row.updated_at")


class AnomalySerializer(AnomalyStatusSerializer):
    """A reporter sees no more than the status, counts and times."""

    title = serializers.CharField(source="heading.title", required=False)
    source = serializers.CharField(source="heading.source", required=False)  # type: ignore[assignment]
    fingerprint = serializers.ListField(child=serializers.CharField(), source="heading.fingerprint", required=False)


class TraceReferenceSerializer(serializers.Serializer):
    reference = serializers.CharField()
    state = serializers.CharField(help_text="`live`, `revoked` or `not_received`.")


class AnomalyDetailSerializer(AnomalySerializer):
    """`payload`, `trace_refs` and `privacy_policy` are those of the latest occurrence."""

    payload = StructField(Any, source="details.payload", required=False)
    trace_refs = serializers.ListField(child=serializers.CharField(), source="details.trace_refs", required=False)
    privacy_policy = serializers.CharField(source="details.report.policy", required=False)
    coverage = CoverageSerializer(source="details.coverage", required=False)
    traces = TraceReferenceSerializer(many=True, required=False)
    occurrences = serializers.DictField(
        child=serializers.UUIDField(), required=False, help_text="The `oldest`, `latest` and `most_complete`."
    )
    attachments = serializers.ListField(child=serializers.UUIDField(), required=False, help_text="Imports.")
    merged = serializers.ListField(child=serializers.UUIDField(), required=False, help_text="Those merged into it.")
    reason = serializers.CharField(required=False, help_text="Why it was dismissed.")


class DismissalSerializer(serializers.Serializer):
    reason = serializers.CharField(max_length=2000)


class AnomalyIdsSerializer(serializers.Serializer):
    ids = serializers.ListField(child=serializers.UUIDField(), allow_empty=False, max_length=MOST_AT_ONCE)


class TriageSerializer(AnomalyIdsSerializer):
    action = serializers.ChoiceField(list(ON_EACH))
    reason = serializers.CharField(max_length=2000, default="", allow_blank=True, help_text="Dismissing needs one.")


class RefusedMoveSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    error = serializers.CharField()
    detail = serializers.CharField()


class TriagedSerializer(serializers.Serializer):
    done = serializers.ListField(child=serializers.UUIDField())
    refused = RefusedMoveSerializer(many=True)


class NewImportSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    anomaly = serializers.UUIDField(required=False, help_text="Attach the file to this one, and make no other.")


class ImportSerializer(serializers.Serializer):
    """Takes what `importing.described` gives."""

    id = serializers.UUIDField(source="row.id")
    name = serializers.CharField(source="summary.name")
    format = serializers.CharField(source="row.format")
    counts = serializers.DictField(child=serializers.IntegerField(), source="summary.counts")
    warnings = serializers.ListField(child=serializers.CharField(), source="summary.warnings")
    anomalies = AnomalySerializer(many=True, required=False, help_text="Made or added to. Left out of lists.")
    attached_to = serializers.UUIDField(source="row.anomaly_id", allow_null=True)
    findings = StructField(list[Finding], source="summary.findings", help_text="The failures in an attached file.")
    trace_refs = serializers.ListField(child=serializers.CharField(), source="summary.trace_refs")
    coverage = CoverageSerializer(source="summary.coverage")
    privacy_policy = serializers.CharField(source="summary.policy")
    sender = serializers.CharField(source="row.sender")
    created_at = serializers.DateTimeField(source="row.created_at")
